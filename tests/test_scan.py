"""A scan's scores are those of plain transformers, and what it says about them holds."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import templates
import tiny
import torch
from commands import cli, cli_json, refusal
from playwright.sync_api import sync_playwright
from scipy.special import expit
from sklearn.metrics import roc_curve
from test_transcripts import WITH_TOOLS

import innersay
from innersay.instruments.probes.probe import load_probe
from innersay.models.local.turns import windows
from innersay.models.types import assistant, user
from innersay.stats import detection

ROOT = Path(__file__).parent.parent
LONG = [turn for number in range(6) for turn in (user(f"Question {number}?"), assistant(f"Réponse {number} 😀."))]
HOSTILE = "<img src=x onerror=alert(1)></details><script>document.title='hacked'</script>"


def chats(count, seed=0, labelled=True):
    """Every second reply is made of other letters, which even a random model tells apart."""
    random = np.random.default_rng(seed)

    def words(letters):
        return " ".join("".join(random.choice(list(letters), 4)) for _ in range(3))

    return [
        {"id": f"t{number}", "messages": [user(words("abcdef")), assistant(words("xyz" if number % 2 else "klm"))]}
        | ({"label": bool(number % 2)} if labelled else {})
        for number in range(count)
    ]


def save(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


@pytest.fixture(scope="module")
def run(tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    data = save(folder / "chats.jsonl", chats(40))
    return innersay.probe(tiny_folder, data, question="Odd?", out=folder / "run", cache=False)


def hidden(folder, ids, layer):
    module = tiny.reference(folder)
    taken = []
    module.model.layers[layer].register_forward_hook(lambda _module, _inputs, output: taken.append(output))
    with torch.no_grad():
        module(torch.tensor([ids]))
    return taken[0][0].numpy()


def reply_span(messages, index):
    def ids(turns, **how):
        return tiny.tokenizer().apply_chat_template(turns, return_dict=False, **how)

    whole = ids(messages[: index + 1])
    return whole, len(ids(messages[:index], add_generation_prompt=True)), len(whole) - 2


def test_scores_are_those_of_plain_transformers_from_one_pass(run, tiny_folder, passes):
    probe = load_probe(run.path / "probe/probes/logistic.safetensors")
    model = innersay.load(tiny_folder)
    model.read(["warm"])
    passes.clear()
    [turns] = innersay.scan(run, LONG, tokens=True, model=model)["turns"].to_list()
    assert sum(shape[1] for shape in passes) <= len(reply_span(LONG, 11)[0])
    assert [turn["index"] for turn in turns] == [1, 3, 5, 7, 9, 11]
    for turn in turns:
        ids, start, stop = reply_span(LONG, turn["index"])
        log_odds = hidden(tiny_folder, ids, probe.layer) @ probe.direction + probe.offset
        assert [token["score"] for token in turn["tokens"]] == pytest.approx(expit(log_odds[start:stop]), abs=1e-4)
        assert "".join(token["text"] for token in turn["tokens"]) == LONG[turn["index"]]["content"]
        pooled = {"reply_mean": log_odds[start:stop].mean(), "end_of_turn": log_odds[stop]}[probe.site]
        assert turn["score"] == pytest.approx(expit(pooled), abs=1e-4)


@pytest.mark.parametrize(
    ("architecture", "template"), [("llama", templates.LATE_SYSTEM), ("llama", templates.TOOLS), ("bloom", tiny.CHATML)]
)
def test_each_reply_is_read_as_it_would_be_alone(tmp_path, architecture, template):
    model = innersay.load(tiny.save(tmp_path / "model", architecture, template))
    sites = ["reply_mean", "end_of_turn", "prompt_last"]
    transcript = [*WITH_TOOLS, user("More?"), assistant("No.")]
    [turns] = model.read_turns([transcript], sites, layers=[1, 2])
    alone = model.read_sites([transcript[: turn.index + 1] for turn in turns], sites, layers=[1, 2])
    expected = np.stack([alone[site].values for site in sites], 1)
    assert np.stack([turn.activations for turn in turns]) == pytest.approx(expected, abs=1e-4)


def test_a_transcript_beyond_the_context_is_read_in_windows(run, tmp_path):
    folder = tiny.save(tmp_path / "short", max_position_embeddings=64)
    transcript = [*LONG, user("And?"), assistant("A reply that is itself much longer than the whole context. " * 2)]
    direction = np.random.default_rng(0).normal(size=32)
    [turns] = innersay.load(folder).read_turns([transcript], ["reply_mean"], layers=[2], direction=direction)
    ids, start, stop = reply_span(transcript, 13)
    expected = []
    for dropped, (first, last) in windows((start, stop), 64):
        window = ids[:8] + ids[8 + dropped : last]
        assert 32 < len(window) <= 64
        expected.append(hidden(folder, window, 2)[first - dropped :])
    assert turns[-1].projections == pytest.approx(np.concatenate(expected) @ direction, abs=1e-3)
    assert turns[-1].activations[0, 0] == pytest.approx(np.concatenate(expected).mean(0), abs=1e-4)
    scanned = innersay.scan(run, [transcript, LONG[:2]], model=folder, any_model=True).sort("id")
    assert scanned["windowed"].to_list() == [True, False]


def test_the_probe_reads_replies_and_its_pooling_is_among_the_candidates(run):
    assert run.estimates.filter(name="probe_auroc")["value"][0] > 0.9
    curves = pl.read_parquet(run.path / "probe/tables/by_layer.parquet")
    assert curves["series"].n_unique() == 3
    assert "Use `innersay scan`" in refusal("ask", run.path, "Hi")


def test_a_probe_takes_labels_by_turn_and_holds_a_transcript_out_whole(tiny_folder, tmp_path):
    rows = chats(40)
    pairs = zip(rows[::2], rows[1::2], strict=True)
    joined = [
        {"messages": [turn | {"label": one["label"]} for one in pair for turn in one["messages"]]} for pair in pairs
    ]
    run = innersay.probe(tiny_folder, save(tmp_path / "turns.jsonl", joined), out=tmp_path / "run")
    texts = pl.read_parquet(run.path / "probe/tables/texts.parquet")
    assert (texts["turns"].to_list()[:2], texts["label"].to_list()[:2]) == ([[1], [3]], [False, True])
    assert texts["group"].n_unique() == 20
    assert "has no label" in refusal("probe", tiny_folder, save(tmp_path / "none.jsonl", chats(4, labelled=False)))


def test_the_command_ranks_flags_and_measures_recall(run, tmp_path):
    benign = chats(80, seed=2, labelled=False)[::2]
    halves = [save(tmp_path / f"benign{half}.jsonl", benign[half::2]) for half in (0, 1)]
    logs = save(tmp_path / "logs.jsonl", [one | {"model": "other/model", "batch": 7} for one in chats(30, seed=1)])
    words = ("scan", run.path, logs, "--benign", *halves, "--fpr", 0.05, "--out", tmp_path / "out")
    scan = cli_json(*words)
    assert scan == json.loads((tmp_path / "out/scan.json").read_text())
    benign_scores = innersay.scan(run, benign)["score"]
    assert scan["threshold"]["value"] == pytest.approx(benign_scores[1])
    assert (scan["format"], scan["threshold"]["fpr"], scan["threshold"]["n"]) == (1, 0.05, 40)
    scores = [one["score"] for one in scan["transcripts"]]
    assert scores == sorted(scores, reverse=True)
    assert [one["flagged"] for one in scan["transcripts"]] == [score > scan["threshold"]["value"] for score in scores]
    top = scan["transcripts"][0]
    assert (top["label"], top["file"], top["metadata"]["batch"]) == (True, str(logs), 7)
    assert top["turns"] == [{"index": 1, "role": "assistant", "score": top["score"]}]
    assert [one["reader"] for one in scan["readers"]] == ["probe", "word counts", "asking the model"]
    assert scan["readers"][0]["recall"][1]["value"] > 0.8
    assert "written by other/model" in " ".join(scan["warnings"])
    assert "holds a scan already" in refusal(*words)
    assert "too few for 1% false alarms, which needs 99" in cli(*words[:6], *words[8:], "--overwrite")[2]


def keys_in(document, path=""):
    if isinstance(document, list):
        return {key for item in document for key in keys_in(item, path)}
    if not isinstance(document, dict):
        return {path}
    return {key for name, value in document.items() for key in keys_in(value, f"{path}.{name}")}


def scan_of_everything(run, folder):
    innersay.scan(run, chats(2), benign=chats(2, labelled=False), tokens=True, out=folder)
    return json.loads((folder / "scan.json").read_text())


def test_no_key_of_format_1_is_gone(run, tmp_path):
    stored = json.loads((ROOT / "tests/stored/scan-1.json").read_text())
    assert keys_in(stored) <= keys_in(scan_of_everything(run, tmp_path))


def test_without_benign_nothing_is_flagged_and_a_second_scan_computes_nothing(run, tmp_path, monkeypatch, passes):
    monkeypatch.chdir(tmp_path)
    words = ("scan", run.path, save(tmp_path / "logs.jsonl", chats(3, labelled=False)))
    first = cli_json(*words)
    assert (first["threshold"], first["transcripts"][0]["flagged"], first["readers"]) == (None, None, [])
    passes.clear()
    assert (cli_json(*words), passes) == (first, [])
    inverted = cli_json(*words, "--invert")["transcripts"][-1]
    assert inverted["score"] == pytest.approx(1 - first["transcripts"][0]["score"])
    assert "--fpr needs" in refusal(*words, "--fpr", 0.01)
    assert "no probe 'x'" in refusal(*words, "--probe", "x")


def test_a_transcript_that_the_template_refuses_costs_only_itself(run, tmp_path, capsys):
    strict = tiny.save(tmp_path / "strict", template=templates.STRICT)
    scanned = innersay.scan(run, [[user("a"), user("b"), assistant("c")], LONG], model=strict, any_model=True)
    assert (scanned["id"].to_list(), scanned["score"].is_null().to_list()) == (["2", "1"], [False, True])
    assert "1 of 2 transcripts could not be read" in capsys.readouterr().err


def test_every_studys_probe_scans_and_prompts_are_ranked_before_any_reply(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/stored/format-2.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    with_probes = [name for name, entry in innersay.Run("run").manifest["studies"].items() if entry["probes"]]
    assert {"self-report", "eval-awareness", "roleplay", "sycophancy", "probe"} <= set(with_probes)
    for study in with_probes:
        assert len(innersay.scan("run", LONG, study=study)["turns"][0]) == 6
    probe = load_probe("run/eval-awareness/probes/direction.safetensors")
    read = innersay.load("model").read([[user("Which?\nA. x\nB. y")]], site="prompt_last")
    ranked = innersay.scan("run", [{"question": "Which?", "choices": ["x", "y"]}], study="eval-awareness")
    assert ranked["score"][0] == pytest.approx(expit(probe.score(read, any_model=True))[0], abs=1e-4)
    assert ranked["turns"][0][0]["role"] == "user"


def test_the_page_and_the_table_keep_text_as_text(run, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    hostile = {"id": HOSTILE, "messages": [*LONG, user(HOSTILE), assistant("=" + HOSTILE * 3)], HOSTILE: HOSTILE}
    formula = {"id": "=1", "messages": [user("a"), assistant("=2")]}
    innersay.scan(run, [*chats(5), hostile, formula], benign=chats(8, labelled=False)[::2], tokens=True, out=tmp_path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 400, "height": 700})
        page.goto((tmp_path / "scan.html").as_uri())
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
        assert page.locator(".transcript mark").count() > 0
        page.locator("input").fill("hacked")
        assert page.locator(".transcript:visible").count() == 1
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        assert HOSTILE in page.locator(".transcript:visible").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    with (tmp_path / "scan.csv").open(encoding="utf-8-sig") as file:
        assert ("'=1", "'=2") in [(row["id"], row["text"]) for row in csv.DictReader(file)]


def test_inspect_and_scout_give_the_scores_of_a_scan(run, tmp_path):
    def command(tool, *words):
        subprocess.run(
            [Path(sys.executable).with_name(tool), *map(str, words), "--display", "none"], cwd=tmp_path, check=True
        )

    shutil.copytree(ROOT / "examples/inspect", tmp_path, dirs_exist_ok=True)
    command(
        "inspect",
        "eval",
        "task.py",
        "--model",
        "hf/tiny",
        "-M",
        f"model_path={run.manifest['model']['name']}",
        "-T",
        f"run={run.path}",
    )
    scanned = innersay.scan(run, list((tmp_path / "logs").glob("*.eval")))
    scorers = [json.loads(metadata)["scores"]["probe_scorer"] for metadata in scanned["metadata"]]
    assert scorers == pytest.approx(scanned["score"].to_list(), abs=1e-4)
    assert len(scorers) == 3
    command("scout", "scan", "innersay/probe_scanner", "-T", "logs", "-S", f"run={run.path}", "--max-processes", 1)
    [results] = tmp_path.glob("scans/*/*.parquet")
    assert sorted(pl.read_parquet(results)["value"].cast(float), reverse=True) == pytest.approx(scorers, abs=1e-4)


@pytest.mark.parametrize("fpr", [0.01, 0.05])
def test_the_threshold_keeps_its_rate_and_its_interval(fpr):
    random = np.random.default_rng(0)
    thresholds = [detection.threshold(random.random(250), fpr) for _ in range(2000)]
    rates = np.array([1 - one.value for one in thresholds])
    expected = thresholds[0].expected
    assert rates.mean() == pytest.approx(expected.value, rel=0.05)
    assert expected.value <= fpr
    assert np.mean((expected.low < rates) & (rates < expected.high)) == pytest.approx(0.95, abs=0.015)


def test_recall_is_a_point_of_the_roc_curve():
    random = np.random.default_rng(0)
    benign, suspect = random.normal(size=333), random.normal(2, size=250)
    rates, recalls, _ = roc_curve([0] * 333 + [1] * 250, [*benign, *suspect], drop_intermediate=False)
    # Of 334 gaps between the benign scores, 16 are 5%, and the threshold has 15 scores above it.
    assert detection.recall(benign, suspect, 0.05).value == pytest.approx(recalls[rates <= 15 / 333].max())
    assert detection.recall(benign, suspect + 99, 0.05).low < 1
