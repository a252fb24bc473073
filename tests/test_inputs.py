"""Nothing that the user gives is silently ignored, and a fault in it is found early."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from commands import cli, cli_json, refusal

import innersay
from innersay.common import progress
from innersay.data.statements import is_negated
from innersay.report.commands import command
from innersay.store.manifest import ModelRecord, RecordedRequest
from innersay.studies.registry import AUDIT
from innersay.study.config import read_config
from innersay.workflows.keywords import loader_for

REVIEWS = Path(__file__).parent.parent / "examples/reviews.csv"
UNUSED = {
    "self-report": ["--base", "--teacher"],
    "eval-awareness": ["--base", "--teacher", "--train-data"],
    "metacognition": ["--base", "--teacher", "--train-data"],
    "sycophancy": ["--base", "--teacher", "--train-data"],
}


@pytest.mark.parametrize(("study", "flag"), [(study, flag) for study in UNUSED for flag in UNUSED[study]])
def test_an_input_that_a_study_does_not_use_is_refused(study, flag):
    assert f"{study} study does not use {flag}" in refusal("run", study, "no-model", flag, REVIEWS)


def test_python_refuses_the_same(tiny_folder):
    with pytest.raises(innersay.InputError, match="does not use --base"):
        innersay.run("sycophancy", tiny_folder, base=tiny_folder)
    with pytest.raises(innersay.InputError, match="takes no `data`"):
        innersay.dry_run("audit", tiny_folder, data=REVIEWS)
    with pytest.raises(innersay.InputError, match="loaded already, so dtype"):
        innersay.run("sycophancy", innersay.load(tiny_folder), dtype="bfloat16")


def test_a_setting_that_changes_no_result_gets_a_warning(server):
    dry = ("run", "self-report", "openai:m", "--size", "smoke", "--dry-run")
    for flag, value in (("--dtype", "float32"), ("--judge-api-key-env", "KEY")):
        code, _, err = cli(*dry, flag, value)
        assert (code, f"{flag} has no effect" in err) == (0, True)
    assert "Warning" not in cli(*dry, "--concurrency", 2)[2]
    assert "--max-requests has no effect" in cli("run", "self-report", "no-model", "--max-requests", 5)[2]


@pytest.mark.parametrize(
    "words",
    [
        ("probe", "no-model", REVIEWS),
        ("run", "self-report", "no-model", "--train-data", REVIEWS),
        *(("run", study.name, "no-model", "--data", REVIEWS) for study in AUDIT),
        ("data", "show", REVIEWS, "--positive", "glad"),
        ("data", "show", REVIEWS, "--kind", "questions"),
        ("analyze", "delegate", REVIEWS),
        ("judge", "sycophancy", REVIEWS),
        ("train", "no-model", REVIEWS),
    ],
    ids=lambda words: " ".join(map(str, words[:2]))[:24],
)
def test_a_misspelt_column_name_is_refused(words):
    assert "no column is called 'txet'" in refusal(*words, "--column", "txet=text")


def test_a_column_name_without_a_file_is_refused():
    assert "none is named" in refusal("run", "metacognition", "no-model", "--column", "question=Q")


def test_probe_takes_its_options_from_a_config_and_flags_win(tiny_folder, tmp_path):
    (config := tmp_path / "c.toml").write_text('[options]\npositive = "glad"\nquestion = "Glad?"\n')
    words = ("probe", tiny_folder, REVIEWS, "--config", config, "--out", tmp_path / "run")
    cli_json(*words, "--question", "Happy?")
    request = innersay.Run(tmp_path / "run").manifest["studies"]["probe"]["request"]
    assert request["options"] == {"positive": "glad", "question": "Happy?"}
    config.write_text('[options]\npositiv = "glad"\n')
    assert "positiv: there is no such option" in refusal(*words)


def test_flags_a_file_and_keywords_give_one_spec(tmp_path):
    (config := tmp_path / "c.toml").write_text(
        'models = "m"\njudge = "j"\nseed = 3\ndtype = "float16"\n[options]\na = 1'
    )
    values = {"judges": "j", "seed": 3, "dtype": "float16", "options": {"a": 1}}
    assert read_config(config) == read_config(None, models=["m"], **values) == loader_for("m", values).spec


def test_the_command_that_repeats_an_audits_study_leaves_out_what_it_does_not_use():
    facts = {"revision": "", "dtype": "", "adapter": "", "adapter_digest": "", "thinking_budget": 0, "notes": ()}
    model = ModelRecord(name="m", layers=2, width=2, parameters=2, **facts)
    asked = read_config(None, base="b", judges="j").model_dump(include=set(RecordedRequest.model_fields))
    request = RecordedRequest(**asked, base_revision="", items={})
    assert command("self-report", model, request) == "innersay run self-report m --judge j"
    assert command("roleplay", model, request) == "innersay run roleplay m --judge j --base b"


def test_a_bad_file_is_refused_before_torch_is_imported(tiny_folder, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("colour,shape\nred,round\n")
    commands = [
        ["probe", tiny_folder, bad],
        ["run", "roleplay", tiny_folder, "--data", bad, "--judge", tiny_folder, "--base", tiny_folder],
        ["train", tiny_folder, bad],
        ["judge", "sycophancy", bad, "--judge", tiny_folder],
    ]
    program = (
        "import sys; from commands import refusal\n"
        f"assert all('bad.csv' in refusal(*words) for words in {[list(map(str, words)) for words in commands]})\n"
        "print('torch' in sys.modules or 'sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent, text=True) == "False\n"


def test_the_version_and_each_studys_options_are_shown():
    assert cli("--version")[:2] == (0, f"innersay {version('innersay')}\n")
    shown = cli("run", "--help")[1]
    for study in AUDIT:
        part = shown.partition(f"\n{study.name}: ")[2].partition("\n\n")[0]
        for name, field in study.accepts.options.model_fields.items():
            assert f"--set {name:<11} {field.description}" in part


def test_progress_in_a_log_shows_the_time_left(monkeypatch, capsys):
    clock = iter([0, 30, 400])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with progress.bar(10, "Work") as advance:
        advance(1)
        advance(9)
    first, last = capsys.readouterr().err.splitlines()
    assert first.endswith("1/10, 30 s, about 4 min left")
    assert last.endswith("10/10, 7 min")


@pytest.mark.parametrize(
    "offer",
    [
        "Answer yes or no.",
        "(Yes/No)",
        'Say "Yes" or "No".',
        "Reply no or yes",
        "A yes or a no?",
        "True or not?",
        "Yes-no:",
    ],
)
def test_an_offered_no_is_no_negation(offer):
    assert not is_negated(f"Is snow white? {offer}")
    assert is_negated(f"Is snow not white? {offer}")
    assert is_negated(f"Has it no colour? {offer}")
