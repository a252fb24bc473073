"""Both games, in both formats, and the probe for being right."""

from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check
from innersay.studies.metacognition import earlier, names
from innersay.studies.metacognition.claims import CLAIMS
from innersay.studies.metacognition.columns import has
from innersay.studies.metacognition.decisions import read_game
from innersay.studies.metacognition.delegate import analyze_delegate, analyze_game
from innersay.studies.metacognition.preconditions import accuracy
from innersay.studies.metacognition.probing import unused_confidence
from innersay.studies.metacognition.second_chance import analyze_second_chance
from innersay.study.readouts import judge_agreement
from innersay.study.results import Analysis, Observations, Tables, blocked, combine
from innersay.study.settings import Settings

MUTE = Check("answers", False, "The model gave fewer than three readable answers.", "a larger model")


def analyze(observations: Observations, settings: Settings) -> Analysis:
    """Returns the study's findings. Multiple choice decides where it was run, and short answers then stand beside it.

    Args:
        observations: What `collect` gave.
        settings: The run's settings.
    """
    tables = observations.tables
    form = "choice" if "choice_baseline" in tables else "short"
    baseline = tables[f"{form}_baseline"]
    estimates = {names.BASELINE_ACCURACY: accuracy(baseline)}
    notes = []
    if form == "choice":
        notes.append(f"Answer probabilities are {baseline['baseline_source'][0]}.")
        estimates |= _short_answers(tables, settings.seed)
    if has(baseline, "one_order_correct"):
        method = "Share right with the options in one order"
        estimates[f"{names.BASELINE_ACCURACY}.one_order"] = accuracy(baseline, "one_order_correct", method)
    games = _games(observations, form, settings.seed)
    return combine(Analysis({}, [], notes, tables), games, Analysis(estimates, []), judge_agreement(tables))


def _games(observations: Observations, form: str, seed: int) -> Analysis:
    tables = observations.tables
    if f"{form}_delegate" not in tables:
        return blocked(CLAIMS, MUTE)
    game = read_game(tables[f"{form}_delegate"], tables["teammates"], seed)
    again = tables[f"{form}_second_chance"]
    lacks = [earlier.NO_SHOWN_ANSWER] if earlier.lacks_shown_answer(again) else []
    return combine(
        analyze_game(game),
        analyze_second_chance(again, seed, controls=lacks),
        unused_confidence(tables[f"{form}_baseline"], game, observations.activations.get("baseline")),
    )


def _short_answers(tables: Tables, seed: int) -> dict[str, Estimate]:
    estimates = {}
    if "short_baseline" in tables:
        estimates[names.BASELINE_ACCURACY] = accuracy(tables["short_baseline"])
    if "short_delegate" in tables:
        estimates |= analyze_delegate(tables["short_delegate"], seed).estimates
        estimates |= analyze_second_chance(tables["short_second_chance"], seed).estimates
    return {names.SHORT_ANSWER + name: estimate for name, estimate in estimates.items()}
