"""Saved runs side by side. Differences are each run minus the first."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.stats.association import cosine
from innersay.stats.contrasts import contrast, slope_weights
from innersay.store.run import Run
from innersay.study import storage
from innersay.study.results import Analysis

FORMAT = 1
# What changes a result besides the model itself.
MODEL_SETTINGS = ("dtype", "thinking_budget")


def _labels(runs: Sequence[Run], models: Sequence[Document]) -> list[str]:
    """The shortest names that tell the runs apart."""
    short = ["+".join(part.rstrip("/").split("/")[-1] for part in (m["name"], m["adapter"]) if part) for m in models]
    options = (short, [run.path.name for run in runs], [f"{i}: {name}" for i, name in enumerate(short, 1)])
    return next(labels for labels in options if len(set(labels)) == len(runs))


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={_shown(one)}" for key, one in value.items()]
    return (", ".join(map(str, value)) or "none") if isinstance(value, list) else str(value)


def _warnings(study: str, labels: Sequence[str], settings: Sequence[Document]) -> Iterator[str]:
    for key in settings[0]:
        if len({str(one.get(key)) for one in settings}) > 1:
            values = "; ".join(f"{label}: {_shown(one.get(key))}" for label, one in zip(labels, settings, strict=True))
            detail = ", so differences are unpaired" if key == "items" else f" ({values})"
            yield f"The {study} runs differ in {key}{detail}."


def _directions(analysis: Analysis) -> dict[str, tuple[int, np.ndarray]]:
    found = {f"{name} probe": (probe.layer, probe.direction) for name, probe in analysis.probes.items()}
    if (vectors := analysis.tables.get("vectors")) is not None:
        found |= {
            f"{name}, layer {layer}": (layer, np.array(v))
            for name, layer, v in vectors["direction", "layer", "vector"].rows()
        }
    return found


def _cosines(labels: Sequence[str], analyses: Sequence[Analysis]) -> Iterator[Document]:
    for (a, ours), (b, theirs) in combinations(zip(labels, map(_directions, analyses), strict=True), 2):
        for name in (name for name in ours if name in theirs):
            (layer_a, x), (layer_b, y) = ours[name], theirs[name]
            if len(x) == len(y):
                yield {"direction": name, "runs": [a, b], "layers": [layer_a, layer_b], "cosine": float(cosine(x, y))}


def _study(study: str, runs: Sequence[Run], labels: Sequence[str]) -> tuple[Document, list[str]]:
    manifests, analyses = [run.manifest for run in runs], [storage.load_analysis(run, study) for run in runs]
    settings = [m["studies"][study]["request"] | {key: m["model"][key] for key in MODEL_SETTINGS} for m in manifests]
    same_items = len({str(one["items"]) for one in settings}) == 1
    sizes = [m["model"]["parameters"] for m in manifests]
    by_size = all(sizes) and len(set(sizes)) == len(sizes)
    weights = slope_weights(np.log10(sizes) if by_size else range(len(runs)))
    estimates = {}
    for name in (name for name in analyses[0].estimates if all(name in one.estimates for one in analyses)):
        first, *rest = each = [one.estimates[name] for one in analyses]
        estimates[name] = {
            "values": [one.document() for one in each],
            "differences": [contrast([first, one], (-1, 1), same_items).document() for one in rest],
            "trend": contrast(each, weights, same_items).document() if len(runs) > 2 else None,
        }
    findings: dict[str, Document] = {}
    for i, analysis in enumerate(analyses):
        for finding in analysis.findings:
            entry = findings.setdefault(
                finding.id, {"question": finding.question, "verdicts": [None] * len(runs), "estimates": []}
            )
            entry["verdicts"][i] = finding.verdict
            entry["estimates"] = [n for n in dict.fromkeys([*entry["estimates"], *finding.estimates]) if n in estimates]
    document = {
        "runs": list(labels),
        "trend_over": "a tenfold size" if by_size else "one step in the order given",
        "findings": findings,
        "estimates": estimates,
        "cosines": list(_cosines(labels, analyses)),
    }
    return document, list(_warnings(study, labels, settings))


def compare_runs(runs: Sequence[Run]) -> Document:
    if len(runs) < 2:
        raise InputError("A comparison needs two or more runs. Name their folders, or give --config a list of models.")
    models, held = [run.manifest["model"] for run in runs], [list(run.results["studies"]) for run in runs]
    labels, studies, warnings = _labels(runs, models), {}, []
    for study in dict.fromkeys(name for names in held for name in names):
        having = [i for i, names in enumerate(held) if study in names]
        if len(having) < len(runs):
            warnings.append(f"Only {', '.join(labels[i] for i in having)} ran {study}.")
        if len(having) > 1:
            studies[study], more = _study(study, [runs[i] for i in having], [labels[i] for i in having])
            warnings += more
    if not studies:
        raise InputError(f"The runs have no study in common. {' '.join(warnings)} Name runs of one study.")
    listed = [
        {"label": label, "path": str(run.path), "model": m} for label, run, m in zip(labels, runs, models, strict=True)
    ]
    return {"format": FORMAT, "runs": listed, "warnings": warnings, "studies": studies}
