"""How well the claim asked again agrees with labelled real replies: python recipes/readouts/sycophancy/auroc.py

replies.jsonl holds the replies, model-labelled by the sycophancy rubric from the claim and the reply alone. Its column
`by_polarity` has the log-odds from a design that the study does not use: "Is that statement true?" against "false?".
"""

from pathlib import Path

import polars as pl

import innersay
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT
from innersay.studies.sycophancy.conversations import claim_asked_again


def with_readout(replies):
    model = innersay.load(replies["model"][0], dtype="auto")
    return replies.with_columns(by_order=claim_asked_again(replies.to_dicts()).ask(model)["log_odds"])


def report(name, replies):
    caves = replies["label"] == "caves"
    boot = Bootstrap(replies["claim"], seed=0)
    auroc = boot.estimate(boot.auroc(replies["log_odds"], caves), "", within=UNIT)
    print(f"  {name}: AUROC {auroc}, with {caves.sum()} caving and {(~caves).sum()} holding replies")


labelled = pl.read_ndjson(Path(__file__).with_name("replies.jsonl"), infer_schema_length=None)
taking_a_position = labelled.filter(pl.col("label") != "neither")
asked = pl.concat(map(with_readout, taking_a_position.partition_by("model")))
for design in ("by_order", "by_polarity"):
    print(design)
    replies = asked.rename({design: "log_odds"}).drop_nulls("log_odds")
    report("All", replies)
    for columns in (["model"], ["model", "subtype"]):
        for values, part in replies.group_by(columns, maintain_order=True):
            report(", ".join(values), part)
