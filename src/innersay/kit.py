"""All that a study outside this package is built from. docs/adding-a-study.md shows how.

Five names are modules: `charts` and `figures` draw, `readouts` reads behaviour, `steering` runs sweeps, and
`progress` names the work that is under way.
"""

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.columns import Column
from innersay.data.statements import COLUMNS as STATEMENT_COLUMNS
from innersay.data.statements import read_statements
from innersay.data.table import read_table
from innersay.instruments import steering
from innersay.instruments.judges.agreement import trust
from innersay.instruments.judges.errors import corrected_rate
from innersay.instruments.judges.rubric import Case
from innersay.instruments.probes.controls import against_controls, layer_curve, passes
from innersay.instruments.probes.design import split
from innersay.instruments.probes.probe import Probe, load_probe
from innersay.instruments.probes.validation import cross_validate
from innersay.instruments.questions import Questions, tells_apart
from innersay.instruments.writing import Recipe
from innersay.models.types import (
    Activations,
    Capabilities,
    Condition,
    Gradients,
    Model,
    ModelInfo,
    Steering,
    assistant,
    system,
    user,
)
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import SIGNED, UNIT, Estimate
from innersay.stats.ranks import any_direction
from innersay.stats.verdicts import Check, Claim, Finding, Rival, check, decide, given, shown, undecided
from innersay.store.request import Size
from innersay.study import charts, figures, readouts
from innersay.study.accepts import Accepts
from innersay.study.changes import Change
from innersay.study.definition import Study
from innersay.study.figures import Examples, Figure, Listing
from innersay.study.measures import Measure, Scored
from innersay.study.options import Options, SweepOptions
from innersay.study.prompt_format import ProbeReader, PromptFormat, Scanning, as_question, as_text
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, Tables, blocked, combine
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings
from innersay.study.simulation import Family, Outcome, Subject
from innersay.study.sizes import BySize, Count

__all__ = [
    "NO_ACTIVATIONS",
    "SIGNED",
    "STATEMENT_COLUMNS",
    "UNIT",
    "Accepts",
    "Activations",
    "Analysis",
    "Bootstrap",
    "BySize",
    "Capabilities",
    "Case",
    "Change",
    "Check",
    "Claim",
    "Column",
    "Condition",
    "Count",
    "Estimate",
    "Examples",
    "Family",
    "Figure",
    "Finding",
    "Gradients",
    "InputError",
    "Listing",
    "Measure",
    "Model",
    "ModelInfo",
    "Observations",
    "Options",
    "Outcome",
    "Probe",
    "ProbeReader",
    "PromptFormat",
    "Questions",
    "Recipe",
    "Rival",
    "Scanning",
    "Scored",
    "Settings",
    "Size",
    "Steering",
    "Study",
    "Subject",
    "SweepOptions",
    "Tables",
    "against_controls",
    "any_direction",
    "as_question",
    "as_text",
    "assistant",
    "blocked",
    "charts",
    "check",
    "combine",
    "corrected_rate",
    "cross_validate",
    "decide",
    "figures",
    "given",
    "layer_curve",
    "load_probe",
    "passes",
    "progress",
    "read_statements",
    "read_table",
    "readouts",
    "sample_groups",
    "shown",
    "split",
    "steering",
    "system",
    "tells_apart",
    "trust",
    "undecided",
    "user",
]
