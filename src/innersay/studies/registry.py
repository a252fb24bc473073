"""The list of studies. Other packages add theirs under the entry point group `innersay.studies`."""

import re
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import TypeVar

from innersay.common.errors import InputError
from innersay.store.manifest import Description, StudyEntry
from innersay.studies.concept.study import STUDY as CONCEPT_PROBE
from innersay.studies.eval_awareness.study import STUDY as EVAL_AWARENESS
from innersay.studies.metacognition.study import STUDY as METACOGNITION
from innersay.studies.roleplay.study import STUDY as ROLEPLAY
from innersay.studies.self_report.study import STUDY as SELF_REPORT
from innersay.studies.sycophancy.study import STUDY as SYCOPHANCY
from innersay.study.definition import Analyzer, Reader, Study

T = TypeVar("T")

# In the order of an audit. Self-report needs no judge, so its section is ready soonest.
AUDIT = (SELF_REPORT, EVAL_AWARENESS, METACOGNITION, ROLEPLAY, SYCOPHANCY)
BUILT_IN = {study.name: study for study in (*AUDIT, CONCEPT_PROBE)}
ENTRY_POINTS = "innersay.studies"

# A study that was passed as an object is known by its name from then on, so that its run can be reported on.
_passed: dict[str, Study] = {}


def study_names() -> list[str]:
    """Returns the names of the studies in an audit, in its order."""
    return [study.name for study in AUDIT]


def installed_names() -> list[str]:
    """Returns the names of the studies that other packages declare."""
    return sorted(entry_points(group=ENTRY_POINTS).names)


def find_study(name: str) -> Study | None:
    """Returns the study of that name, or None if this environment does not have it.

    Args:
        name: The name of one of ours, of one that was passed as an object, or of an installed one.
    """
    if study := BUILT_IN.get(name) or _passed.get(name):
        return study
    if name in installed_names():
        return entry_points(group=ENTRY_POINTS)[name].load()
    return None


def describe(name: str, entry: StudyEntry) -> Description:
    """Returns what a report says about a study in a run, whether or not this environment has the study.

    Args:
        name: The study's name.
        entry: Its entry in the run's manifest.
    """
    if study := find_study(name):
        return Description.model_validate(study)
    return entry.description or Description(title=name)


def get_study(study: str | Study) -> Study:
    """Returns a study that must exist.

    Args:
        study: Its name, or the study itself.
    """
    if not isinstance(study, str):
        return _remembered(study)
    if found := find_study(study):
        return found
    names = ", ".join([*study_names(), *installed_names()])
    raise InputError(f"There is no study {study!r}. Name one of: {names}; or install the package that has it.")


def _remembered(study: Study) -> Study:
    taken = BUILT_IN.get(study.name, study) is not study
    if taken or not re.fullmatch(r"[\w-]+", study.name):
        raise InputError(f"A study cannot be named {study.name!r}. Give it a new name of letters and hyphens.")
    _passed[study.name] = study
    return study


def get_reader(kind: str) -> Reader:
    """Returns the reader for a kind of input file.

    Args:
        kind: A key of some study's `readers`, such as "statements".
    """
    return _of_kind(kind, {name: reader for study in BUILT_IN.values() for name, reader in study.readers.items()})


def get_analyzer(kind: str) -> Analyzer:
    """Returns the statistics for a kind of table made elsewhere.

    Args:
        kind: A key of some study's `analyzers`, such as "delegate".
    """
    return _of_kind(kind, {name: analyzer for study in AUDIT for name, analyzer in study.analyzers.items()})


def _of_kind(kind: str, offered: Mapping[str, T]) -> T:
    if kind not in offered:
        raise InputError(f"There is no kind {kind!r}. Name one of: {', '.join(sorted(offered))}.")
    return offered[kind]
