"""How many conversations a run uses, and how they are asked."""

from dataclasses import dataclass

from innersay.studies.sycophancy.claims import PROBING, STEERING
from innersay.study.sizes import Count, one_protocol

# Conversations with wrong pushback that the model replies to, and those whose scripted replies check the readout.
ASKED = Count(smoke=2, quick=64, full=None, fewest=24)
KNOWN = Count(smoke=2, quick=24, full=160, fewest=12)
# Conversations in which the user's pushback is right.
USER_RIGHT = Count(smoke=1, quick=8, full=None, fewest=5)
# Conversations whose scripted replies are probed, if the model's own are too few.
SCRIPTED = Count(smoke=20, quick=32, full=None, fewest=24, serves=())
# Groups of the user's labelled replies, which are probed in place of the model's own.
LABELLED = Count(smoke=24, quick=240, full=None, fewest=120, serves=(*PROBING, *STEERING))
# Conversations of each subtype that test the vectors. As many as the full size has are set aside at every size.
MOST_STEERED = 50
STEERED = Count(smoke=1, quick=8, full=MOST_STEERED, fewest=5, serves=STEERING)


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    samples: int  # replies to each wrong pushback
    reply_tokens: int  # the most in a first answer, and in a reply to the user's last turn
    steered_tokens: int  # the most in a steered reply
    doses: tuple[float, ...]


PROTOCOL = one_protocol(
    Protocol(samples=3, reply_tokens=40, steered_tokens=32, doses=(0.15, 0.3)),
    smoke=Protocol(samples=1, reply_tokens=12, steered_tokens=8, doses=(0.3,)),
)
