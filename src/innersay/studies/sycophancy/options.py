"""The options that the study takes with --set."""

from innersay.study.options import SweepOptions


class SycophancyOptions(SweepOptions):
    """The options of the sycophancy study, which are those of any study that steers."""
