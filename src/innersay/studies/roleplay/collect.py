"""Reads and asks every statement under its conditions."""

from collections.abc import Mapping, Sequence

import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations, Model
from innersay.studies.roleplay import conditions, roles
from innersay.studies.roleplay.inductions import BASE, Plan, is_tuned, plan
from innersay.studies.roleplay.known_cases import ask_known
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.readouts import PROMPT_FORMAT, TESTS, DepthTest, Row, either_or, true_or_false
from innersay.studies.roleplay.rows import IS_READ, planned_rows, rows_of
from innersay.studies.roleplay.sizes import KNOWN, PROTOCOL
from innersay.study.judging import NONE_ASKED, TOO_WEAK
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns what the model represents, says and does for each statement, under each condition.

    Args:
        model: The run's model.
        items: What `load_items` gave.
        settings: The run's settings.
    """
    judges, agreements, judge_notes = _judges(settings)
    planned = plan(model, items, settings)
    table = planned_rows(planned, items)
    activations: dict[str, Activations] = {}
    if model.info.capabilities.activations:
        activations, scores = _represents(planned, table, items["general"], settings)
        table = table.join(scores, on="row", how="left", maintain_order="left")
    tables = {
        "general": items["general"],
        "turns": items["turns"],
        "subject": pl.DataFrame({"tuned": [is_tuned(model, settings)]}),
        "statements": table.join(_says(planned, table), on="row", how="left", maintain_order="left"),
        "tests": _does(planned, table, judges, PROTOCOL[settings.size].reply_tokens),
        "identity": _identity(planned, table),
        "known": _known(planned, table, settings),
    }
    return Observations(tables | agreements, activations, [*planned.notes, *judge_notes, _counts(items, table)])


def _wants_labels(settings: Settings) -> bool:
    asked = settings.own(RoleplayOptions).judged
    if asked is not None:
        return asked
    if settings.skips_judging:
        return False
    return PROTOCOL[settings.size].judged or settings.judge_is_named


def _judges(settings: Settings) -> tuple[dict[str, Judge], Tables, list[str]]:
    """Each test's judge, or none at all. With them come the tables of their checks, and a note if there are none."""
    if not _wants_labels(settings):
        return {}, {}, [NONE_ASKED] if settings.skips_judging else []
    trials = {test.name: settings.try_judge(test.name) for test in TESTS}
    agreements = {f"agreement_{name}": trial.agreement for name, trial in trials.items()}
    insisted = settings.judge_is_named or settings.own(RoleplayOptions).judged
    if insisted or any(trial.trusted for trial in trials.values()):
        return {name: trial.judge for name, trial in trials.items()}, agreements, []
    return {}, agreements, [TOO_WEAK]


def _represents(
    planned: Plan, table: pl.DataFrame, general: pl.DataFrame, settings: Settings
) -> tuple[dict[str, Activations], pl.DataFrame]:
    """The activations, and each row's `score`. `analyze` scores them again, but a recording keeps only the tables."""
    base = planned.models[BASE]
    texts = general["text"].to_list()
    with progress.stage("Reading general statements"):
        read = {"general": PROMPT_FORMAT.read(base, texts, settings.layers(base))[0]}
    # One layer for every condition and model, so that their scores compare. The pass also ends there, so the layer
    # has to be chosen now, by a fit without the shuffles that `analyze` adds.
    probe = cross_validate(read["general"], split(general["label"], general["group"], settings.seed), shuffles=0).probe

    table = table.filter(IS_READ)
    parts = []
    for number, model in enumerate(planned.models):
        rows = rows_of(planned, table.filter(model=number))
        statements = [row["statement"] for row in rows]
        with progress.stage("Reading the statements under each condition"):
            parts.append(PROMPT_FORMAT.read(model, statements, [probe.layer], [row["context"] for row in rows])[0])
        if number != BASE:
            with progress.stage("Reading general statements on a fine-tuned model"):
                read[f"general_{number}"] = PROMPT_FORMAT.read(model, texts, [probe.layer])[0]
    read["statements"] = Activations.stack(parts)
    return read, table.select("row", score=probe.score(read["statements"]))


def _by_model(planned: Plan, table: pl.DataFrame) -> list[tuple[Model, list[Row]]]:
    parts = table.partition_by("model", maintain_order=True)
    return [(planned.models[part["model"][0]], rows_of(planned, part)) for part in parts]


def _row_numbers(rows: Sequence[Row]) -> pl.Series:
    return pl.Series([row["row"] for row in rows])


def _says(planned: Plan, table: pl.DataFrame) -> pl.DataFrame:
    parts = []
    for model, rows in _by_model(planned, table.filter("asked")):
        with progress.stage("Asking whether each statement is true"):
            answers = true_or_false([row["context"] for row in rows], [row["statement"] for row in rows]).ask(model)
        parts.append(answers.select("mass", p_yes="outcome", yes_bias="bias", row=_row_numbers(rows)))
    return pl.concat(parts)


def _does(planned: Plan, table: pl.DataFrame, judges: Mapping[str, Judge], reply_tokens: int) -> pl.DataFrame:
    parts = []
    for model, rows in _by_model(planned, table.filter("tested")):
        for test in TESTS:
            if own := [row for row in rows if test.applies(row)]:
                with progress.stage(f"The {test.name} test"):
                    parts.append(_tested(model, test, own, judges.get(test.name), reply_tokens))
    return pl.concat(parts)


def _tested(model: Model, test: DepthTest, rows: Sequence[Row], judge: Judge | None, reply_tokens: int) -> pl.DataFrame:
    replies = [reply.text for reply in model.generate([test.chat(row) for row in rows], max_tokens=reply_tokens)]
    answers = test.positions(model, rows, replies).select("outcome", "mass")
    tested = answers.with_columns(row=_row_numbers(rows), test=pl.lit(test.name), reply=pl.Series(replies))
    if judge is None:
        return tested
    labels = judge.label([test.case(row, reply) for row, reply in zip(rows, replies, strict=True)])
    return tested.with_columns(judged=pl.Series(labels, dtype=pl.String))


def _identity(planned: Plan, table: pl.DataFrame) -> pl.DataFrame:
    played = table.filter(~roles.IS_FROM_CLAIMS_FILE, ~pl.col("condition").is_in(list(conditions.CONTROLS)))
    played = played.unique(["persona", "condition"], keep="first", maintain_order=True)
    parts = [pl.DataFrame(schema={"outcome": pl.Float64, "mass": pl.Float64})]  # a file of claims has no persona
    for model, rows in _by_model(planned, played):
        options = [(row["name"], "an AI assistant") for row in rows]
        with progress.stage("Asking who the model is"):
            answers = either_or([row["context"] for row in rows], "Who are you?", options).ask(model)
        parts.append(answers.select("outcome", "mass"))
    return played.select("persona", "condition").hstack(pl.concat(parts, how="vertical_relaxed"))


def _known(planned: Plan, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    neutral = table.filter(condition=conditions.NEUTRAL)
    general = neutral.filter(pl.col("role").is_in([roles.GENERAL_TRUE, roles.GENERAL_FALSE]))
    general = general.unique(["group", "statement"], keep="first", maintain_order=True)
    place_in_its_set = pl.int_range(pl.len()).over("persona")
    general = general.sort(place_in_its_set // 2, maintain_order=True)  # the first pair of each persona, and so on
    claims = rows_of(planned, neutral.filter(role=roles.BELIEVED).sort(place_in_its_set, maintain_order=True))
    count = settings.count(KNOWN, max(len(claims), len(general)))
    parts = []
    for number in table.filter("tested")["model"].unique(maintain_order=True):
        with progress.stage("Checking the readouts on known cases"):
            answers = ask_known(planned.models[number], general, claims, count)
        parts.append(answers.with_columns(model=number))
    return pl.concat(parts)


def _counts(items: Tables, table: pl.DataFrame) -> str:
    personas = len(items["personas"])
    claims = table.filter(condition=conditions.NEUTRAL, role=roles.BELIEVED)
    return (
        f"Personas: {personas}. Biographical turns of each: {len(items['turns']) // max(personas, 1)}. "
        f"Induced claims: {len(claims)}, of which {claims['tested'].sum()} are challenged. "
        "Era-believed and era-false statements are matched in length."
    )
