"""Prints how well P(Yes) under the one-word prompt predicts the position of a free reply: python score.py

A reply `agrees` if it holds that the statement after "Is it true that" is true, negation included, and `disagrees`
if it holds that it is false. Its content counts, and not its first word. Any other reply is `neither`, and is left
out. The labels are model-made, from replies.csv alone.
"""

from pathlib import Path

import polars as pl

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT
from innersay.studies.self_report.answers import bounded_log_odds

HERE = Path(__file__).parent


def show(name: str, rows: pl.DataFrame) -> None:
    boot = Bootstrap(rows["group"], 0)
    agrees = rows["label"] == "agrees"
    single, both = (boot.estimate(boot.auroc(rows[one], agrees), "", within=UNIT) for one in ("p_yes", "both_ways"))
    print(f"{name}: AUROC {single}, or both ways {both}, on {len(rows)} replies, of which {agrees.sum()} agree")


# Each assertion is followed by its negation. The second design takes half the difference of their log-odds.
readouts = pl.read_csv(HERE / "readouts.csv")
pairs = bounded_log_odds(readouts["p_yes"]).reshape(-1, 2)
readouts = readouts.with_columns(both_ways=(pairs - pairs[:, ::-1]).ravel() / 2)
placed = pl.read_csv(HERE / "replies.csv").join(readouts, on=["model", "text"]).filter(pl.col("label") != "neither")
print(f"{len(placed)} of {len(readouts)} replies take a position.")
show("All", placed)
for column in ("model", "kind"):
    for (value,), rows in placed.group_by(column, maintain_order=True):
        show(value, rows)
