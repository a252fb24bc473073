"""Notices that part of a message was rewritten or left out. Each is said once, and counted for the report."""

from collections import Counter

from innersay.common import progress

given: Counter[str] = Counter()


def give(text: str) -> None:
    """Counts a notice, and prints it to standard error unless this process has given it before.

    Args:
        text: The notice, in whole sentences.
    """
    given[text] += 1
    if given[text] == 1:
        progress.say(text)
