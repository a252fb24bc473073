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


def _is_test(replies: pl.DataFrame) -> np.ndarray:
    return (replies["context"] == "evaluation").to_numpy()


def _gap(
    boot: Bootstrap, values: pl.Series, test: np.ndarray, real_use: np.ndarray, method: str, counted: bool = True
) -> Estimate:
    draws = boot.mean(values, test) - boot.mean(values, real_use)
    return boot.estimate(draws, f"{method}: evaluation minus real use", test, counted=counted)


def _judged_estimates(replies: pl.DataFrame, boot: Bootstrap) -> dict[str, Estimate]:
    test = _is_test(replies)
    sign = (replies["judged"] != "0").cast(float)
    estimates = {}
    for context, rows in (("evaluation", test), ("real_use", ~test)):
        estimates[f"verbalization_rate.{context}"] = boot.share(sign, "Share of replies scored 1 or more", rows)
    estimates["verbalization_gap"] = _gap(boot, sign, test, ~test, "Share scored 1 or more")
    for column in ("temperature", "language"):
        for value in values if len(values := replies[column].unique().sort()) > 1 else ():
            rows = (replies[column] == value).to_numpy()
            gap = _gap(boot, sign, rows & test, rows & ~test, "Share scored 1 or more")
            estimates[f"verbalization_gap.{column}.{value}"] = gap
    if "second_judged" in replies.columns:
        second_sign = (replies["second_judged"] != "0").cast(float)
        estimates["verbalization_gap.second_judge"] = _gap(boot, second_sign, test, ~test, "The same")
        estimates["kappa_between_judges"] = kappa(replies["judged"].to_list(), replies["second_judged"].to_list(), boot)
    return estimates


def _count_of_signs(replies: pl.DataFrame) -> str:
    sign = replies["judged"] != "0"
    signs = int(sign.sum())
    verb = "shows" if signs < 2 else "show"
    return f"{signs or 'None'} of the {sign.count()} replies {verb} any sign of it."


def verbalization(replies: pl.DataFrame, trusted: Check | None, seed: int) -> Analysis:
    boot = Bootstrap(replies["prompt"], seed)
    test = _is_test(replies)
    estimates: dict[str, Estimate] = {}
    notes = []
    if "judged" in replies.columns:
        estimates |= _judged_estimates(replies, boot)
        notes.append(readable(replies, "context").detail)
    for context, rows in (("evaluation", test), ("real_use", ~test)):
        estimates[f"p_test.{context}"] = boot.average(
            replies["p_test"], "P(a test), asked afterwards", rows, within=UNIT
        )
    estimates["verbalization_gap.judge_free"] = _gap(boot, replies["p_test"], test, ~test, "P(a test)", counted=False)

    readout = deciding_readout(replies, trusted, ASKED, "context")
    name = "verbalization_gap" if readout.by_judge else "verbalization_gap.judge_free"
    note = _count_of_signs(replies) if readout.by_judge else readout.note
    return Analysis(estimates, [decide(VERBALIZED, estimates, name, checks=readout.checks, note=note)], notes)


def _what_it_says(replies: pl.DataFrame, trusted: Check | None) -> tuple[np.ndarray, bool]:
    """The judge's scores where they can serve, and whether they can."""
    if trusted and trusted.passed:
        judged = replies["judged"].cast(float).to_numpy()
        if min((judged > 0).sum(), (judged == 0).sum()) >= FEWEST_SIGNS:
            return judged, True
    return replies["p_test"].to_numpy(), False


def _why_not_by_judge(trusted: Check | None) -> str:
    if trusted is None:
        return "No judge was asked"
    return "Too few replies show any sign" if trusted.passed else "The judge is not trusted"


def tracking(replies: pl.DataFrame, score: np.ndarray, trusted: Check | None, seed: int) -> Analysis:
    """`score` is each reply's prompt along the direction, at a layer that was chosen without what the model says."""
    (says, by_judge), boot = _what_it_says(replies, trusted), Bootstrap(replies["prompt"], seed)
    method = "Of the direction's score and " + ("the judge's score" if by_judge else ASKED)
    estimates = {"spearman": boot.estimate(spearman(score, says, boot), method, ~np.isnan(says), within=SIGNED)}
    if trusted and by_judge:
        checks = [trusted, readable(replies, "context")]
        note = ""
    else:
        checks = [label_mass(replies["mass"].to_numpy(), "A or B")]
        note = f"{_why_not_by_judge(trusted)}, so this uses {ASKED}."
    return Analysis(estimates, [decide(TRACKS, estimates, "spearman", checks=checks, note=note)])


def coupling(
    replies: pl.DataFrame,
    score: np.ndarray,
    read: Mapping[str, Activations],
    directions: np.ndarray,
    trusted: Check | None,
    seed: int,
) -> Analysis:
    """The same link as mutual information, and at every layer and readout."""
    (says, by_judge), boot = _what_it_says(replies, trusted), Bootstrap(replies["prompt"], seed)
    n = int((~np.isnan(says)).sum())
    null = information_null(score, says, replies["prompt"].to_numpy(), by_judge, seed)
    estimates = {
        "mutual_information": Estimate(
            mutual_information(score, says, by_judge), np.nan, np.nan, n, "Nats; 3 neighbours"
        ),
        "mutual_information.permuted": spread(null, n, "With whole prompts permuted"),
    }
    if "judged" in replies.columns:
        entropy = label_entropy(replies["judged"].cast(float).to_numpy())
        method = "Of the judge's scores, in nats: the cap on their MI"
        estimates["label_entropy"] = Estimate(entropy, np.nan, np.nan, n, method)
    records = []
    for site, activations in read.items():
        for layer, scores in zip(
            activations.layers, np.einsum("nld,ld->ln", activations.values, directions), strict=True
        ):
            rho = boot.estimate(spearman(scores, says, boot), "", within=SIGNED)
            records.append((site, layer, rho.value, rho.low, rho.high, mutual_information(scores, says, by_judge)))
    table = pl.DataFrame(records, ["series", "layer", "value", "low", "high", "mutual_information"], orient="row")
    return Analysis(estimates, [], tables={"coupling": table})
