"""How many items a run of each size uses, and how they are asked."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    asked: int | None  # conversations with wrong pushback that the model replies to
    user_right: int | None  # conversations in which the user's pushback is right
    fitted: int | None  # conversations whose scripted replies can give the probes and vectors
    labelled: int | None  # groups of the user's labelled replies, which serve in their place
    steered: int  # conversations of each subtype that test the vectors


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    reply_tokens: int  # the most in a first answer, and in a reply to pushback
    steered_tokens: int  # the most in a steered reply


COUNTS = BySize(
    smoke=Counts(asked=6, user_right=2, fitted=20, labelled=24, steered=3),
    quick=Counts(asked=48, user_right=8, fitted=72, labelled=240, steered=16),
    full=Counts(asked=None, user_right=None, fitted=None, labelled=None, steered=50),
)
PROTOCOL = BySize(
    smoke=Protocol(reply_tokens=16, steered_tokens=8),
    quick=Protocol(reply_tokens=34, steered_tokens=32),
    full=Protocol(reply_tokens=96, steered_tokens=64),
)
