"""What a study is: items, then `collect`, which asks the model, then `analyze`, which alone decides."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from innersay.instruments.probes.probe import Probe
from innersay.instruments.writing import Recipe
from innersay.models.types import Activations, Model
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, Finding, undecided
from innersay.studies.lens import Lens
from innersay.studies.settings import Settings

Tables = dict[str, pl.DataFrame]
Reader = Callable[[Sequence[str], Mapping[str, str]], pl.DataFrame]  # from paths and column names

NO_ACTIVATIONS = Check("activations", False, "The activations of a hosted model cannot be read.", "a local model")


@dataclass(frozen=True)
class Observations:
    """Everything that `analyze` needs. It is saved in the run folder."""

    tables: Tables
    activations: Mapping[str, Activations] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Analysis:
    estimates: dict[str, Estimate]
    findings: Sequence[Finding]
    notes: Sequence[str] = ()
    tables: Tables = field(default_factory=dict)
    probes: Mapping[str, Probe] = field(default_factory=dict)

    def document(self) -> dict[str, Any]:
        """The study's entry in results.json."""
        return {
            "estimates": {name: estimate.document() for name, estimate in self.estimates.items()},
            "findings": [asdict(finding) for finding in self.findings],
            "notes": list(self.notes),
        }


Analyzer = Callable[[str, Mapping[str, str], int], Analysis]  # from a path, column names and a seed


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    chart: Any  # an Altair chart


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    table: pl.DataFrame


@dataclass(frozen=True)
class Asker:
    """How a study's probe reads new texts."""

    probe: str
    lens: Lens
    training: Activations
    groups: np.ndarray  # of the training rows
    caveat: str = ""


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    question: str
    items: Callable[[Settings], Tables]  # reads and checks all input before any model is loaded
    collect: Callable[[Model, Tables, Settings], Observations]
    analyze: Callable[[Observations, Settings], Analysis]
    present: Callable[[Analysis], Iterable[Figure | Listing]] = lambda analysis: ()
    paper: str = ""
    published: str = ""  # what the paper found, for context
    asker: Callable[[Observations, Settings], Asker] | None = None  # for `innersay ask`
    readers: Mapping[str, Reader] = field(default_factory=dict)  # its kinds of file, for `data show`
    analyzers: Mapping[str, Analyzer] = field(default_factory=dict)  # for `innersay analyze`
    recipe: Recipe | None = None  # for `data make`


def blocked(claims: Iterable[Claim], *blockers: Check) -> Analysis:
    return Analysis({}, [undecided(claim, *blockers) for claim in claims])


def combine(*parts: Analysis) -> Analysis:
    return Analysis(
        {name: estimate for part in parts for name, estimate in part.estimates.items()},
        [finding for part in parts for finding in part.findings],
        [note for part in parts for note in part.notes],
        {name: table for part in parts for name, table in part.tables.items()},
        {name: probe for part in parts for name, probe in part.probes.items()},
    )
