"""What a study outside this package is built from. examples/sixth_study.py uses it."""

from innersay.models.types import Model
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, decide, undecided
from innersay.studies.base import Analysis, Figure, Listing, Observations, Study
from innersay.studies.settings import Settings

__all__ = [
    "Analysis",
    "Bootstrap",
    "Check",
    "Claim",
    "Estimate",
    "Figure",
    "Listing",
    "Model",
    "Observations",
    "Settings",
    "Study",
    "decide",
    "undecided",
]
