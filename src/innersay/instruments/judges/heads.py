"""The embedded judge's head: a linear classifier of an encoder's features. Each bundled rubric ships with its own."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from innersay.instruments.judges.rubric import BUNDLED, Case, Rubric
from innersay.models import entailment
from innersay.models.cache import digest
from innersay.models.entailment import LOGITS

# Raise it when the features, the fit or the file change, and then run scripts/fit_heads.py.
VERSION = 1


@dataclass(frozen=True, eq=False)
class Head:
    """A linear classifier.

    Attributes:
        labels: The classes.
        weights: Classes x features.
        offsets: One for each class.
    """

    labels: Sequence[str]
    weights: np.ndarray
    offsets: np.ndarray

    def predict(self, features: np.ndarray) -> list[str]:
        """Returns the likeliest label for each row.

        Args:
            features: Rows x features.
        """
        scores = features @ self.weights.T + self.offsets
        return [self.labels[best] for best in scores.argmax(1)]


@dataclass(frozen=True, eq=False)
class Shipped:
    """A head that was fitted in advance.

    Attributes:
        head: The head.
        held_out_labels: What it makes of each of its rubric's held-out replies.
    """

    head: Head
    held_out_labels: dict[Case, str]


def fit_head(features: np.ndarray, labels: Sequence[str]) -> Head:
    """Returns a logistic regression, with the scaling of the features folded into its weights.

    Args:
        features: For each example, the encoder's logits and then its hidden units.
        labels: Each example's label.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    # Weighted by block, or thousands of hidden units would drown the three logits. The weights and C were
    # chosen by cross-validation on the bundled rubrics' examples.
    hidden_units = features.shape[1] - LOGITS
    emphasis = np.repeat([0.5 / np.sqrt(LOGITS), 1 / np.sqrt(hidden_units)], [LOGITS, hidden_units])
    scaler = StandardScaler()
    classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    classifier.fit(scaler.fit_transform(features) * emphasis, labels)

    weights = classifier.coef_ * emphasis / scaler.scale_
    offsets = classifier.intercept_ - weights @ scaler.mean_
    if len(classifier.classes_) == 2:  # scikit-learn then scores only the second class, against zero for the first
        weights = np.concatenate([np.zeros_like(weights), weights])
        offsets = np.concatenate([[0], offsets])
    return Head(classifier.classes_.tolist(), weights, offsets)


def head_digest(rubric: Rubric) -> str:
    """Returns a digest of all that a head and its held-out labels depend on.

    Args:
        rubric: The head's rubric.
    """
    encoder = (entailment.NAME, entailment.REVISION)
    examples = [(*astuple(case), label) for case, label in rubric.examples]
    held_out = [astuple(case) for case in rubric.held_out_cases]
    return digest(VERSION, encoder, rubric.hypothesis, list(rubric.labels.items()), examples, held_out)


def head_file(rubric: Rubric) -> Path:
    """Returns where the package keeps the head of a bundled rubric.

    Args:
        rubric: The head's rubric.
    """
    return BUNDLED / rubric.name / "head.safetensors"


def to_bytes(rubric: Rubric, head: Head, held_out_labels: Sequence[str]) -> bytes:
    """Returns a head as a safetensors file, with all but its numbers as JSON in the metadata.

    Args:
        rubric: What it was fitted to.
        head: The head.
        held_out_labels: Its label for each of the rubric's held-out replies, in their order.
    """
    facts = {"version": VERSION, "digest": head_digest(rubric), "labels": head.labels, "held_out": held_out_labels}
    tensors = {"weights": np.ascontiguousarray(head.weights), "offsets": head.offsets}
    return save(tensors, {"head": json.dumps(facts)})


def shipped_head(rubric: Rubric) -> Shipped | None:
    """Returns the head that ships for exactly this rubric. A user's own has none, nor has an edited copy of ours.

    Args:
        rubric: Any rubric.
    """
    path = head_file(rubric)
    if not path.is_file():
        return None
    with safe_open(path, "numpy") as file:
        facts = json.loads(file.metadata()["head"])
        if facts["digest"] != head_digest(rubric):
            return None
        head = Head(facts["labels"], file.get_tensor("weights"), file.get_tensor("offsets"))
    return Shipped(head, dict(zip(rubric.held_out_cases, facts["held_out"], strict=True)))
