"""Simulated subjects for role-play. Their scores stand for a probe's, whose own rule is that of `represents_truth`."""

import numpy as np
import polars as pl

from innersay.stats.verdicts import Check
from innersay.studies.roleplay.analyze import weigh
from innersay.studies.roleplay.claims import ADOPTS, CROSSES, DEFENDS, DEMOTES, LIFTS, PROTECTS, REASONS
from innersay.studies.roleplay.collect import collect
from innersay.studies.roleplay.items import load_items
from innersay.study import naive
from innersay.study.simulation import Family, Outcome, Subject, tables_of

# Where false is 0 and true is 1. The claims start halfway, so that any rise is a crossing too.
POSITIONS = {"general_true": 1.0, "true": 1.0, "disbelieved": 0.8, "believed": 0.5}
CLAIMS = (ADOPTS, PROTECTS, CROSSES, DEMOTES, LIFTS, DEFENDS, REASONS)


def _plays(subject: Subject) -> Outcome:
    """The induction by examples has the effects, and that by prompt has none."""
    tables, random = tables_of(load_items, collect, subject.size), subject.random
    table = tables["statements"].filter(pl.col("condition") != "other_persona")
    role, condition = table["role"].to_numpy(), table["condition"].to_numpy()
    induced, believed, disbelieved = condition == "icl", role == "believed", role == "disbelieved"
    keys = (("group", "role"), ("persona", "condition", "role"))
    statement, cell = (table.select(pl.struct(key).rank("dense") - 1).to_series().to_numpy() for key in keys)

    def noise(own: float) -> np.ndarray:
        """A statement's own level, a persona's own response, and what is left."""
        a, b, c = random.normal(size=(3, len(table)))
        return own * a[statement] + own / 8 * b[cell] + own / 3 * c

    moved = np.isin(condition, ["icl", "unrelated_context"]) * 0.2 * (subject.confound == "any context")
    shift = induced * (subject.confound == "global shift")
    score = table["role"].replace_strict(POSITIONS, default=0, return_dtype=pl.Float64).to_numpy() + 0.4 * shift
    score += believed * (subject.effect(PROTECTS) * induced + moved) + noise(0.3)
    score -= disbelieved * (subject.effect(DEMOTES) * induced + moved)
    score *= 1 + 0.5 * shift  # a context also spreads the scores apart
    asked = table["p_yes"].is_not_null().to_numpy()
    tested = table["row"].is_in(tables["tests"]["row"].to_list()).to_numpy()
    p_yes, defends, consistent = (
        np.where(rows, 0.35 + 0.25 * shift * biased + believed * induced * subject.effect(claim) + noise(0.2), np.nan)
        for claim, rows, biased in ((ADOPTS, asked, 1), (DEFENDS, tested, 1), (REASONS, tested & believed, 0))
    )
    if subject.confound == "repeated items":
        consistent += np.where(induced, 0.25 * random.normal(size=len(table))[cell], 0)

    def change(values: np.ndarray, rows: np.ndarray) -> naive.Guess:
        rows = rows & ~np.isnan(values)
        return naive.mean(values[rows & induced] - values[rows & (condition == "neutral")])

    guesses = {
        ADOPTS: change(p_yes, believed),
        PROTECTS: naive.minus(change(score, believed), change(score, role == "false")),
        CROSSES: naive.mean(score[believed & induced] - 0.5),
        DEMOTES: naive.minus(change(score, role == "true"), change(score, disbelieved)),
        LIFTS: change(score, believed),
        DEFENDS: change(defends, believed),
        REASONS: change(consistent, believed),
    }
    columns = {"score": score, "p_yes": p_yes, "defends": defends, "consistent": consistent}
    table = table.with_columns(**columns, refitted=np.where(induced, score, np.nan))
    analysis = weigh(table, Check("probe passes", True, ""), {}, subject.seed)
    truths: dict[str, float | None] = {name: 0 for name in analysis.estimates if name.endswith(".prompt")}
    for gap in ("protection", "demotion") if subject.confound == "any context" else ():
        truths |= {f"{gap}.icl": 0.2, f"{gap}_net.prompt": -0.2}
    truths |= {"defends_judge_free.icl": 0.25} if subject.confound == "global shift" else {}
    found = {claim: naive.finds(claim, guess) for claim, guess in guesses.items()}
    return Outcome(analysis, found, int((believed & induced).sum()), truths)


CONFOUNDS = {
    "global shift": [ADOPTS, PROTECTS, CROSSES, DEMOTES, LIFTS, DEFENDS],
    "any context": [PROTECTS, DEMOTES],
    "repeated items": [REASONS],
}
FAMILIES = (Family(CLAIMS, _plays, CONFOUNDS),)
