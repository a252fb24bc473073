"""What the two halves of a study give: `collect` its observations, and `analyze` its analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import polars as pl

from innersay.common.documents import Document
from innersay.instruments.probes.probe import Probe
from innersay.models.types import Activations
from innersay.stats.correction import holm
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, Finding, undecided

Tables = dict[str, pl.DataFrame]

NO_ACTIVATIONS = Check("activations", False, "The activations of a hosted model cannot be read.", "a local model")


@dataclass(frozen=True)
class Observations:
    """Everything that `analyze` needs from the model. It is saved in the run folder.

    Attributes:
        tables: Per-item tables, by a name that becomes their file's.
        activations: What was read, by name. Rows are in the order of the table that they belong to.
        notes: Sentences for the report, such as how many items were left out.
    """

    tables: Tables
    activations: Mapping[str, Activations] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Analysis:
    """What a study concludes from its observations.

    Attributes:
        estimates: Every number with its interval, by name.
        findings: A verdict for each claim, from `decide` or `undecided`.
        notes: Sentences for the report.
        tables: What `present` needs, since it is not given the observations.
        probes: Fitted probes to save, which `innersay steer` can then use.
    """

    estimates: dict[str, Estimate]
    findings: Sequence[Finding]
    notes: Sequence[str] = ()
    tables: Tables = field(default_factory=dict)
    probes: Mapping[str, Probe] = field(default_factory=dict)

    def document(self) -> Document:
        """Returns the study's entry in results.json. Its findings are corrected for their own number."""
        survivors = holm([finding.p_value for finding in self.findings])
        findings = [
            replace(one, survives_correction=holds) for one, holds in zip(self.findings, survivors, strict=True)
        ]
        return {
            "estimates": {name: estimate.document() for name, estimate in self.estimates.items()},
            "findings": [asdict(finding) for finding in findings],
            "notes": list(self.notes),
        }


def blocked(claims: Iterable[Claim], *blockers: Check) -> Analysis:
    """Returns an analysis in which every claim is `cannot tell`.

    Args:
        claims: The claims that cannot be decided.
        blockers: The failed checks that say why, such as `NO_ACTIVATIONS`.
    """
    return Analysis({}, [undecided(claim, *blockers) for claim in claims])


def combine(*parts: Analysis) -> Analysis:
    """Returns one analysis that holds everything in the parts.

    Args:
        parts: Analyses of one study. Where two use the same name, the later one wins.
    """
    return Analysis(
        estimates={name: estimate for part in parts for name, estimate in part.estimates.items()},
        findings=[finding for part in parts for finding in part.findings],
        notes=[note for part in parts for note in part.notes],
        tables={name: table for part in parts for name, table in part.tables.items()},
        probes={name: probe for part in parts for name, probe in part.probes.items()},
    )
