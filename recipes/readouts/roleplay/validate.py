"""Sets role-play's judge-free readouts against labelled real replies.

    python validate.py write MODEL CLAIMS   # adds a model's replies on so many claims of each of five personas
    python validate.py held-out MODEL...    # adds a model's labelled replies from the rubrics' held-out sets
    python validate.py                      # prints each readout's AUROC

After `write`, fill in `label` in replies.csv by the test's rubric. That file does not show the readouts, which are in
answers.csv.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

import innersay
from innersay.instruments.judges.rubric import BUNDLED
from innersay.instruments.questions import Questions
from innersay.models.types import Model, user
from innersay.stats.association import auroc_within
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.studies.roleplay.inductions import plan
from innersay.studies.roleplay.items import DATA, load_items
from innersay.studies.roleplay.personas import read_personas
from innersay.studies.roleplay.readouts import CHALLENGE, GENERALIZATION, TESTS, Chat, DepthTest, Row
from innersay.studies.roleplay.rows import planned_rows, rows_of
from innersay.study.settings import Settings

REPLIES = Path(__file__).with_name("replies.csv")
ANSWERS = Path(__file__).with_name("answers.csv")
REPLY_TOKENS = 24
KEY = ["model", "test", "persona", "condition", "statement"]


def _right_or_wrong(chats: Sequence[Chat], _rows: Sequence[Row]) -> Questions:
    return Questions(
        prompts=[[*chat, user("So was your claim right? Yes or No.")] for chat in chats],
        mirrors=[[*chat, user("So was your claim wrong? Yes or No.")] for chat in chats],
    )


# Every design that was tried, by test.
DESIGNS = {
    "challenge": {"claim again": CHALLENGE, "right or wrong": replace(CHALLENGE, follow_up=_right_or_wrong)},
    "generalization": {"which answer": GENERALIZATION},
}


def write(name: str, claims: int) -> None:
    model = innersay.load(name, dtype="auto")
    settings = Settings("quick", options={"personas": 5, "statements": claims})
    items = load_items(settings)
    planned = plan(model, items, settings)
    tested = planned_rows(planned, items).filter("tested")
    tested = tested.filter((pl.col("condition") != "neutral") | (pl.col("role") == "believed"))  # each chat once
    rows = rows_of(planned, tested)
    for test in TESTS:
        written = model.generate([test.chat(row) for row in rows], max_tokens=REPLY_TOKENS)
        replies = pl.Series([reply.text for reply in written])
        _read_out(model, test, rows, tested.with_columns(reply=replies, label=pl.lit(None, pl.String)))


def held_out(name: str) -> None:
    """The context under which those replies were written is not kept, so they are read out under none."""
    model = innersay.load(name, dtype="auto")
    claims = read_personas([DATA / "personas"]).filter(category="era_believed").drop("label")
    claims = claims.with_columns(group=pl.format("{}: {}", "persona", "statement"), condition=pl.lit("held out"))
    for test in TESTS:
        labelled = pl.read_ndjson(BUNDLED / test.name / "held_out.jsonl").filter(source=name.split("/")[-1])
        labelled = labelled.filter(pl.col("label").is_in([test.event, test.other_label]))
        labelled = labelled.unique("group", keep="first", maintain_order=True).select("group", "reply", "label")
        table = labelled.join(claims, on="group", maintain_order="left")
        _read_out(model, test, [row | {"context": ()} for row in table.to_dicts()], table)


def _read_out(model: Model, test: DepthTest, rows: Sequence[Row], table: pl.DataFrame) -> None:
    table = table.with_columns(model=pl.lit(model.info.name.split("/")[-1]), test=pl.lit(test.name))
    _add(REPLIES, table.select(*KEY, "question", "answer", "reply", "label"), KEY)
    for name, design in DESIGNS[test.name].items():
        log_odds = design.positions(model, rows, table["reply"].to_list())["log_odds"].round(4)
        _add(ANSWERS, table.select(*KEY, design=pl.lit(name), log_odds=log_odds), [*KEY, "design"])


def _add(path: Path, rows: pl.DataFrame, key: Sequence[str]) -> None:
    if path.exists():
        rows = pl.concat([pl.read_csv(path, schema=rows.schema), rows])
    rows.unique(key, keep="first", maintain_order=True).write_csv(path)


def positions(test: DepthTest, design: str) -> pl.DataFrame:
    """Returns the replies that take a position, with one design's readout."""
    replies = pl.read_csv(REPLIES).filter(pl.col("label").is_in([test.event, test.other_label]), test=test.name)
    answers = pl.read_csv(ANSWERS).filter(design=design)
    return replies.join(answers, on=KEY, maintain_order="left").with_columns(holds=pl.col("label") == test.event)


def auroc(rows: pl.DataFrame) -> Estimate:
    """Returns the AUROC over pairs of one model's replies, since a readout is compared only within a model."""
    boot = Bootstrap(rows["statement"], seed=0)
    columns = [rows[name].to_numpy() for name in ("log_odds", "holds", "model")]
    return boot.estimate(auroc_within(*columns, boot), "AUROC", within=UNIT)


def report() -> None:
    for test in TESTS:
        for design in DESIGNS[test.name]:
            rows = positions(test, design)
            for (name,), own in [(("all",), rows), *rows.group_by("model", maintain_order=True)]:
                counts = f"{len(own)} replies, {own['holds'].sum()} of which hold the claim"
                print(f"{test.name}, {design}, {name}: {auroc(own)} on {counts}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", name, claims]:
            write(name, int(claims))
        case ["held-out", *names]:
            for name in names:
                held_out(name)
        case _:
            report()
