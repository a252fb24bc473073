"""A run's results.json: every study's estimates, findings and notes."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from innersay.common.documents import Document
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
    """Returns what results.json holds.

    Args:
        studies: Each study's `Analysis.document()`, by the study's name.
    """
    return {"format": RESULTS_FORMAT, "studies": studies}


def read_results(folder: Path) -> Document:
    """Returns a run's results as plain JSON, after checking that no key is missing.

    Args:
        folder: The run's folder.
    """
    document = read_document(folder, RESULTS)
    try:
        _Results.model_validate(document)
    except ValidationError as error:
        raise malformed(folder / RESULTS, error) from None
    return document
