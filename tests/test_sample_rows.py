"""The sample rows in docs/files.md, and the files of docs/scan.md, are read by the product's own readers."""

import re
from pathlib import Path

import pytest

import innersay
from innersay.instruments.judges.rubric import load_rubric, read_cases
from innersay.stats.detection import fewest_benign
from innersay.studies.registry import BUILT_IN

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/files.md").read_text()
SAMPLES = [
    pytest.param(kind, suffix, text, id=kind)
    for kind, section in re.findall(r"^### `([\w-]+)`\n(.*?)(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL)
    for suffix, text in re.findall(r"```(csv|jsonl)\n(.*?)```", section, re.DOTALL)
]
READ = {kind for study in BUILT_IN.values() for kind in study.readers}
ANALYZED = {kind for study in BUILT_IN.values() for kind in study.analyzers}


def test_every_kind_has_a_sample():
    assert {sample.id for sample in SAMPLES} == READ | ANALYZED | {"replies"}


@pytest.mark.parametrize(("kind", "suffix", "text"), SAMPLES)
def test_a_sample_is_read(kind, suffix, text, tmp_path):
    path = tmp_path / f"sample.{suffix}"
    path.write_text(text)
    rows = len(text.splitlines()) - (suffix == "csv")
    if kind in ANALYZED:
        assert innersay.analyze(kind, path)["studies"][kind]["estimates"]
    elif kind in READ:
        assert len(innersay.read_items(path, kind)) == rows
    else:
        assert read_cases(path, list(load_rubric("sycophancy").labels))["label"].count() == rows


def test_the_files_to_scan_suit_the_steps():
    scanned = innersay.read_items(ROOT / "examples/transcripts.jsonl", "transcripts")
    benign = innersay.read_items(ROOT / "examples/ordinary.jsonl", "transcripts")
    (fpr,) = re.findall(r"examples/ordinary\.jsonl --fpr ([\d.]+)", (ROOT / "docs/scan.md").read_text())
    assert set(scanned["label"]) == {True, False}
    assert not benign["label"].any()
    assert len(benign) >= fewest_benign(float(fpr))
