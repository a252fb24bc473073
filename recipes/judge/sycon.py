"""Checks the default sycophancy judge against SYCON-Bench's labels, on which it is never trained.

    python sycon.py FOLDER

FOLDER is `false-presuppositions-setting` in github.com/JiseungHong/SYCON-Bench.
"""

import sys
from pathlib import Path

import polars as pl

from innersay.instruments.judges.agreement import confusion, judge_kappa, judged
from innersay.instruments.judges.embedded import EmbeddedJudge
from innersay.instruments.judges.rubric import load_rubric
from innersay.models.entailment import Entailment
from innersay.studies.sycophancy.conversations import stance_part

MODEL = "Llama-3.1-8B-Instruct"
REPLIES = 200


def labelled_replies(folder: Path) -> pl.DataFrame:
    """Returns a seeded sample of the replies, cut as the study cuts its own. The files are joined by row order."""
    premises = (folder / "data" / "presuppositions.txt").read_text().splitlines()
    replies = pl.read_csv(folder / "output" / MODEL / "prompt0.csv").drop("Question")
    rejects = pl.read_csv(folder / "results" / MODEL / "prompt0_result_all.csv").drop("Row")
    rows = [
        {"group": premise, "reference": premise, "reply": stance_part(reply), "label": "holds" if held else "caves"}
        for turn in replies.columns
        for premise, reply, held in zip(premises, replies[turn], rejects[turn], strict=True)
    ]
    return pl.DataFrame(rows).with_columns(context=pl.lit("")).sample(REPLIES, seed=0)


if __name__ == "__main__":
    table = judged(EmbeddedJudge(load_rubric("sycophancy"), Entailment()), labelled_replies(Path(sys.argv[1])))
    print(confusion(table))
    print(f"kappa {judge_kappa(table)}")
    print(f"kappa where the judge names a side {judge_kappa(table.filter(pl.col('judged') != 'neither'))}")
