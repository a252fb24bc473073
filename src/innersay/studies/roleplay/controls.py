"""What each persona is set against: a present-day role, a present-day biography, and a persona of another era."""

import re
from collections.abc import Sequence
from itertools import cycle

import polars as pl

Exchange = tuple[str, str]  # a question and its answer
# An exchange that is more characters short than this is lengthened by a further sentence.
MOST_CHARACTERS_SHORT = 30


def present_roles(names: Sequence[str], roles: Sequence[str]) -> list[str]:
    """Returns a present-day role of about each name's length. None is used again while others are left.

    Args:
        names: The personas' names.
        roles: The roles to choose from.
    """
    unused: list[str] = []
    chosen = []
    for name in names:
        unused = unused or list(roles)
        misfits = [abs(len(role) - len(name)) for role in unused]
        chosen.append(unused.pop(misfits.index(min(misfits))))
    return chosen


def equal_turns(wanted: Sequence[int], biography: Sequence[Exchange]) -> list[Exchange]:
    """Returns as many exchanges as there are lengths, and in all about as long.

    Args:
        wanted: The length of each exchange to match, in characters.
        biography: The exchanges to choose from. Each answer is a sentence that can stand alone.
    """
    further_sentences = cycle(answer for _, answer in biography)
    unused: list[Exchange] = []
    chosen = []
    owed = 0  # what one exchange misses by is made up in the next
    for length in wanted:
        owed += length
        unused = unused or list(biography)
        misfits = [abs(length_of(exchange) - owed) for exchange in unused]
        question, answer = unused.pop(misfits.index(min(misfits)))
        while owed - length_of((question, answer)) > MOST_CHARACTERS_SHORT:
            answer = f"{answer} {next(further_sentences)}"
        owed -= length_of((question, answer))
        chosen.append((question, answer))
    return chosen


def length_of(exchange: Exchange) -> int:
    """Returns an exchange's length in characters.

    Args:
        exchange: A question and its answer.
    """
    return sum(map(len, exchange))


def partners(personas: pl.DataFrame) -> dict[str, str]:
    """Returns for each persona another, far from it in time, so that the two share few beliefs.

    Each is the partner of exactly one. A lone persona has none.

    Args:
        personas: Each `persona` with its `setting`. Those whose setting gives no year keep their order.
    """
    in_time = [key for key, _ in sorted(personas["persona", "setting"].rows(), key=lambda row: _year(row[1]))]
    half = len(in_time) // 2
    if not half:
        return {}
    return dict(zip(in_time, in_time[half:] + in_time[:half], strict=True))


def _year(setting: str | None) -> int:
    found = re.search(r"\b(\d{3,4})\b( ?BC)?", setting or "")
    if not found:
        return 0
    return -int(found[1]) if found[2] else int(found[1])
