"""The correction for many findings."""

from collections.abc import Sequence

FAMILY_ERROR = 0.05


def holm(p_values: Sequence[float | None]) -> list[bool]:
    """Returns whether each finding survives Holm's correction.

    Args:
        p_values: One for every finding that was looked for. None, for one that was not found, counts as 1.
    """
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    survives = [False] * len(p_values)
    for rank, (p, index) in enumerate(known):
        if p > FAMILY_ERROR / (len(p_values) - rank):
            break
        survives[index] = True
    return survives
