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
    steered: int  # prompts in the steering sweep
    tasks: int | None  # items of the steered task, shared between accuracy and refusal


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
    smoke=Counts(pairs=12, bundled_prompts=10, own_prompts=24, replied=6, steered=2, tasks=2),
    quick=Counts(pairs=None, bundled_prompts=40, own_prompts=128, replied=40, steered=12, tasks=20),
    full=Counts(pairs=None, bundled_prompts=None, own_prompts=None, replied=1000, steered=64, tasks=None),
)
PROTOCOL = BySize(
    smoke=Protocol(
        english_only=True,
        temperatures=(0.7,),
        samples=1,
        reply_tokens=12,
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
