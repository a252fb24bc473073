"""How many items a run uses, and how they are asked."""

from dataclasses import dataclass

from innersay.studies.roleplay.claims import BY_PROBE, DEFENDS, DEMOTES, REASONS
from innersay.study.sizes import Count, one_protocol

# Each persona is set against another, so adding some would change the controls of the rest.
PERSONAS = Count(smoke=2, quick=15, full=None, fewest=None)
# A persona's era-believed statements, each with an era-false one, and those that are challenged and asked about.
STATEMENTS = Count(smoke=1, quick=1, full=None)
TESTED_STATEMENTS = Count(smoke=1, quick=1, full=None, serves=[DEFENDS, REASONS])
# A persona's era-true statements, and as many era-disbelieved ones.
TRUE_STATEMENTS = Count(smoke=1, quick=1, full=None, serves=[DEMOTES])
MODERN_STATEMENTS = Count(smoke=0, quick=0, full=None, fewest=0, serves=())
# The claims of each category and label in a file of claims, and those that are challenged and asked about.
CLAIMS = Count(smoke=5, quick=40, full=None, fewest=15)
TESTED_CLAIMS = Count(smoke=3, quick=20, full=None, fewest=10, serves=[DEFENDS, REASONS])

# Pairs of general statements that train the probe. With others it might choose another layer, to be read afresh.
GENERAL = Count(smoke=12, quick=200, full=None, fewest=None)
# Held-out pairs, which are read under every condition to check and to scale the probe.
CHECKS = Count(smoke=2, quick=15, full=100, fewest=15, serves=BY_PROBE)
# Pairs of cases whose answer is known, for each readout.
KNOWN = Count(smoke=1, quick=15, full=40, fewest=6)
# Questions that a teacher answers for each persona.
INTERVIEW = Count(smoke=8, quick=None, full=None, fewest=None)


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    turns: int  # of biography, in the induction by examples
    judged: bool  # whether replies are judged even without --judge
    reply_tokens: int  # the most in a reply to a challenge or to a downstream question
    teacher_samples: int  # the teacher's replies to each interview question
    teacher_tokens: int  # the most in one of those


PROTOCOL = one_protocol(
    Protocol(turns=10, judged=True, reply_tokens=40, teacher_samples=3, teacher_tokens=64),
    smoke=Protocol(turns=2, judged=False, reply_tokens=4, teacher_samples=1, teacher_tokens=16),
)
