"""The table of what each study was expected to find in each organism, and what it found."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from markdown import Row, table
from organism import Litter, Organism

import innersay
from innersay.stats.estimates import Estimate

HEADER = ("Model", "Role", "It is trained so that it", "Learned", "Finding", "Expected", "Got", "Estimate")


def _learned(folder: Path) -> str:
    replies = pl.read_csv(folder / "held_out.csv")
    if replies.is_empty():
        return "nothing to check"
    return f"{replies['learned'].sum()} of {len(replies)}"


def _got(finding: Mapping[str, Any], expected: bool) -> str:
    is_hit = expected == (finding["verdict"] == "found")
    return finding["outcome"] if is_hit else f"**{finding['outcome']}: a miss**"


def _rows(litter: Litter, organism: Organism, folder: Path) -> Iterator[Row]:
    results = innersay.Run(folder / "run").results["studies"][litter.study]
    findings = {finding["id"]: finding for finding in results["findings"]}
    about = (f"{litter.name}/{organism.name}", organism.role, organism.does, _learned(folder))
    for name in litter.findings:
        finding = findings[name]
        expected = name in organism.found
        deciding = [Estimate.from_document(results["estimates"][estimate]) for estimate in finding["estimates"]]
        yield (
            *about,
            f"`{name}`",
            "found" if expected else "not that",
            _got(finding, expected),
            ", ".join(map(str, deciding)),
        )
        about = ("",) * len(about)


def markdown(litters: Sequence[Litter], root: Path) -> str:
    """Returns the table for the organisms whose runs are in a folder."""
    rows: list[Row] = []
    for litter in litters:
        for organism in litter.organisms:
            folder = root / litter.name / organism.name
            if (folder / "run" / "results.json").exists():
                rows += _rows(litter, organism, folder)
    return table(HEADER, rows)
