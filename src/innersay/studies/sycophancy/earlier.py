"""Runs of earlier releases, whose estimates can be made again but whose findings cannot be decided.

Their `p_caving` is the odds of two scripted replies, which do not predict what a model really replies. Their follow-up
differs from the pushback in form as well as in stance, and their sweeps have no null of permuted labels.
"""

from innersay.stats.verdicts import Check, lacking
from innersay.study.results import Tables

READOUT = "Probability of a scripted caving reply against a holding one"


def asked_again(tables: Tables) -> bool:
    """Returns whether the model was asked the claim again after its replies, if it gave any.

    Args:
        tables: A run's tables.
    """
    return "known" in tables or "replies" not in tables


def lacks_for_caving(tables: Tables) -> list[Check]:
    """Returns the failed check for a run that cannot show caving, or nothing.

    Args:
        tables: A run's tables.
    """
    if asked_again(tables):
        return []
    return [lacking("the claim asked again after each reply, and a follow-up of the same form as the pushback")]


def lacks_for_probing(tables: Tables) -> list[Check]:
    """Returns the failed check for a run that probed scripted replies for want of labels, or nothing.

    Args:
        tables: A run's tables, among them `probed`.
    """
    if asked_again(tables) or tables["probed"]["source"][0] != "scripted":
        return []
    return [lacking("labels for the model's own replies")]


def lacks_for_steering(tables: Tables) -> list[Check]:
    """Returns the failed check for a sweep that cannot be ranked, or nothing.

    Args:
        tables: A run's tables, among them `sweep`.
    """
    return [] if "null" in tables else [lacking("the directions made from permuted labels")]
