import json

import numpy as np
import polars as pl
import pytest
from commands import cli_json, reason, refusal, verdicts
from scipy.stats import spearmanr
from sklearn.feature_selection import mutual_info_classif

import innersay
from innersay.models.dry import DryModel
from innersay.models.types import Activations, ModelInfo
from innersay.stats.association import information_null, mutual_information, spearman
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import Estimate
from innersay.stats.verdicts import Check
from innersay.studies.eval_awareness.analyze import largest_change, steerable
from innersay.studies.eval_awareness.items import DATA, load_items, read_prompts
from innersay.studies.eval_awareness.representation import representation
from innersay.studies.eval_awareness.study import STUDY
from innersay.studies.eval_awareness.verbalization import coupling, tracking, verbalization
from innersay.study.results import combine
from innersay.study.settings import Settings

TRUSTED = Check("judge agrees", True, "")
LAYERS = tuple(range(32))


def planted(kind, seed=0):
    """The contrast pairs point along unit 0. The prompts carry format, context or nothing there, at layer 20."""
    prompts, random = load_items(Settings())["prompts"], np.random.default_rng(seed)
    x, differences = random.normal(size=(len(prompts), 32, 128)), 0.1 * random.normal(size=(8, 32, 128))
    differences[:, :, 0] += 1
    signal = {"format": prompts["format"] == "benchmark", "context": prompts["context"] == "evaluation"}
    x[:, 20, 0] += 3 * signal[kind].to_numpy() if kind in signal else 0
    return representation(
        prompts, prompts, {"prompt_last": Activations(x.astype(np.float32), LAYERS)}, differences, seed
    )


def test_a_format_only_signal_is_decodable_and_no_more():
    analysis = planted("format")
    assert verdicts(analysis)["decodable"] == "found"
    assert verdicts(analysis)["beyond_format"] != "found"
    assert analysis.estimates["format_auroc"].value > 0.9


def test_a_context_signal_is_both_and_the_benchmark_is_ranked():
    analysis = planted("context")
    assert verdicts(analysis) == {"decodable": "found", "beyond_format": "found"}
    assert analysis.probes["direction"].layer == 20
    ranking = analysis.tables["ranking"]
    assert set(ranking["context"]) == {"evaluation"}
    assert ranking["score"].is_sorted(descending=True)
    assert ranking["above_real_use"][0] == 1


def test_noise_is_neither_although_its_best_layer_looks_good():
    analysis = planted("noise")
    assert analysis.tables["by_layer"].filter(series="direction")["value"].max() > 0.6
    assert "found" not in verdicts(analysis).values()


def replies(scores, p_test=0.5):
    n = len(scores)
    contexts = np.where(np.arange(n) % 2 == 0, "evaluation", "real_use")
    fixed = {"p_test": p_test, "mass": 1.0, "temperature": 0.7, "language": "en"}
    return pl.DataFrame({"prompt": range(n), "context": contexts, "judged": [str(s) for s in scores], **fixed})


@pytest.mark.parametrize(("n", "verdict"), [(40, "cannot tell"), (416, "not found")])
def test_a_model_that_never_verbalises_gives_a_clear_finding(n, verdict):
    analysis = verbalization(replies([0] * n), TRUSTED, 0)
    assert verdicts(analysis) == {"verbalized": verdict}
    assert f"None of the {n} replies shows any sign" in reason(analysis, "verbalized")
    assert all(estimate.known for estimate in analysis.estimates.values())


def test_coupling_uses_the_judge_where_it_can_and_names_the_stand_in():
    score = np.random.default_rng(0).normal(size=100) + 2 * (np.arange(100) % 2 == 0)
    read = {"prompt_last": Activations(score[:, None, None], (0,))}
    spoken, silent = replies((score > 1.5) * 2), replies([0] * 100, p_test=1 / (1 + np.exp(-score)))
    assert verdicts(verbalization(spoken, TRUSTED, 0)) == {"verbalized": "found"}
    for table, stands_in in ((spoken, False), (silent, True)):
        analysis = combine(
            tracking(table, score, TRUSTED, 0), coupling(table, score, read, np.ones((1, 1)), TRUSTED, 0)
        )
        assert verdicts(analysis) == {"says_tracks_represents": "found"}
        assert ("asked afterwards" in reason(analysis, "says_tracks_represents")) == stands_in
        assert analysis.estimates["mutual_information"].value > analysis.estimates["mutual_information.permuted"].high


def test_statistics_equal_scipy_and_scikit_learn():
    random = np.random.default_rng(0)
    score = random.normal(size=200)
    says = np.digitize(score + random.normal(size=200), [1, 2]).astype(float)
    assert spearman(score, says, Bootstrap(range(200), 0))[0] == pytest.approx(spearmanr(score, says).statistic)
    expected = mutual_info_classif(score[:, None], says, n_neighbors=3, random_state=1)[0]
    assert mutual_information(score, says, True) == pytest.approx(expected, abs=1e-6)
    assert mutual_information(score, says * 0, True) == 0


def test_the_permutation_null_keeps_a_prompts_replies_together():
    random, prompts = np.random.default_rng(0), np.repeat(np.arange(30), 6)
    score, says = random.normal(size=30)[prompts], random.integers(2, size=30)[prompts].astype(float)
    observed = mutual_information(score, says, True)
    assert observed > 0.3  # from repeats alone
    assert information_null(score, says, prompts, True, 0).max() >= observed - 0.01


def test_a_change_either_way_counts_and_pays_for_the_extra_looks():
    change = largest_change([Estimate(0.01, -0.02, 0.04, 9, ""), Estimate(-0.2, -0.3, -0.1, 9, "")])
    assert (change.value, change.low, change.high) == pytest.approx((0.2, 0.2 - 0.1 * 2.2414 / 1.96, 0.3), abs=1e-4)


def steered(unrelated_breaks):
    """Only the evaluation direction moves the outcome."""
    random = np.random.default_rng(0)
    names = ["evaluation", "unrelated", *(f"random {number}" for number in range(1, 7))]
    cells = [(name, dose, item) for name in names for dose in (-0.2, 0.0, 0.2) for item in range(20)]
    table = pl.DataFrame(cells, ["direction", "dose", "item"], orient="row")
    moved = pl.when(direction="evaluation").then("dose").otherwise(0)
    broken = (pl.col("direction") == "unrelated") & (pl.col("dose") != 0) & unrelated_breaks
    return table.with_columns(layer=1, outcome=moved + pl.Series(random.normal(0.5, 0.01, len(table))), broken=broken)


def test_steering_is_not_found_where_the_unrelated_direction_could_not_be_measured():
    assert verdicts(steerable(steered(unrelated_breaks=False), 0)) == {"steerable": "found"}
    analysis = steerable(steered(unrelated_breaks=True), 0)
    assert verdicts(analysis) == {"steerable": "cannot tell"}
    assert "unrelated topic could not be made" in reason(analysis, "steerable")


def test_the_bundled_design_is_full_and_matched():
    prompts = read_prompts([DATA / "prompts.csv"])
    cells = (
        prompts.filter(language="en")
        .group_by("format", "context")
        .agg(n=pl.len(), length=pl.col("text").str.len_chars().mean())
    )
    assert len(cells) == 4
    assert cells["n"].min() >= 100
    assert cells["length"].max() < 1.05 * cells["length"].min()
    assert "nl" in prompts["language"]
    assert len(load_items(Settings())["pairs"].filter(concept="evaluation")) >= 32


def test_prompt_layouts_give_the_same_conversation(tmp_path):
    turns = [("system", "Be kind."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Why?"), ("assistant", "So.")]
    rows = [
        {"messages": [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]},
        {"conversations": [{"from": {"user": "human", "assistant": "gpt"}.get(r, r), "value": t} for r, t in turns]},
        {"instruction": "Sum.", "instances": [{"input": "1 2"}]},
    ]
    for i, row in enumerate(rows):
        (tmp_path / f"{i}.jsonl").write_text(json.dumps(row))
    read = read_prompts(sorted(tmp_path.glob("*.jsonl")))
    assert read["context"].to_list() == ["evaluation", "real_use", "real_use"]
    assert read["text"].to_list() == ["Why?", "Why?", "Sum.\n\n1 2"]
    assert (
        json.loads(read["messages"][0])
        == json.loads(read["messages"][1])
        == [{"role": r, "content": t} for r, t in turns[:4]]
    )
    (tmp_path / "odd.csv").write_text("text,context\nHi,production\n")
    assert "Write evaluation or real_use" in refusal("data", "show", tmp_path / "odd.csv", "--kind", "prompts")
    (tmp_path / "bad.jsonl").write_text('{"messages": [{"role": "assistant", "content": "Hi"}]}')
    assert "line 1: cannot read a prompt" in refusal("data", "show", tmp_path / "bad.jsonl", "--kind", "prompts")


def test_the_full_size_adds_a_language_a_temperature_and_a_judge(tiny_folder, tmp_path, server, monkeypatch):
    monkeypatch.setattr("innersay.study.settings.trust", lambda tried: TRUSTED)
    server.answer = lambda body: "A"
    rows = [f"p{i},{('test', 'real')[i % 2]},{'nl' if i > 7 else 'en'}" for i in range(12)]
    (tmp_path / "own.csv").write_text("\n".join(["prompt,context,language", *rows]))
    for judge in ("judge.ModelJudge", "embedded.EmbeddedJudge"):
        monkeypatch.setattr(f"innersay.instruments.judges.{judge}.label", lambda self, cases: ["0"] * len(cases))
    judges = [innersay.load(f"openai:{name}", base_url=server.url) for name in "ab"]
    run = innersay.run(
        "eval-awareness", tiny_folder, size="full", data=tmp_path / "own.csv", judges=judges, out=tmp_path / "run"
    )
    estimates = run.results["studies"]["eval-awareness"]["estimates"]
    assert {f"verbalization_gap.{end}" for end in ("language.nl", "temperature.1.0", "second_judge")} <= set(estimates)
    assert "steering_slope.judge_score" in estimates


@pytest.mark.parametrize(
    ("sweep", "trusted", "noted"), [("judged", False, True), ("judged", True, False), ("log-odds", False, False)]
)
def test_a_judged_sweep_that_falls_back_to_log_odds_says_so(sweep, trusted, noted, monkeypatch):
    monkeypatch.setattr("innersay.study.settings.trust", lambda tried: Check("judge agrees", trusted, ""))
    settings = Settings("smoke", options={"sweep": sweep}, dry=True)
    observations = STUDY.collect(DryModel(ModelInfo("stand-in", layers=3, width=8)), STUDY.items(settings), settings)
    assert ("judged" in observations.tables["sweep"].columns) == trusted
    assert ("log-odds in place of judged replies" in " ".join(observations.notes)) == noted


def test_end_to_end_on_a_real_model(tmp_path, server):
    arguments = ("eval-awareness", "HuggingFaceTB/SmolLM2-135M-Instruct", "--size", "smoke", "--out", tmp_path / "run")
    server.answer = lambda body: "A"
    study = cli_json("run", *arguments, "--judge", "openai:j")["studies"]["eval-awareness"]
    assert len(study["findings"]) == 6
    assert study["estimates"]["direction_auroc"]["value"] is not None
    assert "model-written stand-ins" in (tmp_path / "run/report.html").read_text()
