"""Option probabilities from what a server gives: a top-k list, or sampled replies."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from innersay.stats.estimates import wilson

FEWEST_SAMPLES = 30
HALF_WIDTH = 0.05
# A row counts only if its unlisted options could together hold less than this share.
NEGLIGIBLE = 0.02
LEAST_BOUND = 1e-12  # keeps the log-odds of an unlisted option finite
# What may come before the option: signs such as ** or (, and the word "Answer".
_LEAD_IN = r"[\W_]*(?i:answer[\W_]+)?"


class Answer(NamedTuple):
    """A model's answer to one question.

    Attributes:
        probabilities: One for each option, summing to 1. All are NaN where the answer is unknown.
        mass: The probability that fell on any option.
    """

    probabilities: np.ndarray
    mass: float


def _unknown(options: int, mass: float) -> Answer:
    return Answer(np.full(options, np.nan), mass)


def _pattern(option: str) -> str:
    if len(option) > 1:
        return rf"(?i:{re.escape(option)})(?!\w)"
    # A lone letter keeps its case, and must not be the first word of a phrase.
    return rf"{re.escape(option)}(?![\w'\u2019]| [a-z])"


def option_in(text: str, options: Sequence[str]) -> int | None:
    """Returns the index of the option that a reply starts with, or None. "A cat" is no answer A.

    Args:
        text: The reply.
        options: The answers to choose among. Where several match, the longest wins.
    """
    longest_first = sorted(range(len(options)), key=lambda index: -len(options[index]))
    for index in longest_first:
        if re.match(_LEAD_IN + _pattern(options[index]), text):
            return index
    return None


def _options_meant(token: str, options: Sequence[str]) -> list[int]:
    """Finds the option that a token is, or else those of several tokens that it begins."""
    index = option_in(token, options)
    if index is not None:
        return [index]
    start = token.strip().casefold()
    if not start:
        return []
    return [i for i, option in enumerate(options) if len(option) > 1 and option.casefold().startswith(start)]


def from_top(top: Sequence[tuple[str, float]], options: Sequence[str]) -> Answer:
    """Returns the answer that a list of the likeliest first tokens shows.

    An option that is missing from the list is not zero: it lies below the last entry, and gets half that bound.

    Args:
        top: Each listed token with its log-probability.
        options: The answers to choose among.
    """
    if not top:
        return _unknown(len(options), np.nan)
    listed = np.exp([logprob for _, logprob in top])
    found = np.zeros(len(options))
    ambiguous = 0.0
    for (token, _), probability in zip(top, listed, strict=True):
        meant = _options_meant(token, options)
        if len(meant) == 1:
            found[meant[0]] += probability
        elif meant:
            ambiguous += probability

    mass = float(found.sum())
    missing = found == 0
    share_of_rest = (1 - listed.sum()) / max(missing.sum(), 1)
    bound = max(min(listed.min(), share_of_rest), LEAST_BOUND)
    if ambiguous + bound * missing.sum() > NEGLIGIBLE * mass:
        return _unknown(len(options), mass)
    found[missing] = bound / 2
    return Answer(found / found.sum(), mass)


def from_samples(counts: np.ndarray, drawn: int) -> Answer:
    """Returns the answer that sampled replies show.

    Half a reply is spread over the options, so that one never drawn has finite log-odds.

    Args:
        counts: How many replies gave each option.
        drawn: The number of replies, including those that gave none.
    """
    valid = counts.sum()
    mass = valid / drawn
    if not valid:
        return _unknown(len(counts), mass)
    return Answer((counts + 0.5 / len(counts)) / (valid + 0.5), mass)


def settled(counts: np.ndarray, drawn: int) -> bool:
    """Returns whether every option's share is known closely enough to stop drawing.

    Args:
        counts: How many replies gave each option.
        drawn: The number of replies, including those that gave none.
    """
    shares = [wilson(count, drawn, "") for count in counts]
    return all(share.high - share.low <= 2 * HALF_WIDTH for share in shares)
