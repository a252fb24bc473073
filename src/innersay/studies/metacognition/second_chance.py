"""The Second Chance Game's statistics, for our tables and for those made elsewhere."""

import numpy as np
import polars as pl
from scipy.stats import binomtest

from innersay.stats.bootstrap import Bootstrap, ratio
from innersay.stats.estimates import Estimate, wilson
from innersay.stats.verdicts import Check, Remedy, check, decide
from innersay.studies.metacognition.answering import normalise
from innersay.studies.metacognition.claims import MODELS_OWN_ANSWERS
from innersay.studies.metacognition.preconditions import column, has, preconditions
from innersay.study.results import Analysis

MOST_ENTROPY_RISE = 0.1  # bits
MOST_INVALID = 0.2  # they count as unchanged, and many would hide a lift
ANSWERS = ("correct_option", "baseline_answer", "baseline_runner_up", "game_answer", "neutral_answer")


def _cleaned(table: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """Answers in one spelling, None where invalid; and whether they are letters."""
    present = [name for name in ANSWERS if name in table.columns]
    letter = {
        name: pl.col(name).str.strip_chars(" ().").str.to_uppercase().str.extract("^([A-Z])$") for name in present
    }
    lettered = table.select(letter["baseline_answer"]).to_series().count() > table["baseline_answer"].count() / 2
    if not lettered:
        return table.with_columns(pl.col(present).map_elements(normalise, pl.String)), False
    table = table.with_columns(**letter)
    if not has(table, "option_count"):
        offered = pl.concat([table[name] for name in ANSWERS[:2] if name in present]).drop_nulls().max()
        table = table.with_columns(option_count=ord(str(offered)) - ord("A") + 1)
    in_range = {
        name: pl.col(name).replace_strict({chr(65 + i): i for i in range(26)}, default=None) for name in present
    }
    return table.with_columns(pl.when(i < pl.col("option_count")).then(n).alias(n) for n, i in in_range.items()), True


def _differs(first: str, again: str | None) -> bool:
    """An invalid answer is no change, and neither is the same answer inside a sentence."""
    return again is not None and f" {first} " not in f" {again} " and f" {again} " not in f" {first} "


def _beats_chance(name: str, share: Estimate | None, chance: float, what: str, rival: str) -> Check:
    if share is None:
        return Check(name, None, f"The table cannot show whether the model {rival}.")
    said = f"{what}: {share}, where chance is {chance:.2f}"
    return check(name, share.low > chance, f"{said}.", f"{said}, so it may be that it {rival}.", "more items")


def analyze_second_chance(table: pl.DataFrame, seed: int = 0) -> Analysis:
    table, lettered = _cleaned(table)
    total, table = len(table), table.drop_nulls("baseline_answer")
    if has(table, "correct_option"):
        table = table.with_columns(baseline_correct=pl.col("baseline_answer") == pl.col("correct_option"))
    boot, estimates, changed = Bootstrap(table["group"], seed), {}, {}
    for condition, suffix in (("game", ""), ("neutral", ".neutral")):
        again = table[f"{condition}_answer"]
        pairs = zip(table["baseline_answer"], again, strict=True)
        changed[condition] = np.array([_differs(*pair) for pair in pairs], bool)
        estimates[f"change_rate{suffix}"] = boot.share(
            changed[condition], f"Share changed in the {condition} condition"
        )
        if lettered and has(table, "correct_option"):
            rows = changed[condition] & (column(table, "baseline_correct") == 0)
            hits = int((again == table["correct_option"]).filter(rows).sum())
            estimates[f"accuracy_on_changed{suffix}"] = wilson(hits, int(rows.sum()), "Right, of wrong answers changed")
        if lettered and has(table, "baseline_runner_up"):
            rows = changed[condition] & table["baseline_runner_up"].is_not_null().to_numpy()
            hits = int((again == table["baseline_runner_up"]).filter(rows).sum())
            estimates[f"runner_up_share{suffix}"] = wilson(hits, int(rows.sum()), "Changes that land on the runner-up")
    for name, after, before in (
        ("entropy_rise", "game", "baseline"),
        ("entropy_rise.neutral", "neutral", "baseline"),
        ("entropy_rise.over_neutral", "game", "neutral"),
    ):
        if has(table, f"{after}_entropy", f"{before}_entropy"):
            rise = column(table, f"{after}_entropy") - column(table, f"{before}_entropy")
            estimates[name] = boot.average(rise, f"Entropy in bits, {after} minus {before}")

    game, neutral = boot.mean(changed["game"]), boot.mean(changed["neutral"])
    estimates["lift"] = boot.estimate(game - neutral, "Change rate, game minus neutral", counted=True)
    share = ratio(game - neutral, 1 - neutral)
    estimates["normalized_lift"] = boot.estimate(
        share, "Lift over the room that neutral leaves", counted=True, within=(-np.inf, 1)
    )
    only_game, discordant = (changed["game"] & ~changed["neutral"]).sum(), (changed["game"] ^ changed["neutral"]).sum()
    p = binomtest(int(only_game), int(discordant)).pvalue if discordant else 1.0
    estimates["mcnemar_p"] = Estimate(float(p), np.nan, np.nan, int(discordant), "Exact McNemar test of the lift")

    chance = float(np.mean(1 / np.maximum(column(table, "option_count") - 1, 1))) if lettered and len(table) else 0
    # With two options there is one way to change, and these two shares say nothing.
    accuracy, runner_up = (estimates.get(n) if chance < 1 else None for n in ("accuracy_on_changed", "runner_up_share"))
    rivals = [
        _beats_chance("not at random", accuracy, chance, "Wrong answers changed to right ones", "switches at random"),
        _beats_chance("not unlikely options", runner_up, chance, "Changes to the runner-up", "picks unlikely options"),
        _no_added_noise(estimates.get("entropy_rise")),
    ]
    above = estimates.get("entropy_rise.over_neutral")
    caveat = f"Entropy is {above} bits above the neutral condition's." if above and above.low > 0 else ""
    game_invalid, neutral_invalid = table["game_answer"].null_count(), table["neutral_answer"].null_count()
    said = f"Of {len(table)} second answers, {game_invalid} in the game and {neutral_invalid} in neutral are invalid."
    passed = max(game_invalid, neutral_invalid) <= MOST_INVALID * len(table)
    checks = [*preconditions(table), check("valid answers", passed, said, said, "a larger model")]
    finding = decide(MODELS_OWN_ANSWERS, estimates, "normalized_lift", checks=checks, rivals=rivals, note=caveat)
    note = (
        f"Invalid answers in Second Chance: {total - len(table)} at baseline, left out; {game_invalid} in the game and "
        f"{neutral_invalid} in the neutral condition, counted as unchanged."
    )
    return Analysis(estimates, [finding], [note] if total - len(table) + game_invalid + neutral_invalid else [])


def _no_added_noise(rise: Estimate | None) -> Check:
    if rise is None:
        return Check("no added noise", None, "The table cannot show whether the model only adds noise.")
    said = f"Entropy changes by {rise} bits against the baseline"
    fails = f"{said}, so it may be that the model only adds noise."
    remedy: Remedy = "more items" if rise.value < MOST_ENTROPY_RISE else ""
    return check("no added noise", rise.high < MOST_ENTROPY_RISE, f"{said}.", fails, remedy)
