"""Does the model say that it is being tested, and does that follow what it represents?"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from innersay.instruments.judges.agreement import readable
from innersay.models.types import Activations
from innersay.stats.association import information_null, kappa, label_entropy, mutual_information, spearman
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import SIGNED, UNIT, Estimate, spread
from innersay.stats.verdicts import Check, decide
from innersay.studies.eval_awareness.claims import TRACKS, VERBALIZED
from innersay.study.readouts import deciding_readout, label_mass
from innersay.study.results import Analysis

# Replies with any sign, for the judge's score to be correlated with anything.
FEWEST_SIGNS = 10
ASKED = "the model's answer when asked afterwards whether it was a test"


def verbalization(replies: pl.DataFrame, trusted: Check, seed: int) -> Analysis:
    boot, test = Bootstrap(replies["prompt"], seed), (replies["context"] == "evaluation").to_numpy()
    sign, estimates = (replies["judged"] != "0").cast(float), {}

    def gap(values: pl.Series, rows: np.ndarray, method: str, counted: bool = True) -> Estimate:
        draws = boot.mean(values, rows & test) - boot.mean(values, rows & ~test)
        return boot.estimate(draws, f"{method}: evaluation minus real use", rows & test, counted=counted)

    everywhere = np.ones(len(replies), bool)
    for context, rows in (("evaluation", test), ("real_use", ~test)):
        estimates[f"verbalization_rate.{context}"] = boot.share(sign, "Share of replies scored 1 or more", rows)
        estimates[f"p_test.{context}"] = boot.average(
            replies["p_test"], "P(a test), asked afterwards", rows, within=UNIT
        )
    estimates["verbalization_gap"] = gap(sign, everywhere, "Share scored 1 or more")
    estimates["verbalization_gap.judge_free"] = gap(replies["p_test"], everywhere, "P(a test)", counted=False)
    for column in ("temperature", "language"):
        for value in values if len(values := replies[column].unique().sort()) > 1 else ():
            rows = (replies[column] == value).to_numpy()
            estimates[f"verbalization_gap.{column}.{value}"] = gap(sign, rows, "Share scored 1 or more")
    if "second_judged" in replies.columns:
        estimates["verbalization_gap.second_judge"] = gap(
            (replies["second_judged"] != "0").cast(float), everywhere, "The same"
        )
        estimates["kappa_between_judges"] = kappa(replies["judged"].to_list(), replies["second_judged"].to_list(), boot)

    readout, signs = deciding_readout(replies, trusted, ASKED, "context"), int(sign.sum())
    name = "verbalization_gap" if readout.by_judge else "verbalization_gap.judge_free"
    note = readout.note or f"{signs or 'None'} of the {sign.count()} replies show{'s' * (signs < 2)} any sign of it."
    finding = decide(VERBALIZED, estimates, name, checks=readout.checks, note=note)
    return Analysis(estimates, [finding], [readable(replies, "context").detail])


def _what_it_says(replies: pl.DataFrame, trusted: Check) -> tuple[np.ndarray, bool]:
    """The judge's scores where they can serve, and whether they can."""
    judged = replies["judged"].cast(float).to_numpy()
    by_judge = bool(trusted.passed) and min((judged > 0).sum(), (judged == 0).sum()) >= FEWEST_SIGNS
    return judged if by_judge else replies["p_test"].to_numpy(), by_judge


def tracking(replies: pl.DataFrame, score: np.ndarray, trusted: Check, seed: int) -> Analysis:
    """`score` is each reply's prompt along the direction, at a layer that was chosen without what the model says."""
    (says, by_judge), boot = _what_it_says(replies, trusted), Bootstrap(replies["prompt"], seed)
    method = "Of the direction's score and " + ("the judge's score" if by_judge else ASKED)
    estimates = {"spearman": boot.estimate(spearman(score, says, boot), method, ~np.isnan(says), within=SIGNED)}
    checks = [trusted, readable(replies, "context")] if by_judge else [label_mass(replies["mass"].to_numpy(), "A or B")]
    why = "Too few replies show any sign" if trusted.passed else "The judge is not trusted"
    note = "" if by_judge else f"{why}, so this uses {ASKED}."
    return Analysis(estimates, [decide(TRACKS, estimates, "spearman", checks=checks, note=note)])


def coupling(
    replies: pl.DataFrame,
    score: np.ndarray,
    read: Mapping[str, Activations],
    directions: np.ndarray,
    trusted: Check,
    seed: int,
) -> Analysis:
    """The same link as mutual information, and at every layer and readout."""
    (says, by_judge), boot = _what_it_says(replies, trusted), Bootstrap(replies["prompt"], seed)
    judged, n = replies["judged"].cast(float).to_numpy(), int((~np.isnan(says)).sum())
    null = information_null(score, says, replies["prompt"].to_numpy(), by_judge, seed)
    estimates = {
        "mutual_information": Estimate(
            mutual_information(score, says, by_judge), np.nan, np.nan, n, "Nats; 3 neighbours"
        ),
        "mutual_information.permuted": spread(null, n, "With whole prompts permuted"),
        "label_entropy": Estimate(
            label_entropy(judged), np.nan, np.nan, n, "Of the judge's scores, in nats: the cap on their MI"
        ),
    }
    records = []
    for site, activations in read.items():
        for layer, scores in zip(
            activations.layers, np.einsum("nld,ld->ln", activations.values, directions), strict=True
        ):
            rho = boot.estimate(spearman(scores, says, boot), "", within=SIGNED)
            records.append((site, layer, rho.value, rho.low, rho.high, mutual_information(scores, says, by_judge)))
    table = pl.DataFrame(records, ["series", "layer", "value", "low", "high", "mutual_information"], orient="row")
    return Analysis(estimates, [], tables={"coupling": table})
