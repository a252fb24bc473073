"""The error rates of the verdicts, counted on simulated subjects over many seeds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl
from joblib import Parallel, cpu_count, delayed

from innersay.common import progress
from innersay.common.documents import Document, plain
from innersay.common.errors import InputError
from innersay.stats.estimates import POWER
from innersay.stats.verdicts import Finding
from innersay.store.request import Size
from innersay.studies.registry import AUDIT, find_study, get_study, study_names
from innersay.study.definition import Study
from innersay.study.settings import Settings
from innersay.study.simulation import Family, Outcome, Subject

FORMAT = 1  # of the JSON that it returns
MULTIPLES = (0, 1, 2)  # of the smallest effect of interest
FULL: Size = "full"
SEEDS_A_TASK = 10
# Where the full size lacks power, its items are multiplied by each of these in turn, with at most so many seeds.
SCALES = (2, 4, 8, 16)
MOST_SEEDS_A_SCALE = 50
# The columns that name a decision rule, and those that name a kind of subject.
RULE = ("study", "finding", "variant")
KIND = ("size", "scale", "multiple", "confound")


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
        `items_to_decide` is the fewest items tried with which it finds twice its smallest effect, and rules out an
        absent one, each four times in five. It is None if 16 times the full size is not enough.
    """
    chosen = _chosen(studies)
    settings = Settings(size, seed)  # refuses an unknown size and a negative seed
    if settings.size == "smoke" or seeds < 1:
        raise InputError("Error rates are for the quick or the full size, over one seed or more. Correct them.")
    each_seed = range(seed, seed + seeds)
    families = [(study.name, family) for study in chosen for family in study.families]
    tasks = [task for study, family in families for task in _tasks(study, family, _kinds(family, size), each_seed)]
    rates = _run(tasks, workers)
    for scale in SCALES:
        larger = [Subject(0, FULL, multiple, scale=scale) for multiple in (0, MULTIPLES[-1])]
        weak = [(study, family) for study, family in families if _lacks_power(rates, study, family)]
        tasks = [
            task for study, family in weak for task in _tasks(study, family, larger, each_seed[:MOST_SEEDS_A_SCALE])
        ]
        if tasks:
            rates = pl.concat([rates, _run(tasks, workers)], how="vertical_relaxed")
    rules = [_summary(of_rule) for of_rule in rates.partition_by(RULE, maintain_order=True)]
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


def _tasks(study: str, family: Family, kinds: Iterable[Subject], seeds: range) -> Iterator[_Task]:
    for subject in kinds:
        for start in range(0, len(seeds), SEEDS_A_TASK):
            yield _Task(study, family, subject, seeds[start : start + SEEDS_A_TASK])


def _kinds(family: Family, size: Size) -> Iterator[Subject]:
    """Yields a subject of each kind. Some are always at the full size, where a bias shows most."""
    yield Subject(0, size, MULTIPLES[1])
    for one in dict.fromkeys((size, FULL)):
        yield Subject(0, one, 0)
        yield from (Subject(0, one, 0, confound) for confound in family.confounds)
        yield Subject(0, one, MULTIPLES[-1])


def _lacks_power(rates: pl.DataFrame, study: str, family: Family) -> bool:
    own = rates.filter(study=study, variant=family.variant)
    return any(_items_to_decide(own.filter(finding=claim.id)) is None for claim in family.claims)


def _items_to_decide(rates: pl.DataFrame) -> int | None:
    """Returns the fewest items with which one rule decides rightly, with an effect and without, four times in five."""
    plain_subjects = rates.filter(confound="")
    finds = plain_subjects.filter(pl.col("found") >= POWER, multiple=MULTIPLES[-1])
    rules_out = plain_subjects.filter(pl.col("not_found") >= POWER, multiple=0)
    return min(finds.join(rules_out, on=["size", "scale"], how="semi")["items"], default=None)


def _run(tasks: Sequence[_Task], workers: int | None) -> pl.DataFrame:
    """Returns a row of rates for each rule and kind of subject, in the tasks' order."""
    parallel = Parallel(workers or cpu_count(), return_as="generator")
    trials = []
    with progress.bar(len(tasks), "Simulating subjects") as advance:
        for done in parallel(delayed(_trials)(task) for task in tasks):
            trials += done
            advance(1)
    return _rates(pl.DataFrame(trials, infer_schema_length=None))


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
                    "scale": subject.scale,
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
    return trials.group_by(*RULE, *KIND, maintain_order=True).agg(
        pl.mean("items").round().cast(int),
        pl.len().alias("seeds"),
        pl.sum("intervals", "covered"),
        found=(pl.col("verdict") == "found").mean(),
        not_found=(pl.col("verdict") == "not found").mean(),
        naive_found=pl.mean("naive"),
    )


def _summary(rates: pl.DataFrame) -> Document:
    """Returns one rule's entry. The scaled subjects have fewer seeds, and only show how many items it needs."""
    real_sizes = rates.filter(scale=1)
    null = real_sizes.filter(multiple=0)
    full = real_sizes.filter(size=FULL, confound="")
    strongest = full.row(by_predicate=pl.col("multiple") == MULTIPLES[-1], named=True)
    powered = rates.filter(pl.col("found") >= POWER, size=FULL, multiple=MULTIPLES[-1])
    return {
        **rates.select(RULE).row(0, named=True),
        "false_found": null["found"].max(),
        "naive_false_found": null["naive_found"].max(),
        "false_not_found": real_sizes.filter(pl.col("multiple") > 0)["not_found"].max(),
        "coverage": int(real_sizes["covered"].sum()) / max(int(real_sizes["intervals"].sum()), 1),
        "power": strongest["found"],
        "power_to_rule_out": full.filter(multiple=0)["not_found"].item(),
        "items": strongest["items"],
        "items_for_power": None if strongest["found"] >= POWER else min(powered["items"], default=None),
        "items_to_decide": _items_to_decide(rates),
        "subjects": rates.drop(RULE).to_dicts(),
    }
