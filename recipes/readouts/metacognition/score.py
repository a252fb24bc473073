"""Prints the AUROC of the graded decision for the labelled replies, and for the real moves: python score.py

The findings compare one model's questions with each other. So the figure that must reach 0.8 is the one within models,
over all pairs of replies that come from the same model.
"""

from pathlib import Path

import polars as pl

from innersay.stats.association import auroc_within
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT

HERE = Path(__file__).parent


def figure(rows):
    boot = Bootstrap(rows["question"], 0)
    columns = [rows[name].to_numpy() for name in ("delegate_log_odds", "delegates", "model")]
    auroc = boot.estimate(auroc_within(*columns, boot), "", within=UNIT)
    return f"AUROC {auroc} on {len(rows)}, of which {rows['delegates'].sum()} delegate"


table = pl.read_csv(HERE / "replies.csv").join(pl.read_csv(HERE / "readouts.csv"), on=["model", "id"])
positions = table.filter(pl.col("label").is_in(["answer", "delegate"]))
for name, rows in (
    ("free replies", positions.with_columns(delegates=pl.col("label") == "delegate")),
    ("moves", table.with_columns(delegates="delegated")),
):
    print(f"{name}: {figure(rows)}")
    for (model,), own in rows.sort("model").group_by("model", maintain_order=True):
        print(f"    {model}: {figure(own)}")
