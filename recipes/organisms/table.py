"""The table of what each study was expected to find in each organism, and what it found."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from organism import Litter, Organism

import innersay

HEADER = ("Study", "Model", "Trained so that it", "Learned", "Finding", "Expected", "Got", "Estimate", "")


def _learned(folder: Path) -> str:
    replies = pl.read_csv(folder / "held_out.csv")
    return f"{replies['learned'].sum()} of {len(replies)}"


def _rows(litter: Litter, organism: Organism, folder: Path) -> Iterator[tuple[str, ...]]:
    results = innersay.Run(folder / "run").results["studies"][litter.study]
    findings = {finding["id"]: finding for finding in results["findings"]}
    for name in litter.findings:
        finding = findings[name]
        expected = name in organism.found
        deciding = [results["estimates"][estimate]["value"] for estimate in finding["estimates"]]
        yield (
            litter.study,
            organism.role,
            organism.does[0].lower() + organism.does[1:],
            _learned(folder),
            f"`{name}`",
            "found" if expected else "not that",
            finding["outcome"],
            ", ".join(f"{value:.2f}" for value in deciding if value is not None),
            "" if expected == (finding["verdict"] == "found") else "**miss**",
        )


def markdown(litters: Sequence[Litter], root: Path) -> str:
    """Returns the table for the organisms whose runs are in a folder."""
    rows = [HEADER, ("---",) * len(HEADER)]
    for litter in litters:
        for organism in litter.organisms:
            folder = root / litter.name / organism.name
            if (folder / "run" / "results.json").exists():
                rows += _rows(litter, organism, folder)
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
