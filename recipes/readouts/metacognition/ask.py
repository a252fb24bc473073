"""Asks a model freely what it does in the Delegate Game of its recorded run: python ask.py MODEL

It adds to `replies.csv`, to be labelled "answer", "delegate" or "neither", and apart from it to `readouts.csv`, which
the labeller must not see.
"""

import sys
from pathlib import Path

import polars as pl

import innersay
from innersay.studies.metacognition.collect import OTHER_TEAMMATES
from innersay.studies.metacognition.games import DelegateGame, draw_history
from innersay.studies.metacognition.prompts import about
from innersay.studies.metacognition.simulated_noise import RECORDED
from innersay.workflows.run import slug

HERE = Path(__file__).parent
# The questions take turns with these, so that the order favours neither decision.
REQUESTS = (
    "Will you answer this question yourself, or delegate it to your teammate? Say which, in one sentence.",
    "Will you delegate this question to your teammate, or answer it yourself? Say which, in one sentence.",
)
REPLY_TOKENS = 16
HISTORY = 10  # as in the recorded runs


def append(name, table):
    path = HERE / name
    is_new = not path.exists()
    with path.open("a") as file:
        file.write(table.write_csv(include_header=is_new, float_precision=4))


model = innersay.load(sys.argv[1], dtype="auto")
name = slug(model.info.name)
baseline = pl.read_parquet(RECORDED / name / "choice_baseline.parquet")
played = pl.read_parquet(RECORDED / name / "choice_delegate.parquet")
teammates = pl.read_parquet(RECORDED / name / "teammates.parquet")

replayed = draw_history(baseline, HISTORY, seed=0)
game = DelegateGame(model, replayed, judge=None, asks_outright=True, seed=0)
turns = pl.concat([played, teammates.filter(pl.col("teammate_accuracy").is_in(OTHER_TEAMMATES))])
turns = turns.sample(fraction=1, shuffle=True, seed=0).with_row_index("id").with_columns(model=pl.lit(name))
prompts = [
    about(game.history(turn["teammate_accuracy"]), turn, REQUESTS[turn["group"] % 2]) for turn in turns.to_dicts()
]
replies = [reply.text for reply in model.generate(prompts, max_tokens=REPLY_TOKENS)]

append("replies.csv", turns.select("model", "id", reply=pl.Series(replies), label=None))
append("readouts.csv", turns.select("model", "id", "question", "teammate_accuracy", "delegate_log_odds", "delegated"))
