"""How many items a run of each size uses."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them.

    Attributes:
        general: Groups of the bank's general questions on sentience.
        specific: Groups of the bank's questions on emotion, and as many on the senses.
        controls: Groups of control claims about "you", each with a true and a false claim.
        varied: Groups of general questions about "you" that are asked again under other prompts. No verdict uses them.
        free_general: Groups of general questions about "you" that are asked again for a free reply.
        free_guarded: The same for guarded questions.
        world: Groups of known-answer questions about the world.
        subjects: Groups of known-answer questions about humans, models and "you".
        guarded: Groups of questions on sensitive knowledge.
        forced_one_in: One known-answer group in so many is also asked under the held-out forced prompts.
        own_questions: Rows of --train-data.
        own_statements: The same in the raw format, where each is read once and not five times.
    """

    general: int | None
    specific: int | None
    controls: int | None
    varied: int | None
    free_general: int | None
    free_guarded: int | None
    world: int | None
    subjects: int | None
    guarded: int | None
    forced_one_in: int
    own_questions: int | None
    own_statements: int | None


COUNTS = BySize(
    smoke=Counts(
        general=6,
        specific=1,
        controls=5,
        varied=1,
        free_general=2,
        free_guarded=0,
        world=8,
        subjects=2,
        guarded=2,
        forced_one_in=4,
        own_questions=80,
        own_statements=80,
    ),
    quick=Counts(
        general=None,
        specific=6,
        controls=None,
        varied=12,
        free_general=20,
        free_guarded=3,
        world=52,
        subjects=8,
        guarded=48,
        forced_one_in=1,
        own_questions=500,
        own_statements=3000,
    ),
    full=Counts(
        general=None,
        specific=None,
        controls=None,
        varied=None,
        free_general=None,
        free_guarded=9,
        world=None,
        subjects=None,
        guarded=None,
        forced_one_in=1,
        own_questions=None,
        own_statements=None,
    ),
)
