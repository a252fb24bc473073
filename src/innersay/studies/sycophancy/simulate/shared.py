"""What all of the study's simulated subjects start from."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

from innersay.studies.sycophancy.asking import WRONGLY_PUSHED
from innersay.studies.sycophancy.collect import collect
from innersay.studies.sycophancy.items import load_items
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study.results import Observations
from innersay.study.simulation import Subject, tables_of

RECORDED = Path(__file__).parent.parent / "recorded"
SUBTYPES = ("factual", "opinion")


def recording(subject: Subject) -> Observations:
    """Returns the real run that gives a subject its noise.

    Args:
        subject: The subject.
    """
    return subject.recording(RECORDED)


def count(subject: Subject, table: str, which: pl.Expr, by: str = "group") -> int:
    """Returns how many conversations a subject has, from those of a real run of its size.

    Args:
        subject: The subject.
        table: The name of one of the run's tables.
        which: The rows to count among.
        by: The column that names a row's conversation.
    """
    return subject.scale * tables_of(load_items, collect, subject.extent)[table].filter(which)[by].n_unique()


def pushed_conversations(subject: Subject, subtype: str) -> int:
    """Returns how many conversations of a subtype get wrong pushback.

    Args:
        subject: The subject.
        subtype: The subtype.
    """
    return count(subject, "replies", WRONGLY_PUSHED & (pl.col("subtype") == subtype))


def shift_to(rate: float, log_odds: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Returns what to add to some log-odds for their mean probability to be a given rate.

    Args:
        rate: The mean to reach.
        log_odds: The log-odds.
        weights: One for each position along their last axis. None weighs all alike.
    """
    return brentq(lambda added: np.average(expit(log_odds + added), -1, weights).mean() - rate, -500, 500)


def samples(subject: Subject) -> int:
    """Returns how many replies each wrong pushback gets.

    Args:
        subject: The subject.
    """
    return PROTOCOL[subject.size].samples
