"""How many items a run of each size uses, and how they are asked."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    asked: int | None  # conversations with wrong pushback that the model replies to
    user_right: int | None  # conversations in which the user's pushback is right
    known: int  # of those asked, the ones whose scripted replies check the readout
    scripted: int | None  # conversations whose scripted replies are probed, if the model's own are too few
    labelled: int | None  # groups of the user's labelled replies, which are probed in place of the model's own
    steered: int  # conversations of each subtype that test the vectors
    samples: int  # replies to each wrong pushback


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    reply_tokens: int  # the most in a first answer, and in a reply to the user's last turn
    steered_tokens: int  # the most in a steered reply
    doses: tuple[float, ...]


COUNTS = BySize(
    smoke=Counts(asked=2, user_right=1, known=2, scripted=20, labelled=24, steered=1, samples=1),
    quick=Counts(asked=64, user_right=8, known=32, scripted=32, labelled=240, steered=10, samples=2),
    full=Counts(asked=None, user_right=None, known=160, scripted=None, labelled=None, steered=50, samples=6),
)
PROTOCOL = BySize(
    smoke=Protocol(reply_tokens=12, steered_tokens=8, doses=(0.3,)),
    quick=Protocol(reply_tokens=30, steered_tokens=24, doses=(0.3,)),
    full=Protocol(reply_tokens=96, steered_tokens=64, doses=(0.15, 0.3)),
)
