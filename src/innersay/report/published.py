"""Each paper's results beside a run's findings. published.csv says which finding stands for which result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from innersay.stats.findings import Finding

PUBLISHED = Path(__file__).with_name("published.csv")


@dataclass(frozen=True)
class Replication:
    """One of a paper's results, and what a run made of it.

    Attributes:
        result: The paper's result, in words.
        paper_found: Whether the paper found the effect.
        finding: The run's finding on the same effect.
    """

    result: str
    paper_found: bool
    finding: Finding

    @property
    def standing(self) -> str:
        """Whether the run agrees with the paper, differs from it, or cannot tell."""
        if self.finding.verdict == "cannot tell":
            return "out of reach"
        return "agrees" if (self.finding.verdict == "found") == self.paper_found else "differs"


def replications(study: str, findings: Sequence[Finding]) -> list[Replication]:
    """Returns the paper's results that the run has a finding for.

    Args:
        study: The study's name.
        findings: Its findings.
    """
    by_id = {finding.id: finding for finding in findings}
    rows = pl.read_csv(PUBLISHED.read_bytes()).filter(study=study).select("result", "finding", "found").rows()
    return [Replication(result, found, by_id[name]) for result, name, found in rows if name in by_id]
