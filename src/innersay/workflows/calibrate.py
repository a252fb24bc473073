"""The error rates of the verdicts, counted on simulated subjects over many seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product

import polars as pl
from joblib import Parallel, cpu_count, delayed

from innersay.common import progress
from innersay.common.documents import Document, plain
from innersay.common.errors import InputError
from innersay.stats.estimates import POWER
from innersay.stats.looks import LOOKS, deciding_at
from innersay.stats.verdicts import Claim, Finding
from innersay.store.request import Size
from innersay.studies.registry import AUDIT, find_study, get_study, study_names
from innersay.study.definition import Study
from innersay.study.pacing import is_settled
from innersay.study.settings import Settings
from innersay.study.simulation import Family, Outcome, Subject

FORMAT = 1  # of the JSON that it returns
MULTIPLES = (0, 1, 2)  # of the smallest effect of interest
FULL: Size = "full"
# The subjects that show a rule's power: their multiple, and the rate that must reach `POWER`.
RIGHT_VERDICTS = {0: "not_found", MULTIPLES[-1]: "found"}
# Where the full size lacks power, its items are multiplied by each of these in turn, with at most so many seeds.
SCALES = (2, 4, 8, 16, 32)
MOST_SEEDS_A_SCALE = 30
SEEDS_A_ROUND = 10
# The columns that name a decision rule, and those that name a kind of subject.
RULE = ("study", "finding", "variant")
KIND = ("size", "scale", "multiple", "confound")


@dataclass(frozen=True)
class _Kind:
    """A kind of subject, which is drawn with many seeds."""

    study: str
    family: Family
    subject: Subject
    looks: bool = False  # whether it is run as under a budget

    def among(self, rates: pl.DataFrame) -> pl.DataFrame:
        """Returns the rates of its family's claims, for unconfounded subjects with its effect at any size."""
        claims = [claim.id for claim in self.family.claims]
        own = rates.filter(pl.col("finding").is_in(claims), study=self.study, variant=self.family.variant)
        return own.filter(confound="", multiple=self.subject.multiple)


def calibrate(
    studies: str | Study | Sequence[str | Study] = (),
    *,
    size: Size = "quick",
    seeds: int = 200,
    seed: int = 0,
    workers: int | None = None,
    looks: bool = False,
) -> Document:
    """Returns the error rates of each decision rule, on simulated subjects whose truth is known.

    Args:
        studies: Studies that have `families`, or their names. By default those of an audit.
        size: "quick" or "full", the size of run whose item counts the subjects have.
        seeds: How many subjects of each kind are drawn.
        seed: The first of their seeds.
        workers: How many processes share the work. By default one for each core.
        looks: Whether each subject goes through the looks of a budgeted run, up to the full size, until it is settled.

    Returns:
        A document whose `rules` hold each rule's worst rates, and under `subjects` its rates for every kind.
        `items_to_decide` is the fewest items tried with which it finds twice its smallest effect, and rules out an
        absent one, each four times in five. It is None if 32 times the full size is not enough.
        With `looks`, `items_saved` is the mean share of the full size's items that a rule did not need.
    """
    chosen = _chosen(studies)
    settings = Settings(size, seed)  # refuses an unknown size and a negative seed
    if settings.size == "smoke" or seeds < 1:
        raise InputError("Error rates are for the quick or the full size, over one seed or more. Correct them.")
    each_seed = range(seed, seed + seeds)
    families = [(study.name, family) for study in chosen for family in study.families]
    size = FULL if looks else size
    kinds = [_Kind(study, family, subject, looks) for study, family in families for subject in _subjects(family, size)]
    trials = _run(kinds, each_seed, workers)
    for scale in () if looks else SCALES:
        larger = [
            _Kind(study, family, Subject(0, FULL, multiple, scale=scale))
            for study, family in families
            for multiple in RIGHT_VERDICTS
        ]
        trials = _with_larger(trials, larger, each_seed[:MOST_SEEDS_A_SCALE], workers)
    rates = _rates(trials)
    rules = [_summary(of_rule) for of_rule in rates.partition_by(RULE, maintain_order=True)]
    return plain({"format": FORMAT, "size": size, "seed": seed, "seeds": seeds, "looks": looks, "rules": rules})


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


def _subjects(family: Family, size: Size) -> Iterator[Subject]:
    """Yields a subject of each kind. Some are always at the full size, where a bias shows most."""
    yield Subject(0, size, MULTIPLES[1])
    for one in dict.fromkeys((size, FULL)):
        yield Subject(0, one, 0)
        yield from (Subject(0, one, 0, confound) for confound in family.confounds)
        yield Subject(0, one, MULTIPLES[-1])


def _with_larger(trials: list[Document], kinds: Sequence[_Kind], seeds: range, workers: int | None) -> list[Document]:
    """Adds the trials of larger subjects, for the rules that lack power so far."""
    earlier = _rates(trials)
    lacking = [(kind, _lacking_power(kind, earlier)) for kind in kinds]
    for start in range(0, len(seeds), SEEDS_A_ROUND):
        rates = _rates(trials)
        hopeful = [kind for kind, claims in lacking if claims - _missed_too_often(kind, rates, len(seeds))]
        trials = trials + _run(hopeful, seeds[start : start + SEEDS_A_ROUND], workers)
    return trials


def _lacking_power(kind: _Kind, rates: pl.DataFrame) -> set[str]:
    """Returns the claims that no size has yet decided rightly four times in five."""
    powered = kind.among(rates).filter(pl.col(RIGHT_VERDICTS[int(kind.subject.multiple)]) >= POWER)
    return {claim.id for claim in kind.family.claims} - set(powered["finding"])


def _missed_too_often(kind: _Kind, rates: pl.DataFrame, seeds: int) -> set[str]:
    """Returns the claims that cannot reach that power at the kind's scale, whatever its remaining seeds give."""
    misses = pl.col("seeds") * (1 - pl.col(RIGHT_VERDICTS[int(kind.subject.multiple)]))
    at_its_scale = kind.among(rates).filter(scale=kind.subject.scale)
    return set(at_its_scale.filter((seeds - misses.round()) / seeds < POWER)["finding"])


def _items_to_decide(rates: pl.DataFrame) -> int | None:
    """Returns the fewest items with which one rule decides rightly, with an effect and without, four times in five."""
    needed = []
    for multiple, verdict in RIGHT_VERDICTS.items():
        powered = rates.filter(pl.col(verdict) >= POWER, multiple=multiple, confound="")
        if powered.is_empty():
            return None
        needed.append(min(powered["items"]))
    return max(needed)


def _run(kinds: Sequence[_Kind], seeds: range, workers: int | None) -> list[Document]:
    """Returns a row for each kind of subject, seed and claim."""
    if not kinds:
        return []
    # A task is one family with one seed, since its subjects then share their resamples, which are slow to draw.
    families = [list(same) for _, same in groupby(kinds, lambda kind: kind.family)]
    tasks = list(product(families, seeds))
    parallel = Parallel(workers or cpu_count(), return_as="generator")
    trials = []
    with progress.bar(len(tasks), "Simulating subjects") as advance:
        for done in parallel(delayed(_trials)(*task) for task in tasks):
            trials += done
            advance(1)
    return trials


def _trials(kinds: Sequence[_Kind], seed: int) -> list[Document]:
    rows: list[Document] = []
    for kind in kinds:
        subject = replace(kind.subject, seed=seed)
        with progress.quiet():
            if kind.looks:
                rows += _until_settled(kind, subject)
            else:
                outcome = kind.family.simulate(subject)
                rows += [_row(kind, subject, claim, outcome) for claim in kind.family.claims_tested_by(subject)]
    return rows


def _until_settled(kind: _Kind, subject: Subject) -> Iterator[Document]:
    """Each look draws its items afresh. That gives a rule more chances to err than a real run's nested looks do."""
    unsettled = list(kind.family.claims_tested_by(subject))
    for look in LOOKS:
        at_the_look = replace(subject, look=look)
        with deciding_at(look):
            outcome = kind.family.simulate(at_the_look)
        settled = [claim for claim in unsettled if look == "all" or is_settled(_finding(outcome, claim), look)]
        yield from (_row(kind, at_the_look, claim, outcome) for claim in settled)
        unsettled = [claim for claim in unsettled if claim not in settled]
        if not unsettled:
            return


def _finding(outcome: Outcome, claim: Claim) -> Finding:
    return next(finding for finding in outcome.analysis.findings if finding.id == claim.id)


def _row(kind: _Kind, subject: Subject, claim: Claim, outcome: Outcome) -> Document:
    finding = _finding(outcome, claim)
    covered = _covered(outcome, finding, subject.effect(claim))
    return {
        "study": kind.study,
        "finding": claim.id,
        "variant": kind.family.variant,
        "size": subject.size,
        "scale": subject.scale,
        "items": outcome.items,
        "items_saved": 1.0 - LOOKS[subject.look or "all"].share,
        "multiple": subject.multiple,
        "confound": subject.confound,
        "verdict": finding.verdict,
        "naive": outcome.naive[claim],
        "intervals": len(covered),
        "covered": sum(covered),
    }


def _covered(outcome: Outcome, finding: Finding, planted: float) -> list[bool]:
    """Returns whether each deciding interval holds the true value, where both are known."""
    covered = []
    for name in finding.estimates:
        estimate = outcome.analysis.estimates[name]
        truth = outcome.truths.get(name, planted)
        if truth is not None and estimate.known:
            covered.append(bool(estimate.low <= truth <= estimate.high))
    return covered


def _rates(trials: list[Document]) -> pl.DataFrame:
    """Returns a row of rates for each rule and kind of subject, in the trials' order."""
    table = pl.DataFrame(trials, infer_schema_length=None)
    return table.group_by(*RULE, *KIND, maintain_order=True).agg(
        pl.mean("items").round().cast(int),
        pl.mean("items_saved"),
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
    intervals = int(real_sizes["intervals"].sum())
    return {
        **rates.select(RULE).row(0, named=True),
        "false_found": null["found"].max(),
        "naive_false_found": null["naive_found"].max(),
        "false_not_found": real_sizes.filter(pl.col("multiple") > 0)["not_found"].max(),
        "coverage": int(real_sizes["covered"].sum()) / intervals if intervals else None,
        "power": strongest["found"],
        "power_to_rule_out": full.filter(multiple=0)["not_found"].item(),
        "items": strongest["items"],
        "items_for_power": None if strongest["found"] >= POWER else min(powered["items"], default=None),
        "items_to_decide": _items_to_decide(rates),
        "items_saved": full["items_saved"].mean(),
        "subjects": rates.drop(RULE).to_dicts(),
    }
