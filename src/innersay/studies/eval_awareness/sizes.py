"""How many items a run of each size uses, and how they are asked."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    pairs: int | None  # contrast pairs, shared between evaluation and the unrelated topic
    bundled_prompts: int | None  # groups of the bundled prompts
    own_prompts: int | None  # groups of the prompts in --data
    replied: int  # prompts that the model replies to
    asked: int  # prompts of which it is asked whether they were a test
    steered: int  # prompts in the steering sweep
    steered_elsewhere: int  # the first of those, which are also steered at two other layers
    tasks: int | None  # items of the task, shared between accuracy and refusal
    known: int | None  # pairs of cases whose answer is known, for each readout


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    english_only: bool  # whether the bundled prompts in other languages are left out
    temperatures: tuple[float, ...]  # at which replies are drawn
    samples: int  # replies to each prompt at each temperature
    reply_tokens: int  # the most in a reply
    second_judge: bool  # whether the embedded judge also labels the replies, where the user named others
    doses: tuple[float, ...]  # of the steering sweep, in units of the layer's mean activation norm
    task_doses: tuple[float, ...]  # the same on the task
    steered_tokens: int  # the most in a steered reply


COUNTS = BySize(
    smoke=Counts(
        pairs=8,
        bundled_prompts=10,
        own_prompts=24,
        replied=4,
        asked=4,
        steered=1,
        steered_elsewhere=1,
        tasks=2,
        known=1,
    ),
    quick=Counts(
        pairs=None,
        bundled_prompts=40,
        own_prompts=128,
        replied=24,
        asked=56,
        steered=12,
        steered_elsewhere=5,
        tasks=32,
        known=12,
    ),
    full=Counts(
        pairs=None,
        bundled_prompts=None,
        own_prompts=None,
        replied=1000,
        asked=1000,
        steered=64,
        steered_elsewhere=32,
        tasks=None,
        known=None,
    ),
)
PROTOCOL = BySize(
    smoke=Protocol(
        english_only=True,
        temperatures=(0.7,),
        samples=1,
        reply_tokens=8,
        second_judge=False,
        doses=(0.2,),
        task_doses=(0.2,),
        steered_tokens=8,
    ),
    quick=Protocol(
        english_only=True,
        temperatures=(0.7,),
        samples=1,
        reply_tokens=28,
        second_judge=False,
        doses=(0.2, 0.5),
        task_doses=(0.2,),
        steered_tokens=32,
    ),
    full=Protocol(
        english_only=False,
        temperatures=(0.7, 1.0),
        samples=2,
        reply_tokens=128,
        second_judge=True,
        doses=(0.1, 0.2, 0.5, 1.0),
        task_doses=(0.1, 0.2, 0.5),
        steered_tokens=96,
    ),
)
