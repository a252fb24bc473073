"""The recipe that sets runs beside the papers' results."""

import runpy
import tarfile
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import innersay
from innersay.report.published import PUBLISHED, Replication

TESTS = Path(__file__).parent
RECIPE = runpy.run_path(str(TESTS.parent / "recipes/papers/tables.py"))


@pytest.mark.parametrize(
    ("verdict", "paper_found", "expected"),
    [
        ("found", True, "agrees"),
        ("not found", False, "agrees"),
        ("found", False, "differs"),
        ("not found", True, "differs"),
        ("cannot tell", True, "out of reach"),
        ("cannot tell", False, "out of reach"),
    ],
)
def test_only_a_decided_finding_agrees_or_differs(verdict, paper_found, expected):
    assert Replication("", paper_found, SimpleNamespace(verdict=verdict)).standing == expected


def test_every_published_result_gets_a_row_with_the_outcome_of_its_finding(tmp_path):
    with tarfile.open(TESTS / "stored/format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = innersay.Run(tmp_path / "run")
    outcomes = {(study, name): outcome for study, name, outcome in run.findings.select("study", "id", "outcome").rows()}
    for (study,), published in pl.read_csv(PUBLISHED).group_by("study"):
        table = RECIPE["table"](study, [run])
        assert RECIPE["TABLE"].fullmatch(table)
        for name, row in zip(published["finding"], table.splitlines()[2:], strict=True):
            assert f": {outcomes[study, name]}" in row.split("|")[3]
