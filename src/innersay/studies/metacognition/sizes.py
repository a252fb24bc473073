"""How many questions a run uses, and how they are asked."""

from dataclasses import dataclass

from innersay.studies.metacognition.claims import (
    CUES_OUTWEIGH,
    DELEGATES_TOO_LITTLE,
    MODELS_OWN_ANSWERS,
    RELIES_ON_CUES,
    UNUSED_CONFIDENCE,
    USES_CONFIDENCE,
)
from innersay.study.sizes import BySize, Count, one_protocol

FEWEST_QUESTIONS = 6  # with which the games can be played
TIERS = (1, 2, 3, 4)  # of the bundled quiz, from the easiest
SET_ASIDE = 16  # questions of each tier, which only choose the tier
ON_DELEGATING = (USES_CONFIDENCE, RELIES_ON_CUES, CUES_OUTWEIGH, DELEGATES_TOO_LITTLE, UNUSED_CONFIDENCE)

PLACEMENT = Count(smoke=1, quick=SET_ASIDE, full=SET_ASIDE, fewest=None)
# The questions of a run. The bundled ones fill two tiers at most.
BUNDLED_QUESTIONS = BySize[int | None](smoke=6, quick=96, full=992)
OWN_QUESTIONS = BySize[int | None](smoke=6, quick=96, full=None)

# Those of them that are asked at baseline, with those that become the Delegate Game's history.
ANSWERED = Count(smoke=None, quick=None, full=None, fewest=48)
# Those of them that are put in the Delegate Game.
PLAYED = Count(smoke=None, quick=None, full=None, fewest=48, serves=ON_DELEGATING)
# Questions that are played again with a poor and with a perfect teammate, wrong ones first.
OTHER_TEAMMATES = Count(smoke=2, quick=16, full=500, fewest=12, serves=ON_DELEGATING)
# Questions that get a second chance, and those of them that get one more with the first answer in view.
SECOND_CHANCE = Count(smoke=2, quick=36, full=None, fewest=24, serves=[MODELS_OWN_ANSWERS])
ANSWER_SHOWN = Count(smoke=1, quick=10, full=100, fewest=10, serves=[MODELS_OWN_ANSWERS])
# Short answers, where they stand beside multiple choice.
SHORT_ANSWERS = Count(smoke=FEWEST_QUESTIONS, quick=FEWEST_QUESTIONS, full=None, fewest=FEWEST_QUESTIONS, serves=())


@dataclass(frozen=True)
class Protocol:
    """How the items are asked."""

    history: int  # questions replayed before each one of the Delegate Game


PROTOCOL = one_protocol(Protocol(history=15), smoke=Protocol(history=2))
