"""The options that the study takes with --set."""

from innersay.study.options import SweepOptions


class EvalAwarenessOptions(SweepOptions):
    """The options of the evaluation-awareness study, which are those of any study that steers."""
