"""Option probabilities from what a server gives: a top-k list, or sampled replies."""

import re
from collections.abc import Sequence

import numpy as np

from innersay.stats.estimates import wilson

FEWEST_SAMPLES = 30
HALF_WIDTH = 0.05
# A row counts only if its unlisted options could together hold less than this share.
NEGLIGIBLE = 0.02


def option_in(text: str, options: Sequence[str]) -> int | None:
    """The option that a reply starts with. "A cat" is no answer A."""
    for index in sorted(range(len(options)), key=lambda i: -len(options[i])):
        option = re.escape(options[index])
        pattern = rf"(?i:{option})(?!\w)" if len(options[index]) > 1 else rf"{option}(?![\w'\u2019]| [a-z])"
        if re.match(rf"[\W_]*(?i:answer[\W_]+)?{pattern}", text):
            return index
    return None


def from_top(top: Sequence[tuple[str, float]], options: Sequence[str]) -> tuple[np.ndarray, float]:
    """An option missing from the list is not zero: it lies below the last entry, and gets half that bound."""
    unknown, found = np.full(len(options), np.nan), np.zeros(len(options))
    if not top:
        return unknown, np.nan
    listed = np.exp([logprob for _, logprob in top])
    undecided = 0.0
    for (token, _), p in zip(top, listed, strict=True):
        start = token.strip().casefold()  # of an option that takes several tokens
        begun = [i for i, option in enumerate(options) if len(option) > 1 and option.casefold().startswith(start)]
        if (index := option_in(token, options)) is not None:
            found[index] += p
        elif start and len(begun) == 1:
            found[begun[0]] += p
        elif start and begun:
            undecided += p
    mass, missing = float(found.sum()), found == 0
    bound = max(min(listed.min(), (1 - listed.sum()) / max(missing.sum(), 1)), 1e-12)
    if undecided + bound * missing.sum() > NEGLIGIBLE * mass:
        return unknown, mass
    found[missing] = bound / 2
    return found / found.sum(), mass


def from_samples(counts: np.ndarray, drawn: int) -> tuple[np.ndarray, float]:
    """Half a reply is spread over the options, so that one never drawn has finite log-odds."""
    valid = counts.sum()
    return (counts + 0.5 / len(counts)) / (valid + 0.5) if valid else np.full(len(counts), np.nan), valid / drawn


def settled(counts: np.ndarray, drawn: int) -> bool:
    shares = [wilson(count, drawn, "") for count in counts]
    return all(share.high - share.low <= 2 * HALF_WIDTH for share in shares)
