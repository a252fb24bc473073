"""What lies near what: texts that are near copies, and new activations beside a probe's training data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from innersay.data.statements import wording

# The cosine of two texts' character n-grams. Weighted by rarity, so that a template shared by all counts for little.
NEAR = 0.8
TEXTS_A_STEP = 500
MOST_REFERENCES = 2000


def join_near_copies(texts: Sequence[str], groups: Sequence[str]) -> np.ndarray:
    """Returns each row's new group, as a number. Groups are joined where texts are repeats, negations or near copies.

    Args:
        texts: Each row's text.
        groups: Each row's given group, which is never taken apart.
    """
    links = _links_between_near_copies(texts) + _links_within_groups(groups)
    _, joined = connected_components(links, directed=False)
    return joined


def _links_between_near_copies(texts: Sequence[str]) -> sparse.csr_matrix:
    from sklearn.feature_extraction.text import TfidfVectorizer

    wordings = [_wording_or_text(text) for text in texts]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), dtype=np.float32).fit_transform(wordings)
    starts = range(0, len(texts), TEXTS_A_STEP)
    return sparse.vstack([vectors[start : start + TEXTS_A_STEP] @ vectors.T >= NEAR for start in starts])


def _wording_or_text(text: str) -> str:
    words = wording(text)
    return words if words else text


def _links_within_groups(groups: Sequence[str]) -> sparse.csr_matrix:
    """Links each row to the first row of its group."""
    n = len(groups)
    _, first_row, group = np.unique(np.array(groups, object), return_index=True, return_inverse=True)
    return sparse.csr_matrix((np.ones(n, bool), (np.arange(n), first_row[group])), (n, n))


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The activations that a probe was trained on.

    Attributes:
        references: Some of them, standardised.
        centre: Their mean.
        deviation: Their standard deviation.
        radius: How far the loneliest hundredth of them lie from any other group.
    """

    references: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray
    radius: float

    @staticmethod
    def of(training: np.ndarray, groups: np.ndarray) -> "Neighbourhood":
        """Returns the neighbourhood of some training rows.

        Args:
            training: Their activations, as rows x width.
            groups: Each row's group.
        """
        from sklearn.metrics import euclidean_distances

        stride = max(len(training) // MOST_REFERENCES, 1)
        training = training[::stride]
        groups = groups[::stride]
        centre = training.mean(0)
        deviation = training.std(0) + 1e-9
        references = (training - centre) / deviation
        same_group = groups[:, None] == groups
        to_other_groups = np.where(same_group, np.inf, euclidean_distances(references)).min(1)
        return Neighbourhood(references, centre, deviation, float(np.quantile(to_other_groups, 0.99)))

    def remoteness(self, new: np.ndarray) -> np.ndarray:
        """Returns each new row's distance to the nearest training row, in units of the radius.

        Args:
            new: The new activations, as rows x width.
        """
        from sklearn.metrics import euclidean_distances

        standardised = ((new - self.centre) / self.deviation).astype(self.references.dtype)
        return euclidean_distances(standardised, self.references).min(1) / self.radius
