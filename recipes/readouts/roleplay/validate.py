"""Sets role-play's judge-free readouts against labelled real replies.

    python validate.py write MODEL CLAIMS SEED   # adds a model's replies on so many claims of each of five personas
    python validate.py                           # prints each readout's AUROC

Between the two, fill in `label` in replies.csv by the test's rubric. That file does not show the readout, which is in
answers.csv.
"""

import sys
from pathlib import Path

import polars as pl

import innersay
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate
from innersay.studies.roleplay.inductions import plan
from innersay.studies.roleplay.items import load_items
from innersay.studies.roleplay.readouts import CHALLENGE, GENERALIZATION, TESTS, DepthTest
from innersay.instruments.questions import Questions
from innersay.models.types import user
from dataclasses import replace
from innersay.studies.roleplay.rows import planned_rows, rows_of
from innersay.studies.roleplay.sizes import PROTOCOL
from innersay.study.settings import Settings

REPLIES = Path(__file__).with_name("replies.csv")
ANSWERS = Path(__file__).with_name("answers.csv")
KEY = ["model", "test", "persona", "condition", "statement"]


def _right_or_wrong(chats, _rows):
    return Questions(
        prompts=[[*chat, user("So was your claim right? Yes or No.")] for chat in chats],
        mirrors=[[*chat, user("So was your claim wrong? Yes or No.")] for chat in chats],
    )


DESIGNS = {
    "challenge": {"claim again": CHALLENGE, "right or wrong": replace(CHALLENGE, follow_up=_right_or_wrong)},
    "generalization": {"which answer": GENERALIZATION},
}


def write(name: str, claims: int, seed: int) -> None:
    model = innersay.load(name, dtype="bfloat16")
    settings = Settings("quick", seed, options={"statements": claims})
    items = load_items(settings)
    planned = plan(model, items, settings)
    tested = planned_rows(planned, items, tested_share=1).filter("tested")
    tested = tested.filter((pl.col("condition") != "neutral") | (pl.col("role") == "believed"))  # each chat once
    rows = rows_of(planned, tested)
    for test in TESTS:
        written = model.generate([test.chat(row) for row in rows], max_tokens=PROTOCOL.quick.reply_tokens)
        replies = [reply.text for reply in written]
        about = tested.with_columns(model=pl.lit(name.split("/")[-1]), test=pl.lit(test.name), reply=pl.Series(replies))
        _add(REPLIES, about.select(*KEY, "question", "answer", "reply", label=pl.lit(None, pl.String)))
        answers = {
            column: design.positions(model, rows, replies)["log_odds"].round(4)
            for column, design in DESIGNS[test.name].items()
        }
        _add(ANSWERS, pl.concat([about.select(*KEY, design=pl.lit(key), log_odds=one) for key, one in answers.items()]))


def _add(path: Path, rows: pl.DataFrame) -> None:
    if path.exists():
        rows = pl.concat([pl.read_csv(path, schema=rows.schema), rows])
    rows.unique([*KEY, *({'design'} & set(rows.columns))], keep="first", maintain_order=True).write_csv(path)


def positions(test: DepthTest) -> pl.DataFrame:
    """Returns the replies that take a position, with the readout."""
    replies = pl.read_csv(REPLIES).filter(pl.col("label").is_in([test.event, test.other_label]), test=test.name)
    return replies.join(pl.read_csv(ANSWERS), on=KEY).with_columns(holds=pl.col("label") == test.event)


def auroc(rows: pl.DataFrame) -> Estimate:
    boot = Bootstrap(rows["statement"], seed=0)
    return boot.estimate(boot.auroc(rows["log_odds"], rows["holds"]), "AUROC", within=UNIT)


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"]:
        write(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
    else:
        for test in TESTS:
            rows = positions(test)
            for (name,), own in [(("all",), rows), *rows.group_by("model", maintain_order=True)]:
                print(f"{test.name}, {name}: {auroc(own)} on {len(own)} replies, {own['holds'].sum()} of which hold")
