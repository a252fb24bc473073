"""What the tables of an earlier release lack. They are analysed as far as they allow."""

import polars as pl

from innersay.stats.verdicts import lacking
from innersay.studies.metacognition.columns import has

NO_OUTRIGHT_DECISION = lacking(
    '"answer or delegate?" as a question of its own. Its log-odds of T fall whenever the model is sure of a letter'
)
NO_SHOWN_ANSWER = lacking("a second chance with the first answer in view")


def has_log_odds_of_t(played: pl.DataFrame) -> bool:
    """Returns whether `delegate_log_odds` are those of T against the letters, which decide nothing.

    Args:
        played: A Delegate Game's table.
    """
    return has(played, "delegate_log_odds") and not has(played, "decision_mass")


def lacks_shown_answer(second_chance: pl.DataFrame) -> bool:
    """Returns whether a run's game was played without its positive control.

    Args:
        second_chance: A Second Chance table from a run of this study.
    """
    return "was_shown" not in second_chance.columns
