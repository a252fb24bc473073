"""A run's results.json: every study's estimates, findings and notes."""

import copy
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from innersay.common.documents import Document
from innersay.stats.correction import holm
from innersay.stats.estimates import Estimate
from innersay.stats.power import FEWEST_ITEMS, items_to_settle, p_value
from innersay.store.manifest import RESULTS, malformed, read_document

RESULTS_FORMAT = 1


class _Estimate(BaseModel):
    value: float | None
    low: float | None
    high: float | None
    n: float
    method: str


class _Check(BaseModel):
    name: str
    passed: Any
    detail: str
    remedy: str


class _Finding(BaseModel):
    id: str
    question: str
    verdict: str
    reason: str
    estimates: list[str]
    smallest_effect: float
    checks: list[_Check]
    remedy: str
    reading: str
    detectable_effect: float | None


class _Study(BaseModel):
    estimates: dict[str, _Estimate]
    findings: list[_Finding]
    notes: list[str]


class _Results(BaseModel):
    studies: dict[str, _Study]


def results_document(studies: Document) -> Document:
    """Returns what results.json holds, with the findings corrected for their number in the whole run.

    Args:
        studies: Each study's `Analysis.document()`, by the study's name.
    """
    studies = copy.deepcopy(studies)
    findings = [finding for study in studies.values() for finding in study["findings"]]
    for finding, holds in zip(findings, holm([finding["p_value"] for finding in findings]), strict=True):
        finding["survives_correction"] = holds
    return {"format": RESULTS_FORMAT, "studies": studies}


def read_results(folder: Path) -> Document:
    """Returns a run's results as plain JSON, after checking that no key is missing.

    Findings that were saved without an outcome get the one that their verdict and remedy imply.

    Args:
        folder: The run's folder.
    """
    document = read_document(folder, RESULTS)
    try:
        _Results.model_validate(document)
    except ValidationError as error:
        raise malformed(folder / RESULTS, error) from None
    studies = document["studies"]
    for study in studies.values():
        study["findings"] = [_with_outcome(finding, study["estimates"]) for finding in study["findings"]]
    return document | results_document(studies)


def _with_outcome(finding: Document, estimates: Document) -> Document:
    if "outcome" in finding:
        return finding
    deciding = [Estimate.from_document(estimates[name]) for name in finding["estimates"] if name in estimates]
    added: Document = {"summary": finding["reason"], "items_needed": None, "p_value": None, "rates": []}
    if finding["verdict"] == "found":
        added["outcome"] = "effect"
        added["p_value"] = max((p_value(estimate) for estimate in deciding if estimate.known), default=None)
    elif finding["verdict"] == "not found":
        added["outcome"] = "none"
    elif finding["remedy"] == "more items":
        added["outcome"] = "open"
        needed = [items_to_settle(estimate, finding["smallest_effect"]) for estimate in deciding]
        added["items_needed"] = max(needed, default=FEWEST_ITEMS)
    else:
        added["outcome"] = "unfit"
    return finding | added
