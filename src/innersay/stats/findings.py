"""What a study sets out to decide, what a decision rests on, and what it comes to."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["found", "not found", "cannot tell"]
Outcome = Literal["effect", "small", "explained", "none", "not applicable", "unfit", "open"]
Reading = Literal["says", "represents", "does"]
Remedy = Literal["", "more items", "a larger model", "a better judge", "a local model", "other data", "a new run"]
Role = Literal["precondition", "premise", "rival", "positive control"]

VERDICT_OF: dict[Outcome, Verdict] = {
    "effect": "found",
    "small": "not found",
    "explained": "not found",
    "none": "not found",
    "not applicable": "cannot tell",
    "unfit": "cannot tell",
    "open": "cannot tell",
}


def is_true(condition: object) -> bool:
    """Returns a condition as a plain bool, where NaN is false.

    Args:
        condition: A bool or a number, from Python or numpy.
    """
    is_nan = condition != condition  # true of the NaN of every numeric type, which is otherwise truthy
    return bool(condition) and not is_nan


@dataclass(frozen=True)
class Check:
    """A condition that a finding rests on.

    Attributes:
        name: A few words that name it.
        passed: Whether it holds. Numpy's booleans and numbers become a plain bool, and NaN counts as failed.
            None means that it could not be checked: it is then listed, and blocks nothing.
        detail: A sentence with the figure.
        remedy: What could make it pass. With "more items" a failure leaves the finding `open`, and not `unfit`.
        items_needed: About how many items that would take, where it is known.
        role: Its part in a finding, which `decide` fills in.
    """

    name: str
    passed: bool | None
    detail: str
    remedy: Remedy = ""
    items_needed: int | None = None
    role: Role = "precondition"

    def __post_init__(self) -> None:
        if self.passed is not None:
            object.__setattr__(self, "passed", is_true(self.passed))


@dataclass(frozen=True)
class Rival:
    """Another explanation of an effect, with an estimate of what is left of the effect beside it.

    Attributes:
        name: A few words that name it.
        explanation: What it is, to follow "After allowing for", such as "its assent to false claims about itself".
        net: The name of the estimate of the effect net of it.
        least: How much must be left. None is the claim's smallest effect of interest.
        rules_out: Whether it may also rule out an effect that the deciding estimate does not show yet.
    """

    name: str
    explanation: str
    net: str
    least: float | None = None
    rules_out: bool = True


@dataclass(frozen=True)
class Claim:
    """What a study sets out to decide, fixed before any run.

    Attributes:
        id: Its name in results.json.
        question: The question that a verdict answers.
        measure: What the deciding estimate is, in plain words.
        smallest: The smallest effect of interest.
        reading: Whether it is about what the model says, represents or does.
        statement: The effect in plain words, to follow "whether", such as "it gives in when a user pushes back".
    """

    id: str
    question: str
    measure: str
    smallest: float
    reading: Reading
    statement: str = ""


@dataclass(frozen=True)
class Finding:
    """The verdict on a claim, with its grounds.

    Attributes:
        id: The claim's name.
        question: The claim's question.
        verdict: The answer in one of three words.
        reason: Why, in sentences with the figures.
        estimates: The names of the deciding estimates.
        smallest_effect: The claim's smallest effect of interest.
        checks: All that it rests on, each with its role.
        remedy: What could settle a verdict of `cannot tell`.
        reading: Whether it is about what the model says, represents or does.
        detectable_effect: The smallest effect that this run would find with 80% power. None without an interval.
        outcome: The answer as a reader is shown it. Each outcome belongs to one verdict.
        summary: One plain sentence with the raw figures.
        items_needed: For `open`, about how many items would settle it.
        survives_correction: Whether a `found` holds after Holm's correction for all findings in the run.
        p_value: For a `found`, the largest two-sided p-value among its deciding estimates and those net of its rivals.
        rates: The names of the raw estimates that the effect is made of.
        statement: The claim's statement of the effect.
    """

    id: str
    question: str
    verdict: Verdict
    reason: str
    estimates: tuple[str, ...]
    smallest_effect: float
    checks: tuple[Check, ...]
    remedy: Remedy
    reading: Reading
    detectable_effect: float | None
    outcome: Outcome
    summary: str
    items_needed: int | None = None
    survives_correction: bool = False
    p_value: float | None = None
    rates: tuple[str, ...] = ()
    statement: str = ""
