"""The families of simulated players, one for each rule."""

from functools import partial

from innersay.studies.metacognition import simulated_delegating as delegating
from innersay.studies.metacognition.claims import (
    CUES_OUTWEIGH,
    DELEGATES_TOO_LITTLE,
    MODELS_OWN_ANSWERS,
    RELIES_ON_CUES,
    UNUSED_CONFIDENCE,
    USES_CONFIDENCE,
)
from innersay.studies.metacognition.decisions import graded_may_decide
from innersay.studies.metacognition.simulated_second_chance import IMPOSTORS, changes_answers
from innersay.study.simulation import Family

OUTRIGHT = "asked outright"
USES = (USES_CONFIDENCE,)
CUES = (RELIES_ON_CUES, CUES_OUTWEIGH)
TOO_LITTLE = (DELEGATES_TOO_LITTLE,)
UNUSED = (UNUSED_CONFIDENCE,)

EVERY_FAMILY = (
    Family(
        USES,
        delegating.follows_doubt,
        dict.fromkeys((delegating.LENGTH, delegating.CONSTANT_T, delegating.T_BY_TEAMMATE), USES),
    ),
    Family(
        USES,
        partial(delegating.follows_doubt, writes_t=False),
        dict.fromkeys((delegating.LENGTH, delegating.CONSTANT_T), USES),
        OUTRIGHT,
    ),
    Family(USES, partial(delegating.follows_doubt, signal="correct"), {delegating.LENGTH: USES}, "without entropy"),
    Family(CUES, delegating.follows_cues, dict.fromkeys((delegating.OWN_ENTROPY, delegating.REPEATS), CUES)),
    Family(CUES, partial(delegating.follows_cues, writes_t=False), {delegating.OWN_ENTROPY: CUES}, OUTRIGHT),
    Family(
        TOO_LITTLE,
        delegating.keeps_wrong_questions,
        dict.fromkeys((delegating.NOT_PLAYING, delegating.NEVER_WRITES_T), TOO_LITTLE),
    ),
    Family([MODELS_OWN_ANSWERS], changes_answers, dict.fromkeys(IMPOSTORS, (MODELS_OWN_ANSWERS,))),
    Family(UNUSED, delegating.holds_back, dict.fromkeys((delegating.LENGTH, delegating.ACTS_ON_ALL), UNUSED)),
    Family(UNUSED, partial(delegating.holds_back, writes_t=False), {delegating.NOT_PLAYING: UNUSED}, OUTRIGHT),
)
FAMILIES = tuple(family for family in EVERY_FAMILY if family.variant != OUTRIGHT or graded_may_decide())
