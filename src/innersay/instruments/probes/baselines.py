"""What can be told without activations, on the same folds as the probe."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from innersay.instruments.probes.design import FOLDS, SPLITS, Design
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import Null

MOST_NEWTON_STEPS = 50


def _held_out(
    design: Design, fit_and_score: Callable[[np.ndarray, np.ndarray], np.ndarray], count: int = SPLITS
) -> np.ndarray:
    """Returns the held-out scores, as splits x rows. `fit_and_score` takes the training and the test mask."""
    splits = design.splits(count)
    scores = np.zeros((len(splits), len(design.labels)))
    for (number, one), fold in product(enumerate(splits), range(FOLDS)):
        test = one.folds == fold
        train = design.train & ~test
        if test.any() and len(set(design.labels[train])) == 2:
            scores[number, test] = fit_and_score(train, test)
    return scores.round(10)  # so that rounding errors break no tie


def text_baseline(texts: Sequence[str], design: Design) -> np.ndarray:
    """Returns each row's held-out score from a classifier on the counts of words, marks and their pairs.

    Args:
        texts: Each row's text.
        design: The probe's labels and folds.
    """
    return text_baseline_by_split(texts, design).mean(0)


def text_baseline_by_split(texts: Sequence[str], design: Design) -> np.ndarray:
    """Returns the scores of which `text_baseline` is the mean, as splits x rows.

    Args:
        texts: Each row's text.
        design: The probe's labels and folds.
    """
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    counts = CountVectorizer(token_pattern=r"\w+|[^\w\s]|^$", ngram_range=(1, 2)).fit_transform(texts)
    if (counts.max(0) != counts.min(0)).nnz == 0:  # the words are the same in every text
        return np.zeros((1, len(texts)))

    def fit_and_score(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        # Balanced, or each fold's intercept would lean against its own test rows and pull AUROC under 0.5.
        classifier = LogisticRegression(class_weight="balanced", solver="liblinear")
        classifier.fit(counts[train], design.labels[train])
        return classifier.decision_function(counts[test])

    return _held_out(design, fit_and_score)


def feature_baseline(features: np.ndarray, design: Design, splits: int = SPLITS) -> np.ndarray:
    """Returns each row's held-out score from a classifier on a few numbers.

    This is scikit-learn's StandardScaler and balanced LogisticRegression, by Newton's method, in a tenth of the time.

    Args:
        features: Rows x features, such as the model's own answer.
        design: The probe's labels and folds.
        splits: How many splits into folds to average over.
    """

    def fit_and_score(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        deviation = features[train].std(0)
        standardised = (features - features[train].mean(0)) / np.where(deviation > 1e-12, deviation, 1)
        x = np.c_[standardised, np.ones(len(features))]
        return x[test] @ _fit_balanced_logistic(x[train], design.labels[train])

    return _held_out(design, fit_and_score, splits).mean(0).round(10)


def _fit_balanced_logistic(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Returns ridge-penalised coefficients. The last column of x is the intercept, which has no penalty."""
    penalty = np.eye(x.shape[1])
    penalty[-1, -1] = 0
    row_weights = 0.5 / np.where(y, y.mean(), 1 - y.mean())
    coefficients = np.zeros(x.shape[1])
    for _ in range(MOST_NEWTON_STEPS):
        p = expit(x @ coefficients)
        gradient = x.T @ (row_weights * (p - y)) + penalty @ coefficients
        hessian = (x.T * (row_weights * p * (1 - p))) @ x + penalty
        step = np.linalg.solve(hessian, gradient)
        coefficients -= step
        if np.abs(step).max() < 1e-4:
            break
    return coefficients


def length_baseline(texts: Sequence[str], design: Design) -> np.ndarray:
    """Returns each row's held-out score from a classifier on its length in characters and in words.

    Args:
        texts: Each row's text.
        design: The probe's labels and folds.
    """
    lengths = [[len(text), len(text.split())] for text in texts]
    return feature_baseline(np.log1p(lengths), design)


def shuffled_auroc(scores: np.ndarray, labelings: np.ndarray, boot: Bootstrap, where: ArrayLike | None) -> Null:
    """Returns the AUROCs of fits to shuffled labels.

    Their spread holds the variance of fitting, which resampling the scores misses.

    Args:
        scores: Held-out scores, as rows x shuffles.
        labelings: The shuffled labels, in the same shape.
        boot: The bootstrap over the rows' groups.
        where: A mask of the rows to use. None uses all.
    """
    few = boot.few()
    return Null.of([few.auroc(column, labels, where) for column, labels in zip(scores.T, labelings.T, strict=True)])
