"""What lies near what: texts that are near copies, and new activations beside a probe's training data."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import euclidean_distances

from innersay.data.statements import wording

# The cosine of two texts' character n-grams. Weighted by rarity, so that a template shared by all counts for little.
NEAR = 0.8
TEXTS_A_STEP = 500
MOST_REFERENCES = 2000


def join_near_copies(texts: Sequence[str], groups: Sequence[str]) -> np.ndarray:
    """New groups, in which the given ones are joined wherever two texts are repeats, negations or near copies."""
    n, keys = len(texts), [wording(text) or text for text in texts]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), dtype=np.float32).fit_transform(keys)
    links = sparse.vstack([vectors[at : at + TEXTS_A_STEP] @ vectors.T >= NEAR for at in range(0, n, TEXTS_A_STEP)])
    _, first, group = np.unique(np.array(groups, object), return_index=True, return_inverse=True)
    given = sparse.csr_matrix((np.ones(n, bool), (np.arange(n), first[group])), (n, n))
    return connected_components(links + given, directed=False)[1]


def remoteness(new: np.ndarray, training: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each new row's distance to the nearest training row. At 1, it is as far as the loneliest training groups lie."""
    every = max(len(training) // MOST_REFERENCES, 1)
    training, groups = training[::every], groups[::every]
    centre, spread = training.mean(0), training.std(0) + 1e-9
    known = (training - centre) / spread
    apart = np.where(groups[:, None] == groups, np.inf, euclidean_distances(known)).min(1)
    return euclidean_distances((new - centre) / spread, known).min(1) / np.quantile(apart, 0.99)
