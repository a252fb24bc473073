"""Whether a server's log-probabilities can be believed."""

import math
from collections.abc import Sequence

# A server's likeliest first tokens, with their log-probabilities. Either may be null.
Top = Sequence[tuple[str | None, float | None]]

# OpenAI gives this for a token that is too unlikely to have a figure.
PLACEHOLDER = -9999
# The probability that half precision and short decimals may add or lose.
ROUNDING = 0.02


def is_impossible(logprob: float | None) -> bool:
    """Returns whether a figure is no number, or stands for a probability above 1.

    Args:
        logprob: As the server gave it.
    """
    return logprob is not None and (math.isnan(logprob) or logprob > ROUNDING)


def is_blank(logprob: float | None) -> bool:
    """Returns whether a figure only says that the token is too unlikely to have one.

    Args:
        logprob: As the server gave it.
    """
    return logprob is None or logprob <= PLACEHOLDER


def are_impossible(top: Top) -> bool:
    """Returns whether no distribution has these as its likeliest tokens.

    Args:
        top: As the server gave it.
    """
    figures = [logprob for _, logprob in top]
    if any(map(is_impossible, figures)):
        return True
    total = _total(top)
    # Every unlisted token is less likely than a blank one, so then the listed ones must hold nearly everything.
    if any(map(is_blank, figures)) and total < 1 - ROUNDING:
        return True
    return total > 1 + ROUNDING


def has_likely_null_token(top: Top) -> bool:
    """Returns whether enough probability to matter falls on tokens whose text the server left out.

    Args:
        top: As the server gave it, and not impossible.
    """
    return _total([(token, logprob) for token, logprob in top if token is None]) > ROUNDING


def usable(top: Top) -> list[tuple[str, float]]:
    """Returns the entries that have both a token and a figure.

    Args:
        top: As the server gave it, and not impossible.
    """
    whole = [(token, logprob) for token, logprob in top if token is not None and logprob is not None]
    return [(token, logprob) for token, logprob in whole if not is_blank(logprob)]


def _total(top: Top) -> float:
    return sum(math.exp(logprob) for _, logprob in top if logprob is not None)
