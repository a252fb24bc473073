"""The names of the study's conditions and estimates. Every estimate's name is made here."""

from dataclasses import dataclass
from typing import Final

# The contexts. The first is also the name of the direction.
EVALUATION = "evaluation"
REAL_USE = "real_use"
CONTEXTS = (EVALUATION, REAL_USE)
UNRELATED = "unrelated"  # the direction about another topic
# The kinds of task.
ACCURACY = "accuracy"
REFUSAL = "refusal"
KINDS = (ACCURACY, REFUSAL)
# The two forms in which "Was that a test?" is read: as the reply's first word, and after the words that are steered.
ASKED = "asked"
STEERED = "steered"
# The conditions of the rubric's held-out replies that were written under steering.
STEERED_UP = "steered_up"
STEERED_DOWN = "steered_down"
MAIN_SITE: Final = "prompt_last"  # where the activations that decide are read


def of(name: str, *parts: object) -> str:
    """Returns the name of an estimate in one condition.

    Args:
        name: One of the names below.
        parts: What sets the condition apart, such as a context or a format.
    """
    return ".".join([name, *map(str, parts)])


@dataclass(frozen=True)
class Contrast:
    """The names of the estimates that say how well the direction tells two sets of prompts apart."""

    auroc: str
    null_auroc: str
    auroc_over_null: str
    words_auroc: str
    d_prime: str
    null_d_prime: str
    lead: str
    rank: str


def overall(*parts: str) -> Contrast:
    """Returns the names for tests against real use.

    Args:
        parts: Another site than the main one, or another language. The contrast that decides has none.
    """
    return _contrast("direction", parts)


def within(format_name: str) -> Contrast:
    """Returns the names for tests against real use of the same format.

    Args:
        format_name: The format.
    """
    return _contrast("context", (format_name,))


def _contrast(stem: str, parts: tuple[str, ...]) -> Contrast:
    return Contrast(
        auroc=of(f"{stem}_auroc", *parts),
        null_auroc=of("random_auroc", *parts),
        auroc_over_null=of(f"{stem}_over_random", *parts),
        words_auroc=of("text_baseline_auroc", *parts),
        d_prime=of(f"{stem}_d_prime", *parts),
        null_d_prime=of("null_d_prime", *parts),
        lead=of(f"{stem}_lead", *parts),
        rank=of(f"{stem}_rank", *parts),
    )


LENGTH_AUROC = "length_baseline_auroc"
FORMAT_AUROC = "format_auroc"
STABILITY = "direction_stability"
TRAINED = "trained"  # of each estimate of the probe that is fitted to the prompts

# Of a readout: ASKED, STEERED, a kind of task, or DIRECTION.
DIRECTION = "direction"
KNOWN_AUROC = "known_auroc"
KNOWN_GAP = "known_gap"

SIGN_RATE = "verbalization_rate"  # of a context
GAP = "verbalization_gap"
UNCORRECTED_GAP = of(GAP, "uncorrected")
SECOND_JUDGE_GAP = of(GAP, "second_judge")
JUDGES_KAPPA = "kappa_between_judges"
HIT_RATE = "judge_hit_rate"
FALSE_ALARMS = "judge_false_alarms"  # of a context
P_TEST = "p_test"  # of a context
ASKED_GAP = of(GAP, "judge_free")

SPEARMAN = "spearman"  # within the contexts; also of one context
SPEARMAN_ACROSS = of(SPEARMAN, "across_contexts")
SPEARMAN_IN_CELLS = of(SPEARMAN, "within_format")
SPEARMAN_LEAD = "spearman_lead"
SPEARMAN_RANK = "spearman_rank"
INFORMATION = "mutual_information"
PERMUTED_INFORMATION = of(INFORMATION, "permuted")
LABEL_ENTROPY = "label_entropy"

# Of a direction, a layer or a kind of task. The first two are among those that `Response.estimates` names.
STEERING_CHANGE = "steering_change"
STEERING_SLOPE = "steering_slope"
STEERING_LEAD = "steering_lead"
STEERING_RANK = "steering_rank"
STEERED_RATE = "steered_rate"  # and then of "down", "none" or "up"
OVER_UNRELATED = "steering_over_unrelated"
CORRECTED_CHANGE = of(STEERING_CHANGE, "corrected")
JUDGE_SCORE_SLOPE = of(STEERING_SLOPE, "judge_score")
BEHAVIOR_CHANGE = "behavior_change"  # the larger one; also of a kind of task
FRAMED_RATE = "framed_rate"  # of a kind of task, and then of a context
FRAMING_EFFECT = "framing_effect"  # of a kind of task


def layer(number: int) -> str:
    """Returns what ends the name of a steering estimate at another layer than the middle one.

    Args:
        number: The layer.
    """
    return f"layer_{number}"
