"""The default judge: a logistic head, fitted to a rubric's examples, on an entailment model's hidden states."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.instruments.judges.judge import EMBEDDED
from innersay.instruments.judges.rubric import Case, Rubric
from innersay.models.entailment import LOGITS, NEUTRAL, Entailment

FEWEST_EXAMPLES = 3
WINDOW_WORDS = 120


class EmbeddedJudge:
    name = EMBEDDED

    def __init__(self, rubric: Rubric) -> None:
        counts = Counter(label for _, label in rubric.examples)
        if thin := [label for label in rubric.labels if counts[label] < FEWEST_EXAMPLES]:
            raise InputError(
                f"The embedded judge learns from examples, and the label {thin[0]!r} has {counts[thin[0]]}. "
                f"Give each label at least {FEWEST_EXAMPLES}, better 50, or name a model with --judge."
            )
        self.rubric, self.model = rubric, Entailment()

    def _pairs(self, case: Case) -> list[tuple[str, str]]:
        """A long reply is read in windows, so that none of it is cut off."""
        hypothesis = re.sub(r"\{(context|reference)\}", lambda name: getattr(case, name[1]), self.rubric.hypothesis)
        hypothesis, words = hypothesis.strip() or next(iter(self.rubric.labels.values())), case.reply.split()
        # A hypothesis that quotes the context needs it in the premise too. Otherwise it would only distract.
        lead = [case.context] if "{context}" in self.rubric.hypothesis else []
        starts = range(0, max(len(words), 1), WINDOW_WORDS)
        return [(" ".join(lead + words[start : start + WINDOW_WORDS]), hypothesis) for start in starts]

    def _features(self, cases: Sequence[Case]) -> np.ndarray:
        """Of each reply's window that bears most on the hypothesis."""
        pairs = [self._pairs(case) for case in cases]
        features = self.model.features([pair for windows in pairs for pair in windows])
        parts = np.split(features, np.cumsum([len(windows) for windows in pairs])[:-1])
        return np.stack([part[softmax(part[:, :LOGITS], 1)[:, NEUTRAL].argmin()] for part in parts])

    @cached_property
    def _head(self) -> Pipeline:
        cases, labels = zip(*self.rubric.examples, strict=True)
        with progress.stage("The embedded judge reads its examples (once)"):
            x = self._features(cases)
        # Weighted by block, or thousands of hidden units would drown the three logits. The weights and C were
        # chosen by cross-validation on the bundled rubrics' examples.
        blocks = ColumnTransformer(
            [("logits", StandardScaler(), slice(0, LOGITS)), ("hidden", StandardScaler(), slice(LOGITS, None))],
            transformer_weights={"logits": 0.5 / np.sqrt(LOGITS), "hidden": 1 / np.sqrt(x.shape[1] - LOGITS)},
        )
        return make_pipeline(blocks, LogisticRegression(C=10, class_weight="balanced", max_iter=1000)).fit(x, labels)

    def label(self, cases: Sequence[Case]) -> list[str | None]:
        return self._head.predict(self._features(cases)).tolist() if cases else []
