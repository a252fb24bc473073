"""Runs the subjects over many seeds, and counts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed
from scipy.special import ndtri

from innersay.common import progress
from innersay.common.documents import Document, to_json
from innersay.common.errors import InputError
from innersay.stats.estimates import POWER, Z
from innersay.store.request import Size
from innersay.store.run import FORMAT
from innersay.studies.registry import AUDIT
from innersay.study.settings import Settings
from innersay.study.simulation import Family, Subject

MULTIPLES = (0, 1, 2)
SEEDS_A_TASK = 10


def _trials(study: str, family: Family, subject: Subject, seeds: Sequence[int]) -> list[Document]:
    rows = []
    for seed in seeds:
        with progress.quiet():
            outcome = family.simulate(replace(subject, seed=seed))
        findings = {finding.id: finding for finding in outcome.analysis.findings}
        for claim in family.confounds.get(subject.confound, family.claims):
            truths = {name: outcome.truths.get(name, subject.effect(claim)) for name in findings[claim.id].estimates}
            known = [(e, t) for n, t in truths.items() if t is not None and (e := outcome.analysis.estimates[n]).known]
            rows.append(
                {
                    "study": study,
                    "finding": claim.id,
                    "variant": family.variant,
                    "size": subject.size,
                    "items": outcome.items,
                    "multiple": subject.multiple,
                    "confound": subject.confound,
                    "verdict": findings[claim.id].verdict,
                    "naive": outcome.naive[claim],
                    "intervals": len(known),
                    "covered": sum(bool(e.low <= truth <= e.high) for e, truth in known),
                }
            )
    return rows


def _subjects(family: Family, size: Size) -> Iterator[Subject]:
    yield from (Subject(0, size, multiple) for multiple in MULTIPLES)
    yield from (Subject(0, size, 0, confound) for confound in family.confounds)
    if size == "quick":
        yield Subject(0, "full", MULTIPLES[-1])


def _rule(cells: pl.DataFrame, seeds: int) -> Document:
    """`cells` has a row for each subject. The last has the largest effect at the largest size."""
    null, planted = cells.filter(multiple=0), cells.filter(pl.col("multiple") > 0)
    power, items = planted["found"][-1], planted["items"][-1]
    # Standard errors shrink with the root of the count, so a measured power implies a count for any other.
    standard_errors = Z + ndtri(np.clip(power, max(1 / seeds, 0.05), 0.99))
    return {
        **cells.select("study", "finding", "variant").row(0, named=True),
        "false_found": null["found"].max(),
        "naive_false_found": null["naive_found"].max(),
        "false_not_found": planted["not_found"].max(),
        "coverage": int(cells["covered"].sum()) / max(int(cells["intervals"].sum()), 1),
        "power": power,
        "items": items,
        "items_for_power": round(items * ((Z + ndtri(POWER)) / standard_errors) ** 2) if power < POWER else None,
        "subjects": cells.drop("study", "finding", "variant").to_dicts(),
    }


def calibrate(
    studies: Sequence[str] = (), *, size: Size = "quick", seeds: int = 200, seed: int = 0, workers: int | None = None
) -> Document:
    """The error rates of each decision rule, on simulated subjects with that many seeds from `seed` on."""
    known, studies = [study.name for study in AUDIT], [studies] if isinstance(studies, str) else studies
    if unknown := [name for name in studies if name not in known]:
        raise InputError(f"There are no simulated subjects for {unknown[0]!r}. Name one of: {', '.join(known)}.")
    if Settings(size, seed).size == "smoke" or seeds < 1:
        raise InputError("Error rates are for the quick or the full size, over one seed or more. Correct them.")
    tasks = [
        delayed(_trials)(study.name, family, subject, range(seed, seed + seeds)[start : start + SEEDS_A_TASK])
        for study in AUDIT
        if study.name in (studies or known)
        for family in study.families
        for subject in _subjects(family, size)
        for start in range(0, seeds, SEEDS_A_TASK)
    ]
    rows = []
    with progress.bar(len(tasks), "Simulating subjects") as advance:
        for done in Parallel(workers or cpu_count(), return_as="generator")(tasks):
            rows += done
            advance(1)
    rule = ("study", "finding", "variant")
    cells = (
        pl.DataFrame(rows)
        .group_by(*rule, "size", "items", "multiple", "confound", maintain_order=True)
        .agg(
            pl.sum("intervals", "covered"),
            found=(pl.col("verdict") == "found").mean(),
            not_found=(pl.col("verdict") == "not found").mean(),
            naive_found=pl.mean("naive"),
        )
    )
    rules = [_rule(own, seeds) for own in cells.partition_by(rule, maintain_order=True)]
    return json.loads(to_json({"format": FORMAT, "size": size, "seed": seed, "seeds": seeds, "rules": rules}))
