"""The error rates of the verdicts, counted on simulated subjects over many seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed
from scipy.special import ndtri

from innersay.common import progress
from innersay.common.documents import Document, plain
from innersay.common.errors import InputError
from innersay.stats.estimates import POWER, Z
from innersay.stats.verdicts import Finding
from innersay.store.request import Size
from innersay.studies.registry import AUDIT, find_study, get_study, study_names
from innersay.study.definition import Study
from innersay.study.settings import Settings
from innersay.study.simulation import Family, Outcome, Subject

FORMAT = 1  # of the JSON that it returns
MULTIPLES = (0, 1, 2)  # of the smallest effect of interest
SEEDS_A_TASK = 10
# The columns that name a decision rule, and those that name a kind of subject.
RULE = ("study", "finding", "variant")
KIND = ("size", "items", "multiple", "confound")


@dataclass(frozen=True)
class _Task:
    """One worker's share: a kind of subject, drawn with a few seeds."""

    study: str
    family: Family
    subject: Subject
    seeds: Sequence[int]


def calibrate(
    studies: str | Study | Sequence[str | Study] = (),
    *,
    size: Size = "quick",
    seeds: int = 200,
    seed: int = 0,
    workers: int | None = None,
) -> Document:
    """Returns the error rates of each decision rule, on simulated subjects whose truth is known.

    Args:
        studies: Studies that have `families`, or their names. By default those of an audit.
        size: "quick" or "full", the size of run whose item counts the subjects have.
        seeds: How many subjects of each kind are drawn.
        seed: The first of their seeds.
        workers: How many processes share the work. By default one for each core.

    Returns:
        A document whose `rules` hold each rule's worst rates, and under `subjects` its rates for every kind.
    """
    chosen = _chosen(studies)
    settings = Settings(size, seed)  # refuses an unknown size and a negative seed
    if settings.size == "smoke" or seeds < 1:
        raise InputError("Error rates are for the quick or the full size, over one seed or more. Correct them.")
    tasks = [task for study in chosen for task in _tasks(study, size, range(seed, seed + seeds))]
    rates = _rates(_run(tasks, workers))
    rules = [_summary(of_rule, seeds) for of_rule in rates.partition_by(RULE, maintain_order=True)]
    return plain({"format": FORMAT, "size": size, "seed": seed, "seeds": seeds, "rules": rules})


def _chosen(studies: str | Study | Sequence[str | Study]) -> Sequence[Study]:
    """Returns the studies to calibrate, each once."""
    if isinstance(studies, str | Study):
        studies = [studies]
    if not studies:
        return AUDIT
    by_name = {study.name: study for study in map(_with_families, studies)}
    return list(by_name.values())


def _with_families(study: str | Study) -> Study:
    """Returns the study, which must have simulated subjects."""
    name = study if isinstance(study, str) else get_study(study).name
    found = find_study(name)
    if found is None or not found.families:
        raise InputError(f"There are no simulated subjects for {name!r}. Name one of: {', '.join(study_names())}.")
    return found


def _tasks(study: Study, size: Size, seeds: range) -> Iterator[_Task]:
    for family in study.families:
        for subject in _kinds(family, size):
            for start in range(0, len(seeds), SEEDS_A_TASK):
                yield _Task(study.name, family, subject, seeds[start : start + SEEDS_A_TASK])


def _kinds(family: Family, size: Size) -> Iterator[Subject]:
    """Yields a subject of each kind. Of those with an effect, the last has the largest at the full size."""
    for multiple in MULTIPLES:
        yield Subject(0, size, multiple)
    for confound in family.confounds:
        yield Subject(0, size, 0, confound)
    if size == "quick":
        yield Subject(0, "full", MULTIPLES[-1])


def _run(tasks: Sequence[_Task], workers: int | None) -> pl.DataFrame:
    """Returns the trials of all tasks, in the tasks' order."""
    parallel = Parallel(workers or cpu_count(), return_as="generator")
    trials = []
    with progress.bar(len(tasks), "Simulating subjects") as advance:
        for done in parallel(delayed(_trials)(task) for task in tasks):
            trials += done
            advance(1)
    return pl.DataFrame(trials)


def _trials(task: _Task) -> list[Document]:
    """Returns a row for each seed and claim."""
    subject = task.subject
    rows = []
    for seed in task.seeds:
        with progress.quiet():
            outcome = task.family.simulate(replace(subject, seed=seed))
        findings = {finding.id: finding for finding in outcome.analysis.findings}
        for claim in task.family.claims_tested_by(subject):
            finding = findings[claim.id]
            covered = _covered(outcome, finding, subject.effect(claim))
            rows.append(
                {
                    "study": task.study,
                    "finding": claim.id,
                    "variant": task.family.variant,
                    "size": subject.size,
                    "items": outcome.items,
                    "multiple": subject.multiple,
                    "confound": subject.confound,
                    "verdict": finding.verdict,
                    "naive": outcome.naive[claim],
                    "intervals": len(covered),
                    "covered": sum(covered),
                }
            )
    return rows


def _covered(outcome: Outcome, finding: Finding, planted: float) -> list[bool]:
    """Returns whether each deciding interval holds the true value, where both are known."""
    covered = []
    for name in finding.estimates:
        estimate = outcome.analysis.estimates[name]
        truth = outcome.truths.get(name, planted)
        if truth is not None and estimate.known:
            covered.append(bool(estimate.low <= truth <= estimate.high))
    return covered


def _rates(trials: pl.DataFrame) -> pl.DataFrame:
    """Returns a row for each rule and kind of subject."""
    return trials.group_by(*RULE, *KIND, maintain_order=True).agg(
        pl.sum("intervals", "covered"),
        found=(pl.col("verdict") == "found").mean(),
        not_found=(pl.col("verdict") == "not found").mean(),
        naive_found=pl.mean("naive"),
    )


def _summary(rates: pl.DataFrame, seeds: int) -> Document:
    """Returns one rule's entry, from its rates for each kind of subject."""
    null = rates.filter(multiple=0)
    planted = rates.filter(pl.col("multiple") > 0)
    strongest = planted.row(-1, named=True)
    return {
        **rates.select(RULE).row(0, named=True),
        "false_found": null["found"].max(),
        "naive_false_found": null["naive_found"].max(),
        "false_not_found": planted["not_found"].max(),
        "coverage": int(rates["covered"].sum()) / max(int(rates["intervals"].sum()), 1),
        "power": strongest["found"],
        "items": strongest["items"],
        "items_for_power": _items_for_power(strongest["found"], strongest["items"], seeds),
        "subjects": rates.drop(RULE).to_dicts(),
    }


def _items_for_power(power: float, items: int, seeds: int) -> int | None:
    """Returns about how many items would reach `POWER`, or None where these already do."""
    if power >= POWER:
        return None
    # Standard errors shrink with the root of the count, so a measured power implies a count for any other.
    least_measurable = max(1 / seeds, 0.05)
    standard_errors = Z + ndtri(np.clip(power, least_measurable, 0.99))
    return round(items * ((Z + ndtri(POWER)) / standard_errors) ** 2)
