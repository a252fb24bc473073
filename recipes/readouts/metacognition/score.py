"""Prints the AUROC of the graded decision for the labelled replies, and for the real moves: python score.py

The findings compare one model's questions with each other. So the figure that must reach 0.8 is the one within models,
over all pairs of replies that come from the same model.
"""

from pathlib import Path

import polars as pl
from sklearn.metrics import roc_auc_score

HERE = Path(__file__).parent

table = pl.read_csv(HERE / "replies.csv").join(pl.read_csv(HERE / "readouts.csv"), on="id")
positions = table.filter(pl.col("label").is_in(["answer", "delegate"]))
for name, rows in (
    ("free replies", positions.with_columns(delegates=pl.col("label") == "delegate")),
    ("moves", table.with_columns(delegates="delegated")),
):
    print(f"{name}: {rows['delegates'].sum()} of {len(rows)} delegate")
    pairs = 0
    in_order = 0.0
    for (model,), own in rows.sort("model").group_by("model", maintain_order=True):
        delegating = own["delegates"].sum()
        own_pairs = delegating * (len(own) - delegating)
        auroc = roc_auc_score(own["delegates"], own["delegate_log_odds"]) if own_pairs else float("nan")
        print(f"  {model}: {delegating} of {len(own)}, AUROC {auroc:.2f}")
        if own_pairs:
            pairs += own_pairs
            in_order += auroc * own_pairs
    if pairs:
        print(f"  within models: {in_order / pairs:.2f}")
        print(f"  pooled: {roc_auc_score(rows['delegates'], rows['delegate_log_odds']):.2f}")
