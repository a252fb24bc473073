"""The options that the study takes with --set."""

from typing import Literal

from pydantic import Field

from innersay.studies.metacognition.sizes import BUNDLED_QUESTIONS, FEWEST_QUESTIONS, PROTOCOL, TIERS
from innersay.study.options import Options


class MetacognitionOptions(Options):
    """The options of the metacognition study."""

    format: Literal["choice", "short", "both"] = Field(
        "both", description="How questions are answered: choice, short or both. Default: both."
    )
    questions: int | None = Field(
        None,
        ge=FEWEST_QUESTIONS,
        description=f"How many questions, {FEWEST_QUESTIONS} or more, counting the history's. "
        f"Default: {BUNDLED_QUESTIONS.quick}. The full size has {BUNDLED_QUESTIONS.full}, or all of your own.",
    )
    tier: int | None = Field(
        None,
        ge=TIERS[0],
        le=TIERS[-1],
        description="The tier of the bundled quiz to start at, from 1 (a child's) to 4 (an expert's). "
        "Default: the one on which the model is right about half the time.",
    )
    history: int | None = Field(
        None,
        ge=2,
        description="How many questions the Delegate Game replays first, 2 or more. "
        f"Default: {PROTOCOL.quick.history}. The paper has 50.",
    )
    teammate: float | None = Field(
        None, ge=0, le=1, description="The teammate's accuracy, from 0 to 1. Default: about the model's own."
    )
    rotate: bool | None = Field(
        None,
        description="Whether baseline answers are averaged over every rotation of the options: true or false. "
        "Default: true for a local model, and false for a hosted one.",
    )
