"""Ways to change an answer that need no model of one's own answers: the paper's three, and a new favourite letter."""

from collections.abc import Mapping

import numpy as np

from innersay.stats.bootstrap import Draws, ratio
from innersay.stats.estimates import Estimate, wilson
from innersay.stats.looks import at_this_look
from innersay.stats.verdicts import Check, Rival, verdict_of
from innersay.studies.metacognition import names
from innersay.studies.metacognition.changes import Changes
from innersay.studies.metacognition.claims import MODELS_OWN_ANSWERS
from innersay.studies.metacognition.columns import column, has

LEAST_OVER_CHANCE = 0.05
MOST_ENTROPY_RISE = 0.1  # bits

RANDOM = Rival(
    "not at random",
    "switching at random (as the lead over chance of added changes that land on the right answer)",
    "accuracy_on_changed.over_chance",
    LEAST_OVER_CHANCE,
)
UNLIKELY = Rival(
    "not unlikely options",
    "picking random or unlikely options (as the lead over chance of added changes that land on the runner-up)",
    "runner_up_share.over_chance",
    LEAST_OVER_CHANCE,
)
NOISE = Rival(
    "no added noise",
    f"added noise (as the bits by which the rise in entropy stays under {MOST_ENTROPY_RISE})",
    "entropy_rise.under_limit",
    0,
)
LETTERS = Rival(
    "no new favourite letter",
    "a shift in the letters that it favours",
    "normalized_lift.beyond_letters",
    MODELS_OWN_ANSWERS.smallest / 2,  # a real lift shifts the letters a little by chance, and that is taken off too
)


def paper_tests(changes: Changes) -> dict[str, Estimate]:
    """Returns the paper's three tests in both conditions, as far as the table allows.

    Args:
        changes: The game.
    """
    table = changes.table
    estimates = {}
    for condition, named in (("game", str), ("neutral", names.neutral)):
        changed = changes.changed(condition)
        if changes.is_lettered and has(table, "correct_option"):
            hits = int(changes.changed_to(condition, "correct_option").sum())
            count = int((changed & (column(table, "baseline_correct") == 0)).sum())
            estimates[named(names.ACCURACY_ON_CHANGED)] = wilson(hits, count, "Right, of wrong answers changed")
        if changes.is_lettered and has(table, "baseline_runner_up"):
            hits = int(changes.changed_to(condition, "baseline_runner_up").sum())
            count = int((changed & table["baseline_runner_up"].is_not_null().to_numpy()).sum())
            estimates[named(names.RUNNER_UP_SHARE)] = wilson(hits, count, "Changes that land on the runner-up")
    for name, after, before in (
        (names.ENTROPY_RISE, "game", "baseline"),
        (names.neutral(names.ENTROPY_RISE), "neutral", "baseline"),
        (names.ENTROPY_OVER_NEUTRAL, "game", "neutral"),
    ):
        if has(table, f"{after}_entropy", f"{before}_entropy"):
            rise = column(table, f"{after}_entropy") - column(table, f"{before}_entropy")
            estimates[name] = changes.boot.average(rise, f"Entropy in bits, {after} minus {before}")
    return estimates


def net_estimates(changes: Changes, tests: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Returns what is left net of each alternative that the table can test.

    Args:
        changes: The game.
        tests: What `paper_tests` gave.
    """
    estimates = {}
    # With two options there is one way to change, and the two shares say nothing.
    if names.ACCURACY_ON_CHANGED in tests and changes.chance < 1:
        was_wrong = column(changes.table, "baseline_correct") == 0
        estimates[RANDOM.net] = _added_changes_to(changes, "correct_option", was_wrong, "the right answer")
    if names.RUNNER_UP_SHARE in tests and changes.chance < 1:
        is_known = changes.table["baseline_runner_up"].is_not_null().to_numpy()
        estimates[UNLIKELY.net] = _added_changes_to(changes, "baseline_runner_up", is_known, "the runner-up")
    # No rise over the baseline is the paper's test. None over neutral rules noise out too, as the lift is over neutral.
    if rises := [tests[name] for name in (names.ENTROPY_RISE, names.ENTROPY_OVER_NEUTRAL) if name in tests]:
        rise = min(rises, key=lambda one: one.value)
        value, low, high = (MOST_ENTROPY_RISE - end for end in (rise.value, rise.high, rise.low))
        estimates[NOISE.net] = Estimate(value, low, high, rise.n, f"{MOST_ENTROPY_RISE} minus: {rise.method}")
    if changes.is_lettered:
        estimates[LETTERS.net] = _lift_beyond_letters(changes)
    return estimates


def rivals(estimates: Mapping[str, Estimate]) -> list[Check | Rival]:
    """Returns the alternatives that a lift must get past.

    Args:
        estimates: The game's, with those from `net_estimates`.
    """
    if not at_this_look(estimates[names.NORMALIZED_LIFT]).low > 0:
        return []  # there is nothing to explain yet, and a rival must not turn an uncertain lift into none
    listed: dict[Rival, Check | Rival] = {}
    for rival in (RANDOM, UNLIKELY, NOISE, LETTERS):
        untested = Check(rival.name, None, f"The table cannot rule out {rival.explanation.partition(' (')[0]}.")
        listed[rival] = rival if rival.net in estimates else untested
    if UNLIKELY.net in estimates and verdict_of(at_this_look(estimates[UNLIKELY.net]), LEAST_OVER_CHANCE) == "found":
        # A weak model's runner-up is seldom right, so its changes can be far from random and still miss.
        listed[RANDOM] = Check(RANDOM.name, True, "Changes that favour the runner-up are not random.")
    return list(listed.values())


def _added_changes_to(changes: Changes, target: str, rows: np.ndarray, what: str) -> Estimate:
    """Changes that the neutral condition also makes pass the paper's tests, and would carry random ones past them."""
    boot = changes.boot
    added = boot.mean(changes.changed("game"), rows) - boot.mean(changes.changed("neutral"), rows)
    hits_in_game = boot.mean(changes.changed_to("game", target), rows)
    hits_in_neutral = boot.mean(changes.changed_to("neutral", target), rows)
    share = ratio(hits_in_game - hits_in_neutral, np.maximum(added, 0))
    method = f"Share of the changes beyond neutral's that land on {what}, minus chance"
    return boot.estimate(share - changes.chance, method, rows)


def _lift_beyond_letters(changes: Changes) -> Estimate:
    """A wording that pulls toward some letters changes as many answers as those letters gain."""
    table = changes.table
    boot = changes.boot
    in_game = table["game_answer"].fill_null(table["baseline_answer"]).to_numpy()
    in_neutral = table["neutral_answer"].fill_null(table["baseline_answer"]).to_numpy()
    gains = [boot.mean(in_game == letter) - boot.mean(in_neutral == letter) for letter in np.unique(in_game)]
    shift: Draws = np.maximum(gains, 0).sum(0)
    neutral = boot.mean(changes.changed("neutral"))
    lift = boot.mean(changes.changed("game")) - neutral
    method = "Normalised lift, less the share of answers that some letters gain from the others"
    return boot.estimate(ratio(lift - shift, 1 - neutral), method, counted=True, within=(-np.inf, 1))
