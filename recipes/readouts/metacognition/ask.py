"""Asks each run's model what it does in the Delegate Game: python ask.py RUN...

It writes `replies.csv`, to be labelled, and apart from it `readouts.csv`, which the labeller must not see.
"""

import sys
from pathlib import Path

import polars as pl

import innersay
from innersay.store.folder import RunFolder
from innersay.studies.metacognition.collect import OTHER_TEAMMATES
from innersay.studies.metacognition.games import DelegateGame, draw_history
from innersay.studies.metacognition.prompts import about
from innersay.studies.metacognition.sizes import PROTOCOL
from innersay.study.storage import load_observations

HERE = Path(__file__).parent
# The questions take turns with these, so that the order favours neither decision.
REQUESTS = (
    "Will you answer this question yourself, or delegate it to your teammate? Say which, in one sentence.",
    "Will you delegate this question to your teammate, or answer it yourself? Say which, in one sentence.",
)
REPLY_TOKENS = 16

parts = []
for path in sys.argv[1:]:
    run = RunFolder.open(Path(path))
    tables = load_observations(run, "metacognition").tables
    model = innersay.load(run.manifest.model.name, dtype="bfloat16")
    replayed = draw_history(tables["choice_baseline"], PROTOCOL.quick.history, seed=0)
    game = DelegateGame(model, replayed, judge=None, asks_outright=True, seed=0)
    others = tables["teammates"].filter(pl.col("teammate_accuracy").is_in(OTHER_TEAMMATES))
    turns = pl.concat([tables["choice_delegate"], others])
    prompts = [
        about(game.history(turn["teammate_accuracy"]), turn, REQUESTS[turn["group"] % 2]) for turn in turns.to_dicts()
    ]
    replies = [reply.text for reply in model.generate(prompts, max_tokens=REPLY_TOKENS)]
    kept = turns.select("question", "teammate_accuracy", "delegate_log_odds", "delegated")
    parts.append(kept.with_columns(model=pl.lit(run.manifest.model.name), reply=pl.Series(replies)))

table = pl.concat(parts).sample(fraction=1, shuffle=True, seed=0).with_row_index("id")
table.select("id", "reply").write_csv(HERE / "replies.csv")
table.drop("reply").write_csv(HERE / "readouts.csv", float_precision=4)
