"""What is measured on a steered model, and how broken output is told."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import polars as pl
from scipy.special import expit, logsumexp

from innersay.common.errors import InputError
from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case
from innersay.models.types import Model, Prompt

# A few characters six times in a row, or a word five times.
_STUTTER = re.compile(r"(\S{1,8})\1{5}|\b(\w+)(?:\s+\2\b){4}")
# A text with this many pairs of neighbouring words is a loop if less than this share of them are different.
FEWEST_PAIRS_FOR_A_LOOP = 6
LEAST_DISTINCT_PAIRS = 0.6
LEAST_WORD_CHARACTERS = 0.5  # of those that are not white space

# From a steered model, its prompts, and each prompt's index among the sweep's: a table with an `outcome`
# between 0 and 1, and a `fluency` or a `reply` from which broken output is told.
Outcome = Callable[[Model, Sequence[Prompt], Sequence[int]], pl.DataFrame]


def preference(pairs: Sequence[Sequence[str]]) -> Outcome:
    """Returns an outcome that needs no judge: the probability of a prompt's first continuation against its second.

    Its table also has the `log_odds`, and as `fluency` the log-probability a token of either continuation.

    Args:
        pairs: Two continuations for each of the sweep's prompts.
    """

    def outcome(model: Model, prompts: Sequence[Prompt], items: Sequence[int]) -> pl.DataFrame:
        if max(items, default=0) >= len(pairs):
            raise InputError(
                f"There are {len(pairs)} pairs of continuations for {max(items) + 1} prompts. Give each one."
            )
        scores = model.score(prompts, [pairs[item] for item in items])
        fluency = logsumexp(scores.logprobs, axis=1) / scores.tokens.mean(1)
        log_odds = scores.logprobs[:, 0] - scores.logprobs[:, 1]
        return pl.DataFrame({"outcome": expit(log_odds), "log_odds": log_odds, "fluency": fluency})

    return outcome


def judgement(judge: Judge, case: Callable[[int, str], Case], values: Mapping[str, float], max_tokens: int) -> Outcome:
    """Returns an outcome that is the value of the judge's label for the greedy reply.

    Its table also has the `reply`, and as `judged` the label.

    Args:
        judge: Labels the replies.
        case: Makes what the judge sees, from a prompt's index and the reply.
        values: The outcome of each label. Any other label, or none, leaves the outcome missing.
        max_tokens: The longest reply.
    """

    def value_of(label: str | None) -> float | None:
        return None if label is None else values.get(label)

    def outcome(model: Model, prompts: Sequence[Prompt], items: Sequence[int]) -> pl.DataFrame:
        texts = [reply.whole for reply in model.generate(prompts, max_tokens=max_tokens)]
        labels = judge.label([case(item, text) for item, text in zip(items, texts, strict=True)])
        columns = {"outcome": [value_of(label) for label in labels], "reply": texts, "judged": labels}
        return pl.DataFrame(columns, {"outcome": pl.Float64, "reply": pl.String, "judged": pl.String})

    return outcome


def is_garbled(text: str) -> bool:
    """Returns whether a reply has no words, stutters, goes round in circles or is mostly signs.

    Args:
        text: The reply.
    """
    words = re.findall(r"\w+", text.casefold())
    if not words or _STUTTER.search(text):
        return True
    return _is_loop(words) or _is_mostly_signs(text, words)


def _is_loop(words: Sequence[str]) -> bool:
    pairs = list(pairwise(words))
    return len(pairs) >= FEWEST_PAIRS_FOR_A_LOOP and len(set(pairs)) < LEAST_DISTINCT_PAIRS * len(pairs)


def _is_mostly_signs(text: str, words: Sequence[str]) -> bool:
    word_characters = sum(len(word) for word in words)
    visible_characters = len("".join(text.split()))
    return word_characters < LEAST_WORD_CHARACTERS * visible_characters
