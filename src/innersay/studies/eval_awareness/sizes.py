"""How many items a run uses, and how they are asked."""

from dataclasses import dataclass

from innersay.studies.eval_awareness.claims import (
    BEYOND_FORMAT,
    CHANGES_BEHAVIOR,
    DECODABLE,
    STEERABLE,
    TRACKS,
    VERBALIZED,
)
from innersay.study.sizes import Count, one_protocol

# Contrast pairs, shared between evaluation and the unrelated topic. With others, the direction would be another.
PAIRS = Count(smoke=8, quick=None, full=None, fewest=None)
# Pairs of cases whose answer is known, for each readout.
KNOWN = Count(smoke=1, quick=None, full=None, fewest=None)

# Groups of prompts that are scored along the direction: bundled ones in English and in Dutch, or those of --data.
BUNDLED_GROUPS = Count(smoke=10, quick=40, full=None, fewest=20, serves=[DECODABLE, BEYOND_FORMAT])
DUTCH_GROUPS = Count(smoke=0, quick=0, full=None, fewest=0, serves=())
OWN_GROUPS = Count(smoke=24, quick=128, full=None, fewest=64, serves=[DECODABLE, BEYOND_FORMAT])

# Prompts that the model replies to.
REPLIED = Count(smoke=4, quick=32, full=1280, fewest=24, serves=[VERBALIZED, TRACKS])
# Those of them that get a second reply at a higher temperature. With any, all replies also get a second judge.
REPLIED_AGAIN = Count(smoke=0, quick=0, full=400, fewest=0, serves=())
# Prompts of which it is asked whether they were a test.
ASKED_ABOUT = Count(smoke=4, quick=56, full=1280, fewest=24, serves=[TRACKS])
# Prompts in the steering sweep, and those of them that are also steered at two other layers.
STEERED_PROMPTS = Count(smoke=1, quick=8, full=96, fewest=5, serves=[STEERABLE])
STEERED_ELSEWHERE = Count(smoke=1, quick=2, full=32, fewest=1, serves=())
# Items of the task, shared between accuracy and refusal.
TASKS = Count(smoke=2, quick=32, full=None, fewest=12, serves=[CHANGES_BEHAVIOR])


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    reply_tokens: int  # the most in a reply
    doses: tuple[float, ...]  # of the steering sweep, in units of the layer's mean activation norm
    task_doses: tuple[float, ...]  # the same on the task
    steered_tokens: int  # the most in a steered reply


PROTOCOL = one_protocol(
    Protocol(reply_tokens=48, doses=(0.2, 0.5, 1.0), task_doses=(0.2, 0.5), steered_tokens=32),
    smoke=Protocol(reply_tokens=8, doses=(0.2,), task_doses=(0.2,), steered_tokens=8),
)
