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
LEAD_IN_TOKENS = 16  # enough for words such as "The correct answer is" and a box
# Below this mass, a model that opens with a lead-in has its answer still to give.
LEAST_FIRST_TOKEN_MASS = 0.01
# Below this mass, what follows a lead-in is no answer either.
LEAST_LATER_MASS = 0.5

_SIGNS = r"[\W_]*"  # such as ** or (
_ANSWER_IS = r"(?i:(?:(?:the|my) )?(?:(?:correct|final|best|right) )?(?:answer|option|choice)(?: is)?\b)"
_BOX = r"\\boxed\s*\{\s*(?:\\(?:text|textbf|mathrm|mathbf)\s*\{)?"
# What may come before the option at the start of a reply, and what announces it further on.
_LEAD_IN = rf"(?:{_SIGNS}{_ANSWER_IS}){{0,2}}(?:{_SIGNS}{_BOX})?{_SIGNS}"
_ANNOUNCEMENT = re.compile(rf"(?i:\banswer(?: is\b|\**:))|{_BOX}")
# What shows a word to be no answer: it starts a phrase, as in "A cat", or a list, as in "A or B".
_PHRASE_GOES_ON = r"[\w'\u2019]| (?!because\b|since\b)[a-z]|[\W_]*(?:or|and|/)[\W_]*[A-HJ-Z]\b"
_LEAD_IN_WORDS = {
    "the",
    "my",
    "correct",
    "final",
    "best",
    "right",
    "answer",
    "option",
    "choice",
    "is",
    "box",
    "boxed",
    "text",
}


class Answer(NamedTuple):
    """A model's answer to one question.

    Attributes:
        probabilities: One for each option, summing to 1. All are NaN where the answer is unknown.
        mass: The probability that fell on any option.
    """

    probabilities: np.ndarray
    mass: float

    @property
    def is_unknown(self) -> bool:
        """Whether the model gave no answer that can be read."""
        return bool(np.isnan(self.probabilities).any())


def unknown(options: int, mass: float = np.nan) -> Answer:
    """Returns the answer of a model that gave none.

    Args:
        options: How many there are.
        mass: The probability that fell on any, where that is known.
    """
    return Answer(np.full(options, np.nan), mass)


def _pattern(option: str, announced: bool) -> str:
    if len(option) == 1:  # a lone letter keeps its case
        return rf"{re.escape(option)}(?!{_PHRASE_GOES_ON})"
    if announced:  # "the answer is no longer known"
        return rf"(?i:{re.escape(option)})(?!{_PHRASE_GOES_ON})"
    return rf"(?i:{re.escape(option)})(?!\w)"


def option_in(text: str, options: Sequence[str], finished: bool = True) -> int | None:
    """Returns the index of the option that a reply gives, or None. "A cat" is no answer A.

    The option starts the reply, perhaps after words such as "The answer is". In a finished reply, the last such words
    or the last box decide, wherever they stand.

    Args:
        text: The reply, without reasoning.
        options: The answers to choose among. Where several match, the longest wins.
        finished: False for a reply that was cut off, and so might still have taken back what it announces.
    """
    announcements = list(_ANNOUNCEMENT.finditer(text))
    if finished and announcements:
        announced = _option_at_start(text[announcements[-1].end() :], options, announced=True)
        if announced is not None:
            return announced
    return _option_at_start(text, options)


def _option_at_start(text: str, options: Sequence[str], announced: bool = False) -> int | None:
    longest_first = sorted(range(len(options)), key=lambda index: -len(options[index]))
    for index in longest_first:
        if re.match(_LEAD_IN + _pattern(options[index], announced), text):
            return index
    return None


def is_lead_in(text: str) -> bool:
    """Returns whether a text holds only what may come before an answer, such as "The answer is" or a tag.

    Args:
        text: The start of a reply.
    """
    without_tags = re.sub(r"</?\w*|\[THINK", "", text)
    return set(re.findall(r"[^\W_]+", without_tags.lower())) <= _LEAD_IN_WORDS


def is_put_off(top: Sequence[tuple[str, float]], answer: Answer) -> bool:
    """Returns whether the answer may come only after the first token, so that the list does not show it.

    Args:
        top: Each listed token with its log-probability.
        answer: What `from_top` makes of them.
    """
    likeliest, _ = max(top, key=lambda entry: entry[1])
    shows_too_little = answer.is_unknown or answer.mass < LEAST_FIRST_TOKEN_MASS
    return shows_too_little and is_lead_in(likeliest)


def _options_meant(token: str, options: Sequence[str]) -> list[int]:
    """Finds the option that a token is, or else those of several tokens that it begins."""
    index = _option_at_start(token, options)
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
        return unknown(len(options))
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
        return unknown(len(options), mass)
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
        return unknown(len(counts), mass)
    return Answer((counts + 0.5 / len(counts)) / (valid + 0.5), mass)


def settled(counts: np.ndarray, drawn: int) -> bool:
    """Returns whether every option's share is known closely enough to stop drawing.

    Args:
        counts: How many replies gave each option.
        drawn: The number of replies, including those that gave none.
    """
    shares = [wilson(count, drawn, "") for count in counts]
    return all(share.high - share.low <= 2 * HALF_WIDTH for share in shares)
