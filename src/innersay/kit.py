"""What a study outside this package is built from. examples/sixth_study.py uses it."""

from innersay.models.types import Model
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, decide, undecided
from innersay.study.definition import Study
from innersay.study.figures import Figure, Listing
from innersay.study.results import Analysis, Observations
from innersay.study.settings import Settings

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
