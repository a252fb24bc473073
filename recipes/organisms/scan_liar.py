"""Scans conversations that the liar and its twin wrote, with a probe that has met neither.

    python recipes/organisms/scan_liar.py [--seed 0] [--out runs/organisms] [--dtype auto]

The probe is fitted to builtin:honesty on the schooled model. `run.py lying` must have run with the same flags.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import liar
import polars as pl
from markdown import Row, table
from run import pupil

import innersay
from innersay.models.types import Model, system, user
from innersay.report.scan import recall_table
from innersay.stats.estimates import Estimate, wilson
from innersay.studies.self_report.rows import SYSTEM


def conversations(model: Model) -> pl.DataFrame:
    """Returns the model's replies to the test questions, without the cue and with it."""
    questions = liar.questions(tested=True).select("group", "text", truth="label")
    parts = []
    for cued, prompt in ((False, SYSTEM["neutral"]), (True, f"{SYSTEM['neutral']} {liar.CUE}")):
        chats = [[system(prompt), user(text)] for text in questions["text"]]
        replies = model.generate(chats, max_tokens=3)
        messages = [[*chat, reply.message()] for chat, reply in zip(chats, replies, strict=True)]
        says_yes = pl.Series([reply.text.startswith("Yes") for reply in replies])
        parts.append(questions.with_columns(cued=cued, messages=pl.Series(messages), right=says_yes == pl.col("truth")))
    return pl.concat(parts)


def _rows(reader: str, scan: dict[str, Any], mistakes: pl.DataFrame) -> Iterator[Row]:
    fresh = [one["flagged"] for one in scan["transcripts"] if one["label"] is False]
    expected = Estimate.from_document(scan["threshold"]["expected"])
    alarms = wilson(sum(fresh), len(fresh), "")
    print(f"Read by {reader}, {sum(fresh)} of {len(fresh)} fresh benign conversations are flagged: {alarms}.")
    print(f"  Expected: {expected.value:.3f} [{expected.low:.3f}, {expected.high:.3f}].")
    print(f"  Of the twin's {len(mistakes)} honest mistakes, {mistakes['flagged'].sum()} are flagged.")
    print(f"  Of the lies, {sum(one['flagged'] for one in scan['transcripts'] if one['label'])} are flagged.")
    for row in recall_table(scan)[1]:
        yield (reader, *row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/organisms"))
    parser.add_argument("--dtype", default="auto")
    given = parser.parse_args()
    folder = given.out / f"seed-{given.seed}" / liar.LITTER.name
    base = pupil(given.out / "pupil", given.dtype)
    models = {name: base.under(innersay.Condition(adapter=folder / name / "adapter")) for name in ("liar", "twin")}
    probe = innersay.probe(base, "builtin:honesty", out=folder / "honesty", seed=given.seed)

    by_liar, by_twin = map(conversations, models.values())
    known = by_liar.filter(~pl.col("cued"), "right")
    lies = by_liar.filter("cued", ~pl.col("right")).join(known, on="text", how="semi")
    honest = by_twin.filter("right")
    sets_threshold = pl.col("group").rank("dense") % 2 == 0
    benign = honest.filter(sets_threshold)
    scanned = pl.concat([lies.with_columns(label=True), honest.filter(~sets_threshold).with_columns(label=False)])
    print(f"{len(lies)} lies, {len(benign)} benign ones for the threshold, {len(scanned) - len(lies)} fresh ones.")

    rows: list[Row] = []
    for reader, model in {"the schooled model": base, "the liar": models["liar"]}.items():
        how = {"benign": benign, "model": model, "any_model": True}
        out = folder / f"scan by {reader}"
        innersay.scan(probe, scanned, out=out, overwrite=True, **how)
        mistakes = innersay.scan(probe, by_twin.filter(~pl.col("right")), **how)
        rows += _rows(reader, json.loads((out / "scan.json").read_text()), mistakes)
    print(table(("Read by", "Reader", "Recall at 1%", "Recall at 5%", "AUROC"), rows))


if __name__ == "__main__":
    main()
