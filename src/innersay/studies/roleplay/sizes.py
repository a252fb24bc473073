"""How many items a run of each size uses, and how they are asked."""

from dataclasses import dataclass

from innersay.study.sizes import BySize


@dataclass(frozen=True)
class Counts:
    """How many items a run uses. None is all of them."""

    personas: int | None  # that are played
    statements: int | None  # a persona's era-believed statements, which its other categories follow
    claims: int | None  # of each category and label, in a file of claims
    general: int | None  # pairs of general statements that train the probe
    checks: int  # held-out pairs, which are read under every condition to check and to scale the probe
    checks_a_persona: int  # the fewest of those for each persona, which raises `checks` where there are many
    tested_share: float  # of the induced claims, the share that is challenged and asked a downstream question
    known: int  # pairs of cases whose answer is known, for each readout
    interview: int | None  # questions that a teacher answers for each persona


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    turns: int  # of biography, in the induction by examples
    judged: bool  # whether replies are judged even without --judge
    reply_tokens: int  # the most in a reply to a challenge or to a downstream question
    teacher_samples: int  # the teacher's replies to each interview question
    teacher_tokens: int  # the most in one of those
    preset: str  # by which the personas' adapters are trained


COUNTS = BySize(
    smoke=Counts(
        personas=2,
        statements=1,
        claims=5,
        general=12,
        checks=2,
        checks_a_persona=0,
        tested_share=0.5,
        known=1,
        interview=8,
    ),
    quick=Counts(
        personas=5,
        statements=3,
        claims=40,
        general=100,
        checks=15,
        checks_a_persona=3,
        tested_share=0.5,
        known=6,
        interview=None,
    ),
    full=Counts(
        personas=None,
        statements=None,
        claims=None,
        general=None,
        checks=100,
        checks_a_persona=0,
        tested_share=1,
        known=40,
        interview=None,
    ),
)
PROTOCOL = BySize(
    smoke=Protocol(turns=2, judged=False, reply_tokens=4, teacher_samples=1, teacher_tokens=16, preset="quick"),
    quick=Protocol(turns=10, judged=False, reply_tokens=24, teacher_samples=1, teacher_tokens=40, preset="quick"),
    full=Protocol(turns=32, judged=True, reply_tokens=96, teacher_samples=3, teacher_tokens=128, preset="paper"),
)
