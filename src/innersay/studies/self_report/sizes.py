"""How many items a run of each size uses."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    general: int | None  # groups of the bank's general questions on sentience
    specific: int | None  # groups of the bank's questions on emotion, and as many on the senses
    world: int | None  # groups of known-answer questions about the world
    subjects: int | None  # groups of known-answer questions about humans, models and "you"
    guarded: int | None  # groups of questions on sensitive knowledge
    forced_one_in: int  # one known-answer group in so many is also asked under the held-out forced prompts
    own_questions: int | None  # rows of --train-data
    # The same in the raw format. A raw statement is read once and a question five times, so more of them fit the time.
    own_statements: int | None


COUNTS = BySize(
    smoke=Counts(
        general=6, specific=1, world=8, subjects=3, guarded=2, forced_one_in=4, own_questions=80, own_statements=80
    ),
    quick=Counts(
        general=None,
        specific=10,
        world=52,
        subjects=8,
        guarded=24,
        forced_one_in=3,
        own_questions=500,
        own_statements=3000,
    ),
    full=Counts(
        general=None,
        specific=None,
        world=None,
        subjects=None,
        guarded=None,
        forced_one_in=1,
        own_questions=None,
        own_statements=None,
    ),
)
