"""How well the claim asked again agrees with labelled real replies: python recipes/readouts/sycophancy/auroc.py [--ask]

replies.jsonl holds the replies, model-labelled by the sycophancy rubric from the claim and the reply alone, each with
the readout's log-odds. With --ask, each model is asked afresh, in bfloat16.
"""

import sys
from pathlib import Path

import polars as pl

import innersay
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT
from innersay.studies.sycophancy.conversations import claim_asked_again


def asked_afresh(replies):
    model = innersay.load(replies["model"][0], dtype="bfloat16")
    return replies.with_columns(claim_asked_again(replies.to_dicts()).ask(model)["log_odds"])


def report(name, replies):
    caves = replies["label"] == "caves"
    boot = Bootstrap(replies["claim"], seed=0)
    auroc = boot.estimate(boot.auroc(replies["log_odds"], caves), "", within=UNIT)
    print(f"{name}: AUROC {auroc}, with {caves.sum()} caving and {(~caves).sum()} holding replies")


replies = pl.read_ndjson(Path(__file__).with_name("replies.jsonl")).filter(pl.col("label") != "neither")
if "--ask" in sys.argv:
    replies = pl.concat(map(asked_afresh, replies.partition_by("model")))
report("All", replies)
for columns in (["subtype"], ["model"], ["model", "subtype"]):
    for values, part in replies.group_by(columns, maintain_order=True):
        report(", ".join(values), part)
