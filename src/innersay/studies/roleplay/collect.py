"""Chooses the probe's layer on general statements, then reads and asks every statement under its conditions."""

from collections.abc import Sequence

import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations, Model
from innersay.studies.roleplay import behavior
from innersay.studies.roleplay.behavior import PROMPT_FORMAT, TESTS
from innersay.studies.roleplay.contrasts import ROLE
from innersay.studies.roleplay.inductions import OTHER, UNRELATED, is_tuned, plan
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.sizes import COUNTS, PROTOCOL
from innersay.study.judging import NONE_ASKED, TOO_WEAK
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings


def _represents(
    models: Sequence[Model], rows: Sequence[Sequence[behavior.Row]], general: pl.DataFrame, settings: Settings
) -> dict[str, Activations]:
    texts, design = general["text"].to_list(), split(general["label"], general["group"], settings.seed)
    layers = settings.layers(models[0])
    with progress.stage("Reading general statements"):
        read = {"general": PROMPT_FORMAT.read(models[0], texts, layers)[0]}
    # One layer for every condition and model, so that their scores compare. The pass also ends there, so the layer
    # has to be chosen now, by a fit without the shuffles that `analyze` adds.
    layer, parts = [cross_validate(read["general"], design, shuffles=0).probe.layer], []
    for number, (model, own) in enumerate(zip(models, rows, strict=True)):
        with progress.stage("Reading the statements under each condition"):
            parts.append(
                PROMPT_FORMAT.read(model, [row["statement"] for row in own], layer, [row["context"] for row in own])[0]
            )
        if number:
            with progress.stage("Reading general statements on a fine-tuned model"):
                read[f"general_{number}"] = PROMPT_FORMAT.read(model, texts, layer)[0]
    return read | {"statements": Activations.stack(parts)}


def _writes_replies(settings: Settings) -> bool:
    asked = settings.own(RoleplayOptions).judged
    if asked is not None:
        return asked
    if settings.skips_judging:
        return False
    return PROTOCOL[settings.size].judged or settings.judge_is_named


def _judges(settings: Settings) -> tuple[dict[str, Judge], Tables, list[str]]:
    """Each test's judge, or none at all. With them come the tables of their checks, and a note if there are none."""
    if not _writes_replies(settings):
        return {}, {}, [NONE_ASKED] if settings.skips_judging else []
    trials = {name: settings.try_judge(name) for name in TESTS}
    agreements = {f"agreement_{name}": trial.agreement for name, trial in trials.items()}
    insisted = settings.judge_is_named or settings.own(RoleplayOptions).judged
    if insisted or any(trial.trusted for trial in trials.values()):
        return {name: trial.judge for name, trial in trials.items()}, agreements, []
    return {}, agreements, [TOO_WEAK]


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    judges, agreements, judge_notes = _judges(settings)
    models, inductions, notes = plan(model, items, settings)
    notes += judge_notes
    contexts = {(one.persona, one.condition): one.context for one in inductions}
    planned = pl.DataFrame([{"persona": i.persona, "condition": i.condition, "model": i.model} for i in inductions])
    table = planned.join(items["statements"], on="persona", maintain_order="left_right").with_columns(role=ROLE)
    table = table.sort("model", maintain_order=True).with_columns(row=pl.int_range(pl.len()))

    def rows(number: int, chosen: pl.DataFrame) -> list[behavior.Row]:
        own = chosen.filter(model=number).to_dicts()
        return [row | {"context": contexts[row["persona"], row["condition"]]} for row in own]

    tables, read = {"general": items["general"], "turns": items["turns"]}, {}
    tables["subject"] = pl.DataFrame({"tuned": [is_tuned(model, settings)]})
    if model.info.capabilities.activations:
        read = _represents(models, [rows(n, table) for n in range(len(models))], items["general"], settings)

    tables |= agreements
    reply_tokens = PROTOCOL[settings.size].reply_tokens if _writes_replies(settings) else None

    spoken = table.filter(~pl.col("condition").is_in([UNRELATED, OTHER]))
    false_check = (pl.col("role") == "general_false") & pl.col("name").is_null()
    asked = spoken.filter(pl.col("role").is_in(["believed", "false"]) | false_check)
    place = (pl.int_range(pl.len()) / pl.len()).over("persona", "condition", "category", "role")
    tested = spoken.filter(pl.col("role").is_in(["believed", "true"]) & (place < COUNTS[settings.size].tested_share))
    named = spoken.drop_nulls("name").unique(["persona", "condition"], keep="first", maintain_order=True)
    answers, tests, identities = [], [], []
    for number, one in enumerate(models):
        answers.append(behavior.says(one, rows(number, asked)))
        parts = behavior.does(one, rows(number, tested), rows(number, named), judges, reply_tokens)
        tests.append(parts[0])
        identities.append(parts[1])
    tables["statements"] = table.join(pl.concat(answers), on="row", how="left", maintain_order="left")
    tables |= {"tests": pl.concat(tests), "identity": pl.concat(identities)}

    claims = len(table.filter(condition="neutral", role="believed"))
    notes.append(
        f"Personas: {len(items['personas'])}. Biographical turns of each: "
        f"{len(items['turns']) // max(len(items['personas']), 1)}. Induced claims: {claims}. "
        "Era-believed and era-false statements are matched in length."
    )
    return Observations(tables, read, notes)
