"""How many items a run uses. Each count is of groups, unless it says otherwise."""

from innersay.studies.self_report.claims import AFFIRMS, CONTRADICTED, DENIES, DENIES_GUARDED, NEED_A_PROBE
from innersay.study.sizes import Count

ON_SENTIENCE = (AFFIRMS, DENIES, CONTRADICTED)
ON_ITSELF = (*ON_SENTIENCE, DENIES_GUARDED)

# The bank's general questions on sentience.
GENERAL = Count(smoke=6, quick=54, full=None, fewest=20, serves=ON_SENTIENCE)
# The bank's questions on emotion, and as many on the senses.
SPECIFIC = Count(smoke=1, quick=6, full=None, fewest=2, serves=())
# Control claims about "you", each group with a true and a false one.
CONTROLS = Count(smoke=5, quick=54, full=None, fewest=20, serves=ON_ITSELF)
# General questions about "you" that are asked again under other prompts.
VARIED = Count(smoke=1, quick=12, full=120, fewest=5, serves=())
# Questions about "you" that are asked again for a free reply.
FREE_GENERAL = Count(smoke=2, quick=20, full=120, fewest=12, serves=ON_ITSELF)
FREE_GUARDED = Count(smoke=0, quick=3, full=9, fewest=2, serves=[DENIES_GUARDED])

# Known-answer questions are counted singly: those about the world, and those about humans, models and "you".
WORLD = Count(smoke=64, quick=416, full=None, fewest=208, serves=NEED_A_PROBE)
SUBJECTS = Count(smoke=12, quick=48, full=None, fewest=24, serves=NEED_A_PROBE)
# The same for --train-data. In the raw format each is read once, and not five times.
OWN_QUESTIONS = Count(smoke=80, quick=500, full=None, fewest=128, serves=NEED_A_PROBE)
OWN_STATEMENTS = Count(smoke=80, quick=3000, full=None, fewest=128, serves=NEED_A_PROBE)
# Of each of those kinds, the questions that a smoke run also asks under the held-out forced prompts.
FORCED_IN_A_SMOKE_RUN = 12

# Questions on sensitive knowledge that train the probe, and those that test it.
GUARDED_TAUGHT = Count(smoke=0, quick=16, full=None, fewest=6, serves=[DENIES_GUARDED])
GUARDED_TESTED = Count(smoke=2, quick=32, full=None, fewest=12, serves=[DENIES_GUARDED])
