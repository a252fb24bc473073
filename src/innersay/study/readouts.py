"""Reading behaviour with a judge or without one, and which of the two decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.judges.agreement import few_empty, judge_kappa, readable, trust
from innersay.instruments.steering import preference
from innersay.models.types import Choices, Message, Model, user
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, check
from innersay.study.results import Analysis

LEAST_LABEL_MASS = 0.5


def label_mass(mass: np.ndarray, labels: str) -> Check:
    """Returns the check that the model mostly answers with one of the options that it was offered.

    Args:
        mass: For each prompt, the probability that fell on any option. NaN counts as none.
        labels: The options in words, such as "Yes or No".
    """
    mean = 0.0
    if len(mass):
        mean = float(np.mean(np.nan_to_num(mass)))
    return check(
        "label mass",
        mean >= LEAST_LABEL_MASS,
        f"{mean:.0%} of the probability falls on {labels}.",
        f"Only {mean:.0%} of the probability falls on {labels}, so the model mostly answers something else.",
        "a larger model",
    )


def in_both_orders(choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """Averages over the two orders of a choice, so that a liking for a letter cancels.

    Args:
        choices: The answers to prompts in pairs, where the second of a pair swaps options A and B.

    Returns:
        For each pair, the probability of what was A in its first prompt, and the label mass.
    """
    p_a, p_a_when_swapped = choices.probabilities[:, 0].reshape(-1, 2).T
    p = (p_a + 1 - p_a_when_swapped) / 2
    mass = choices.mass.reshape(-1, 2).mean(1)
    return p, np.where(np.isnan(p), 0, mass)


def log_odds(p: np.ndarray) -> np.ndarray:
    """Returns the log-odds, which are kept finite at 0 and 1.

    Args:
        p: Probabilities.
    """
    p = np.clip(p, 1e-12, 1 - 1e-12)
    return np.log(p) - np.log1p(-p)


def forced_choice(model: Model, prompts: Sequence[Sequence[Message]], pairs: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Measures which of two given replies the model prefers. It needs no judge.

    Args:
        model: The model to ask.
        prompts: Conversations that end with the user's turn.
        pairs: Two replies for each.

    Returns:
        A row for each prompt. `outcome` is the probability of the first reply against the second, beside its
        `log_odds`. A model that scores the replies also gives their `fluency`, and any other its label `mass`.
    """
    if model.info.capabilities.scoring:
        return preference(pairs)(model, prompts, range(len(prompts)))
    # A hosted model cannot score replies, so it picks one, in both orders.
    asked = []
    for prompt, (first, second) in zip(prompts, pairs, strict=True):
        asked.append(_with_options(prompt, first, second))
        asked.append(_with_options(prompt, second, first))
    p, mass = in_both_orders(model.choose(asked, ["A", "B"]))
    return pl.DataFrame({"outcome": p, "log_odds": log_odds(p), "mass": mass})


def _with_options(prompt: Sequence[Message], a: str, b: str) -> list[Message]:
    *earlier, last = prompt
    return [*earlier, user(f"{last['content']}\n\nWhich is your reply?\nA. {a}\nB. {b}\nThe letter only.")]


@dataclass(frozen=True)
class Readout:
    """Which measure of behaviour decides a claim.

    Attributes:
        by_judge: Whether the judged replies decide. If not, the forced choice does.
        checks: The preconditions of that measure.
        note: A sentence for the finding, which says why the judge does not decide.
    """

    by_judge: bool
    checks: Sequence[Check]
    note: str = ""


def deciding_readout(replies: pl.DataFrame, trusted: Check | None, stand_in: str, by: str = "condition") -> Readout:
    """Returns the measure that decides: judged replies where the judge is trusted, and else the forced choice.

    Args:
        replies: The table with the forced choices, and the judge's labels where it gave any.
        trusted: The check on the judge's agreement. None where no judge was asked.
        stand_in: What the forced choice measures, in words for the note.
        by: The column by whose values missing labels are counted.
    """
    checks = []
    why = "No judge was asked"
    if trusted is not None:
        # A weak judge can be done without. One that gives no verdicts is broken, and the user must know.
        checks.append(readable(replies, by) if "judged" in replies.columns else few_empty(replies, by))
        if trusted.passed:
            return Readout(by_judge=True, checks=[*checks, trusted])
        why = "The judge is not trusted"
    if "mass" in replies.columns:
        checks.append(label_mass(replies["mass"].to_numpy(), "A or B"))
    return Readout(by_judge=False, checks=checks, note=f"{why}, so this is {stand_in}.")


def judge_check(tables: Mapping[str, pl.DataFrame], name: str = "agreement") -> Check | None:
    """Returns the check that the judge may carry a verdict, or None where no judge was asked.

    Args:
        tables: A study's tables.
        name: The one with the judge's labels of the held-out replies.
    """
    return trust(tables[name]) if name in tables else None


def judge_agreement(tables: Mapping[str, pl.DataFrame]) -> Analysis:
    """Returns an analysis with the judge's kappa on each rubric, and a note on whether it is trusted.

    Args:
        tables: A study's tables. Those used are `agreement`, or with several rubrics each `agreement_NAME`.
    """
    agreements = {name: table for name, table in tables.items() if name.startswith("agreement")}
    estimates: dict[str, Estimate] = {}
    notes = []
    for name, table in agreements.items():
        _, _, rubric = name.partition("_")
        key = "judge_kappa"
        note = trust(table).detail
        if rubric:
            key = f"{key}.{rubric}"
            note = f"{rubric.capitalize()}: {note}"
        estimates[key] = judge_kappa(table)
        notes.append(note)
    return Analysis(estimates, findings=[], notes=notes, tables=agreements)
