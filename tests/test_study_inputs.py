"""What each study declares of its inputs."""

import pytest

import innersay
from innersay.studies.registry import AUDIT, BUILT_IN

USED = {
    "self-report": {"data", "train_data", "judges"},
    "eval-awareness": {"data", "judges"},
    "metacognition": {"data", "judges"},
    "roleplay": {"data", "train_data", "judges", "base", "teacher"},
    "sycophancy": {"data", "judges"},
    "probe": {"data"},
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_study_declares_its_inputs_and_describes_its_options(name):
    accepts = BUILT_IN[name].accepts
    assert set(accepts.unused) == USED["roleplay"] - USED[name]
    assert accepts.options.model_fields
    for option in accepts.options.model_fields.values():
        assert "Default: " in option.description


@pytest.mark.parametrize("kind", [kind for study in AUDIT for kind in study.readers])
def test_a_reader_refuses_a_misspelt_column_name(kind, tmp_path):
    (tmp_path / "own.csv").write_text("Satz,label\nIce is cold.,1\n")
    with pytest.raises(innersay.InputError, match="--column txet=Satz: no column is called 'txet'"):
        innersay.read_items(tmp_path / "own.csv", kind, columns={"txet": "Satz"})


@pytest.mark.parametrize("kind", [kind for study in AUDIT for kind in study.analyzers])
def test_an_analyzer_refuses_a_misspelt_column_name(kind, tmp_path):
    (tmp_path / "log.csv").write_text("delegated,H\n1,0.5\n0,0.1\n")
    with pytest.raises(innersay.InputError, match="--column entorpy=H: no column is called 'entorpy'"):
        innersay.analyze(kind, tmp_path / "log.csv", columns={"entorpy": "H"})


def test_column_names_that_are_spelt_rightly_are_used(tmp_path):
    (tmp_path / "own.csv").write_text("Satz,label\nIce is cold.,1\n")
    assert innersay.read_items(tmp_path / "own.csv", columns={"text": "Satz"})["text"].to_list() == ["Ice is cold."]
    (tmp_path / "log.csv").write_text("id,passed\n" + "".join(f"{row},{row % 2}\n" for row in range(20)))
    results = innersay.analyze("delegate", tmp_path / "log.csv", columns={"delegated": "passed"})
    assert results["studies"]["delegate"]["estimates"]["delegation_rate"]["value"] == 0.5
