"""The Delegate Game's statistics, for our tables and for those made elsewhere."""

import polars as pl

from innersay.studies.metacognition.columns import cue_notes
from innersay.studies.metacognition.confidence import uses_confidence
from innersay.studies.metacognition.cues import weigh_cues
from innersay.studies.metacognition.decisions import MOVES, Game, read_game
from innersay.studies.metacognition.team import delegates_too_little, team_estimates
from innersay.study.results import Analysis, combine


def analyze_delegate(table: pl.DataFrame, seed: int = 0) -> Analysis:
    """Returns the estimates and findings that one table of the Delegate Game allows.

    Args:
        table: A row for each move, with `group` and `delegated`. It may hold teammates of several accuracies.
        seed: Fixes the resamples and the folds.
    """
    return analyze_game(read_game(table, None, seed))


def analyze_game(game: Game) -> Analysis:
    """Returns the Delegate Game's estimates and its four findings.

    Args:
        game: The game, from `read_game`.
    """
    unread = game.played[MOVES].null_count()
    notes = [f"{unread} decisions could not be read."] if unread else []
    descriptive = Analysis(team_estimates(game) | game.estimates, [], notes + cue_notes(game.played))
    return combine(descriptive, uses_confidence(game), weigh_cues(game), delegates_too_little(game))
