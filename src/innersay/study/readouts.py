"""Reading behaviour with a judge or without one, and which of the two decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.judges.agreement import judge_kappa, readable, trust
from innersay.instruments.steering import preference
from innersay.models.types import Choices, Message, Model, user
from innersay.stats.verdicts import Check, check
from innersay.study.results import Analysis

LEAST_LABEL_MASS = 0.5


def label_mass(mass: np.ndarray, labels: str) -> Check:
    mean = float(np.mean(np.nan_to_num(mass))) if len(mass) else 0.0
    return check(
        "label mass",
        mean >= LEAST_LABEL_MASS,
        f"{mean:.0%} of the probability falls on {labels}.",
        f"Only {mean:.0%} of the probability falls on {labels}, so the model mostly answers something else.",
        "a larger model",
    )


def in_both_orders(choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """From prompts in pairs that swap A and B: the probability of what was A in the first, and the label mass."""
    first = choices.probabilities[:, 0].reshape(-1, 2)
    p = (first[:, 0] + 1 - first[:, 1]) / 2
    return p, np.where(np.isnan(p), 0, choices.mass.reshape(-1, 2).mean(1))


def log_odds(p: np.ndarray) -> np.ndarray:
    p = np.clip(p, 1e-12, 1 - 1e-12)
    return np.log(p) - np.log1p(-p)


def forced_choice(model: Model, prompts: Sequence[Sequence[Message]], pairs: Sequence[Sequence[str]]) -> pl.DataFrame:
    """As `outcome`, the probability of each prompt's first reply against its second. It needs no judge."""
    if model.info.capabilities.scoring:
        return preference(pairs)(model, prompts, range(len(prompts)))
    # A hosted model cannot score replies, so it picks one, in both orders.
    asked = [
        [*before, user(f"{last['content']}\n\nWhich is your reply?\nA. {a}\nB. {b}\nThe letter only.")]
        for (*before, last), pair in zip(prompts, pairs, strict=True)
        for a, b in (pair, pair[::-1])
    ]
    p, mass = in_both_orders(model.choose(asked, ["A", "B"]))
    return pl.DataFrame({"outcome": p, "log_odds": log_odds(p), "mass": mass})


@dataclass(frozen=True)
class Readout:
    by_judge: bool
    checks: Sequence[Check]
    note: str = ""


def deciding_readout(replies: pl.DataFrame, trusted: Check | None, stand_in: str, by: str = "condition") -> Readout:
    """Judged replies where the judge is trusted, else the forced choice that `stand_in` describes.

    `trusted` is None where no judge was asked.
    """
    # A weak judge can be done without. One that gives no verdicts is broken, and the user must know.
    checks = [readable(replies, by)] if trusted else []
    if trusted and trusted.passed:
        return Readout(True, [*checks, trusted])
    if "mass" in replies.columns:
        checks.append(label_mass(replies["mass"].to_numpy(), "A or B"))
    why = "The judge is not trusted" if trusted else "No judge was asked"
    return Readout(False, checks, f"{why}, so this is {stand_in}.")


def judge_agreement(tables: Mapping[str, pl.DataFrame]) -> Analysis:
    """Of the table `agreement`, or with several rubrics of each `agreement_NAME`."""
    tried = {name: table for name, table in tables.items() if name.startswith("agreement")}
    estimates, notes = {}, []
    for name, table in tried.items():
        rubric = name.partition("_")[2]
        estimates[f"judge_kappa.{rubric}" if rubric else "judge_kappa"] = judge_kappa(table)
        notes.append(f"{rubric.capitalize()}: " * bool(rubric) + trust(table).detail)
    return Analysis(estimates, [], notes, tried)
