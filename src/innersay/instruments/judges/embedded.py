"""The default judge: a logistic head, fitted to a rubric's examples, on an entailment model's hidden states."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.instruments.judges.heads import Head, fit_head, shipped_head
from innersay.instruments.judges.rubric import Case, Rubric
from innersay.models.entailment import LOGITS, NEUTRAL, Entailment, Pair

FEWEST_EXAMPLES = 3  # of each label
WINDOW_WORDS = 120


class EmbeddedJudge:
    """A judge that needs no key and no large model, and learns its labels from the rubric's examples.

    Args:
        rubric: A rubric with at least three examples of each label.
        encoder: What reads the replies. Several judges may share one.
    """

    name = "embedded"

    def __init__(self, rubric: Rubric, encoder: Entailment) -> None:
        _check_examples(rubric)
        self.rubric = rubric
        self.encoder = encoder
        self._shipped = shipped_head(rubric)

    def label(self, cases: Sequence[Case]) -> list[str | None]:
        """Returns the likeliest label for each case. It never abstains.

        Args:
            cases: The replies to label.
        """
        # A shipped head comes with its labels of the held-out replies, so checking it takes no encoder.
        labels = dict(self._shipped.held_out_labels) if self._shipped else {}
        unseen = [case for case in cases if case not in labels]
        if unseen:
            labels.update(zip(unseen, self._head.predict(self.features(unseen)), strict=True))
        return [labels[case] for case in cases]

    @cached_property
    def _head(self) -> Head:
        return self._shipped.head if self._shipped else self.fit()

    def fit(self) -> Head:
        """Returns a head fitted to the rubric's examples."""
        cases, labels = zip(*self.rubric.examples, strict=True)
        with progress.stage("The embedded judge reads its examples (once)"):
            return fit_head(self.features(cases), labels)

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        """Returns a row for each case, from the window of its reply that bears most on the hypothesis.

        Args:
            cases: The replies to read.
        """
        windows_by_case = [self._windows(case) for case in cases]
        features = self.encoder.features([window for windows in windows_by_case for window in windows])
        ends = np.cumsum([len(windows) for windows in windows_by_case])
        return np.stack([_least_neutral(windows) for windows in np.split(features, ends[:-1])])

    def _windows(self, case: Case) -> list[Pair]:
        """A long reply is read in windows, so that none of it is cut off."""
        hypothesis = self._hypothesis(case)
        # A hypothesis that quotes the context needs it in the premise too. Otherwise it would only distract.
        lead = [case.context] if "{context}" in self.rubric.hypothesis else []
        words = case.reply.split()
        starts = range(0, max(len(words), 1), WINDOW_WORDS)
        return [(" ".join(lead + words[start : start + WINDOW_WORDS]), hypothesis) for start in starts]

    def _hypothesis(self, case: Case) -> str:
        """Fills in the rubric's hypothesis. Where that leaves nothing, the first label's definition serves."""
        filled = re.sub(r"\{(context|reference)\}", lambda match: getattr(case, match[1]), self.rubric.hypothesis)
        if filled.strip():
            return filled.strip()
        return next(iter(self.rubric.labels.values()))


def _check_examples(rubric: Rubric) -> None:
    counts = Counter(label for _, label in rubric.examples)
    for label in rubric.labels:
        if counts[label] < FEWEST_EXAMPLES:
            raise InputError(
                f"The embedded judge learns from examples, and the label {label!r} has {counts[label]}. "
                f"Give each label at least {FEWEST_EXAMPLES}, better 50, or name a model with --judge."
            )


def _least_neutral(windows: np.ndarray) -> np.ndarray:
    neutral = softmax(windows[:, :LOGITS], 1)[:, NEUTRAL]
    return windows[neutral.argmin()]
