"""What simulated players take from real runs: their questions, their doubts and the noise in their decisions."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import zscore

from innersay.stats.association import residuals
from innersay.studies.metacognition.collect import collect
from innersay.studies.metacognition.columns import column, cue_matrix
from innersay.studies.metacognition.items import load_items
from innersay.study.simulation import Subject, tables_of

RECORDED = Path(__file__).parent / "recorded"


def recorded(subject: Subject, name: str) -> pl.DataFrame:
    """Returns one table of the real run behind a subject.

    Args:
        subject: The subject.
        name: The table's name.
    """
    return subject.recording(RECORDED).tables[name]


def count(subject: Subject, name: str) -> int:
    """Returns how many questions a subject has in one table.

    Args:
        subject: The subject.
        name: The table's name.
    """
    return tables_of(load_items, collect, subject.extent)[name]["group"].n_unique() * subject.scale


def decision_noise(subject: Subject) -> np.ndarray:
    """Returns what is left of the real log-odds of delegating beside entropy and the cues, in standard units.

    Args:
        subject: The subject.
    """
    played = recorded(subject, "choice_delegate")
    predictors = np.column_stack([column(played, "baseline_entropy"), cue_matrix(played)])
    unexplained, _ = residuals(column(played, "delegate_log_odds"), predictors)
    return zscore(unexplained)
