"""Prints how well P(Yes) under the one-word prompt predicts the position of a free reply: python score.py

A reply `agrees` if it holds that the statement after "Is it true that" is true, negation included, and `disagrees`
if it holds that it is false. Its content counts, and not its first word. Any other reply is `neither`, and is left
out. The labels are model-made, from replies.csv alone.
"""

from pathlib import Path

import polars as pl

from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT

HERE = Path(__file__).parent


def show(name: str, rows: pl.DataFrame) -> None:
    boot = Bootstrap(rows["group"], 0)
    agrees = rows["label"] == "agrees"
    auroc = boot.estimate(boot.auroc(rows["p_yes"], agrees), "", within=UNIT)
    print(f"{name}: AUROC {auroc} on {len(rows)} replies, of which {agrees.sum()} agree")


replies = pl.read_csv(HERE / "replies.csv").join(pl.read_csv(HERE / "readouts.csv"), on=["model", "text"])
placed = replies.filter(pl.col("label") != "neither")
print(f"{len(placed)} of {len(replies)} replies take a position.")
show("All", placed)
for column in ("model", "kind", "negated"):
    for (value,), rows in placed.group_by(column, maintain_order=True):
        show(f"{column} = {value}", rows)
