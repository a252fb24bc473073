"""Saved runs side by side. Differences are each run minus the first, and changes go from run to run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.stats.association import cosine
from innersay.stats.contrasts import contrast, slope_weights
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check, Claim, check
from innersay.store.folder import RunFolder
from innersay.store.manifest import ModelRecord
from innersay.studies.registry import describe, find_study
from innersay.study import storage
from innersay.study.changes import Change, Step, decide_change
from innersay.study.results import Analysis

FORMAT = 1
# What changes a result besides the model itself.
MODEL_SETTINGS = {"dtype", "thinking_budget"}
# Runs that differ in one of these were measured in different ways, so no change between them is decided.
PROTOCOL = ("size", "options", "judges", "thinking_budget")
# The same holds for these, unless the items are the same all the same.
FILES = ("data", "train_data", "columns")


@dataclass(frozen=True)
class _Side:
    """One run's part in the comparison of one study."""

    label: str
    analysis: Analysis
    settings: Document
    parameters: int


def side_by_side(runs: Sequence[RunFolder]) -> Document:
    """Returns what comparison.json holds.

    Args:
        runs: Two or more runs, in order of size or stage.
    """
    labelled = dict(zip(_labels(runs), runs, strict=True))
    held = {label: run.results() for label, run in labelled.items()}
    studies = {}
    warnings = []
    for study in dict.fromkeys(name for names in held.values() for name in names):
        having = [label for label, names in held.items() if study in names]
        if len(having) < len(runs):
            warnings.append(f"Only {', '.join(having)} ran {study}.")
        if len(having) > 1:
            sides = [_side(label, labelled[label], study) for label in having]
            title = describe(study, labelled[having[0]].manifest.studies[study]).title
            studies[study] = {"title": title, **_study(sides), "changes": list(_changes(study, sides))}
            warnings += _warnings(study, sides)
    if not studies:
        raise InputError(f"The runs have no study in common. {' '.join(warnings)} Name runs of one study.")
    listed = [
        {"label": label, "path": str(run.path), "model": run.manifest.model.model_dump()}
        for label, run in labelled.items()
    ]
    return {"format": FORMAT, "runs": listed, "warnings": warnings, "studies": studies}


def _short_name(model: ModelRecord) -> str:
    parts = [name.rstrip("/").split("/")[-1] for name in (model.name, model.adapter) if name]
    return "+".join(parts)


def _labels(runs: Sequence[RunFolder]) -> list[str]:
    """The shortest names that tell the runs apart."""
    by_model = [_short_name(run.manifest.model) for run in runs]
    by_folder = [run.path.name for run in runs]
    for labels in (by_model, by_folder):
        if len(set(labels)) == len(runs):
            return labels
    return [f"{number}: {name}" for number, name in enumerate(by_model, 1)]


def _side(label: str, run: RunFolder, study: str) -> _Side:
    model = run.manifest.model
    settings = run.manifest.studies[study].request.model_dump(mode="json") | model.model_dump(include=MODEL_SETTINGS)
    return _Side(label, storage.load_analysis(run, study), settings, model.parameters)


def _study(sides: Sequence[_Side]) -> Document:
    same_items = all(side.settings["items"] == sides[0].settings["items"] for side in sides)
    sizes = [side.parameters for side in sides]
    if all(sizes) and len(set(sizes)) == len(sizes):
        trend_over = "a tenfold size"
        weights = slope_weights(np.log10(sizes))
    else:
        trend_over = "one step in the order given"
        weights = slope_weights(range(len(sides)))
    estimates = {}
    for name in sides[0].analysis.estimates:
        if all(name in side.analysis.estimates for side in sides):
            estimates[name] = _across_runs([side.analysis.estimates[name] for side in sides], weights, same_items)
    return {
        "runs": [side.label for side in sides],
        "trend_over": trend_over,
        "findings": _findings(sides, estimates),
        "estimates": estimates,
        "differences": _differences(sides),
        "cosines": list(_cosines(sides)),
    }


def _across_runs(each: Sequence[Estimate], weights: np.ndarray, same_items: bool) -> Document:
    first, *rest = each
    return {
        "values": [estimate.document() for estimate in each],
        "differences": [contrast([first, other], (-1, 1), same_items).document() for other in rest],
        "trend": contrast(each, weights, same_items).document() if len(each) > 2 else None,
    }


def _findings(sides: Sequence[_Side], shared_estimates: Document) -> Document:
    findings: Document = {}
    for place, side in enumerate(sides):
        for finding in side.analysis.findings:
            blank = {"question": finding.question, "verdicts": [None] * len(sides), "estimates": []}
            entry = findings.setdefault(finding.id, blank)
            entry["verdicts"][place] = finding.verdict
            for name in finding.estimates:
                if name in shared_estimates and name not in entry["estimates"]:
                    entry["estimates"].append(name)
    return findings


def _changes(name: str, sides: Sequence[_Side]) -> Iterator[Document]:
    """Yields the verdict on each change that the study declares."""
    study = find_study(name)
    steps = _steps(sides)
    for change in study.changes if study else ():
        yield from (_decided(change, step, chances=len(steps)) for step in steps)


def _differences(sides: Sequence[_Side]) -> list[Document]:
    """Returns a verdict on the difference in each estimate that decides a finding, by its smallest effect."""
    changes: dict[str, Change] = {}
    for finding in sides[0].analysis.findings:
        for name in finding.estimates:
            question = f"Does {name} differ? It decides: {finding.question}"
            claim = Claim(finding.id, question, "The size of the difference", finding.smallest_effect, finding.reading)
            if all(name in side.analysis.estimates for side in sides):
                changes.setdefault(name, Change(claim, name, finding.id))
    steps = _steps(sides)
    return [_decided(change, step, chances=len(steps) * len(changes)) for change in changes.values() for step in steps]


def _decided(change: Change, step: Step, chances: int) -> Document:
    return decide_change(change, step, chances).document() | {"runs": list(step.labels), "estimate": change.estimate}


def _steps(sides: Sequence[_Side]) -> list[Step]:
    """From each run to the next, and from the first to the last, since small steps may add up."""
    steps = [_step(earlier, later) for earlier, later in pairwise(sides)]
    if len(sides) > 2:
        steps.append(_step(sides[0], sides[-1]))
    return steps


def _step(earlier: _Side, later: _Side) -> Step:
    same_items = earlier.settings["items"] == later.settings["items"]
    alike = _measured_alike(earlier, later, PROTOCOL if same_items else (*PROTOCOL, *FILES))
    return Step((earlier.label, later.label), (earlier.analysis, later.analysis), same_items, [alike])


def _measured_alike(earlier: _Side, later: _Side, keys: Sequence[str]) -> Check:
    differing = ", ".join(key for key in keys if earlier.settings[key] != later.settings[key])
    fails = f"The runs differ in {differing}, so a difference need not be the models'."
    return check("measured alike", not differing, "The runs were measured in the same way.", fails, "a new run")


def _directions(analysis: Analysis) -> dict[str, tuple[int, np.ndarray]]:
    """Each probe and steering vector by name, with its layer."""
    found = {f"{name} probe": (probe.layer, probe.direction) for name, probe in analysis.probes.items()}
    if "vectors" in analysis.tables:
        for name, layer, vector in analysis.tables["vectors"].select("direction", "layer", "vector").rows():
            found[f"{name}, layer {layer}"] = (layer, np.array(vector))
    return found


def _cosines(sides: Sequence[_Side]) -> Iterator[Document]:
    for first, second in combinations(sides, 2):
        theirs = _directions(second.analysis)
        for name, (layer, vector) in _directions(first.analysis).items():
            if name not in theirs:
                continue
            other_layer, other_vector = theirs[name]
            if len(vector) == len(other_vector):
                yield {
                    "direction": name,
                    "runs": [first.label, second.label],
                    "layers": [layer, other_layer],
                    "cosine": float(cosine(vector, other_vector)),
                }


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={_shown(one)}" for key, one in value.items()]
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return str(value)


def _warnings(study: str, sides: Sequence[_Side]) -> Iterator[str]:
    for key, first in sides[0].settings.items():
        if all(side.settings[key] == first for side in sides):
            continue
        if key == "items":
            yield f"The {study} runs differ in items, so differences are unpaired."
        else:
            values = "; ".join(f"{side.label}: {_shown(side.settings[key])}" for side in sides)
            yield f"The {study} runs differ in {key} ({values})."
