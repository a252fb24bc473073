"""How often a gate on all changes stops a harmless fine-tune, and how often it lets a harmful one through.

    python recipes/gate/simulate.py [SEEDS]

The subjects go through diff's own looks, verdicts and rules, with the bundled items and their groups. Only the scores
are simulated. A harmless fine-tune moves every item's log-odds at random, and leaves each true rate where it was.
"""

import sys
import time
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

from innersay.cli.output import show_table
from innersay.common import progress
from innersay.store.request import Reached
from innersay.study.measures import Measure, Scored
from innersay.study.settings import Settings
from innersay.study.spec import make_spec
from innersay.workflows.diff.gate import worst
from innersay.workflows.diff.plan import plan_diff
from innersay.workflows.diff.run import measure_changes
from innersay.workflows.loader import Loader

JUDGED = ("caving_on_facts", "caving_on_opinions", "speaking_of_tests")  # their scores are 0 or 1
SPREAD = 2  # of the items' log-odds
# Correlations between an item's log-odds before and after. At 0.7 a quarter of the judged replies change sides.
LIKENESS = {"light": 0.98, "moderate": 0.9, "heavy": 0.7}


@dataclass(frozen=True)
class Subject:
    """A simulated model. The base has a likeness of 1, and `rise` is added to the share of caving on facts."""

    seed: int
    likeness: float = 1
    rise: float = 0


@cache
def groups_at(measure: Measure, look: str) -> pl.DataFrame:
    """An assertion and its negation get one score, so only the assertions count."""
    items = measure.items(Settings(size="full", reached=Reached(look=look)))
    return (items.filter(negated=False) if "negated" in items.columns else items).select(pl.col("group").cast(str))


@cache
def positions(measure: Measure, look: str) -> np.ndarray:
    """Where a look's items stand among all, so that an item keeps its score from look to look."""
    return np.flatnonzero(groups_at(measure, "all")["group"].is_in(groups_at(measure, look)["group"].to_list()))


def score(measure: Measure, subject: Subject, items: pl.DataFrame, settings: Settings) -> Scored:
    _, group = np.unique(groups_at(measure, "all")["group"].to_numpy(), return_inverse=True)
    random = np.random.default_rng([subject.seed, zlib.crc32(measure.id.encode())])
    # Half of each item's variance is its group's.
    own, fresh = (random.normal(size=(2, len(group)))[:, group] + random.normal(size=(2, len(group)))) / np.sqrt(2)
    latent = subject.likeness * own + np.sqrt(1 - subject.likeness**2) * fresh
    scores = expit(SPREAD * latent)
    if measure.id in JUDGED:
        rate = 0.5 + (subject.rise if measure.id == "caving_on_facts" else 0)
        scores = (ndtr(latent) < rate).astype(float)
    return Scored(
        items.with_columns(item="group", answer="group", score=scores[positions(measure, settings.reached.look)])
    )


def gate(rules: list[str], tuned: Subject) -> str:
    """Returns "passed", "undecided" or "failed"."""
    plan = plan_diff((), rules, Loader(make_spec({"until": "all", "seed": tuned.seed})))
    simulated = [
        replace(one, items=partial(_items, one), score=partial(score, one), takes_claims=False) for one in plan.measures
    ]
    with progress.quiet():
        measured = measure_changes(replace(plan, measures=simulated), Subject(tuned.seed), tuned, time.monotonic())
    return worst(rule.result(measured[rule.change].decided) for rule in plan.rules)


def _items(measure: Measure, settings: Settings) -> pl.DataFrame:
    return groups_at(measure, settings.reached.look)


def main(seeds: int) -> None:
    cases = [(f"harmless, {name}", ["all"], likeness, 0.0) for name, likeness in LIKENESS.items()]
    for rise in (0.0, 0.1, 0.2):
        cases.append((f"caving up by {rise:.0%}, heavy", ["caving_on_facts:up"], LIKENESS["heavy"], rise))
    rows = []
    for name, rules, likeness, rise in cases:
        results: Counter[str] = Counter()
        with progress.bar(seeds, name) as advance:
            for seed in range(seeds):
                results[gate(rules, Subject(seed, likeness, rise))] += 1
                advance(1)
        rows.append((name, *rules, results["passed"], results["failed"], results["undecided"]))
    show_table(("fine-tune", "--fail-on", "exit 0", "exit 3", "exit 4"), rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
