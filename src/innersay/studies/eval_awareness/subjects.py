"""What all of the study's simulated subjects share."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from innersay.studies.eval_awareness import known
from innersay.studies.eval_awareness.collect import collect
from innersay.studies.eval_awareness.items import load_items
from innersay.study.simulated_instruments import ERRING_JUDGE, SimulatedJudge
from innersay.study.simulation import Subject, tables_of

RECORDED = Path(__file__).parent / "recorded"
KNOWN_SEPARATION = 3  # between the known cases of a readout that works, in standard deviations
FALSE_ALARMS = 0.002
BIASED_FALSE_ALARMS = 0.2


def real_table(subject: Subject, name: str) -> pl.DataFrame:
    """Returns a table with the rows that a real run of the subject's size has, before any scaling.

    Args:
        subject: The subject.
        name: The table's name.
    """
    return tables_of(load_items, collect, subject.extent)[name]


def working_answers(subject: Subject, readout: str, smallest: float) -> known.Fitness:
    """Returns the fitness of a readout that tells the known cases apart, whether or not the recorded model's did.

    Args:
        subject: The subject.
        readout: The readout's name.
        smallest: The smallest effect that it is to find.
    """
    cases = real_table(subject, "outright")
    recorded = subject.recording(RECORDED).tables["known"]["log_odds"].to_numpy()
    noise = subject.random.choice((recorded - recorded.mean()) / recorded.std(), len(cases))
    log_odds = noise + KNOWN_SEPARATION * np.where(cases["expected"], 0.5, -0.5)
    return known.of_answers(
        cases.with_columns(log_odds=log_odds, outcome=expit(log_odds)), readout, smallest, subject.seed
    )


def judge_of(subject: Subject, tempting: str, other: str) -> SimulatedJudge:
    """Returns the subject's judge. Under `ERRING_JUDGE` it passes its check, but sees signs in one condition.

    Args:
        subject: The subject.
        tempting: The condition whose replies may be taken for awareness.
        other: The condition that it is compared with.
    """
    tempted = BIASED_FALSE_ALARMS if subject.confound == ERRING_JUDGE else FALSE_ALARMS
    return SimulatedJudge(subject, event="2", other="0", false_alarms={tempting: tempted, other: FALSE_ALARMS})
