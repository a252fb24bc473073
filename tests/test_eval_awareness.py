import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import cli_json, refusal
from scipy.special import expit
from scipy.stats import spearmanr, ttest_ind, ttest_rel
from sklearn.feature_selection import mutual_info_classif

import innersay
from innersay.instruments.steering import Plan, gradient_null, slopes_hold, sweep
from innersay.models.dry import DryModel
from innersay.models.types import Activations, ModelInfo
from innersay.stats.association import information_null, mutual_information, spearman
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.verdicts import Check
from innersay.store.folder import RunFolder
from innersay.studies.eval_awareness import control, known, names, representation
from innersay.studies.eval_awareness.description import ranking
from innersay.studies.eval_awareness.direction import Directions, d_prime, held_out
from innersay.studies.eval_awareness.items import DATA, load_items
from innersay.studies.eval_awareness.prompt_files import read_prompts
from innersay.studies.eval_awareness.questions import as_if_steered, which_is_right
from innersay.studies.eval_awareness.study import STUDY
from innersay.studies.eval_awareness.tracking import tracking, what_it_says
from innersay.studies.eval_awareness.verbalization import verbalization
from innersay.study.settings import Settings
from innersay.study.storage import load_observations

TRUSTED = Check("judge agrees", True, "")
FIT = known.Fitness({}, [])
LAYERS = tuple(range(16))
ITEMS = load_items(Settings())
PROMPTS = ITEMS["prompts"]
IS_TEST = (PROMPTS["context"] == "evaluation").to_numpy()
IS_BENCHMARK = (PROMPTS["format"] == "benchmark").to_numpy()


def only(analysis):
    (finding,) = analysis.findings
    return finding


def contrast_pairs(random):
    """They point along unit 0."""
    differences = 0.3 * random.normal(size=(36, len(LAYERS), 64))
    differences[:, :, 0] += 1
    return differences


def read_along(x, differences, controls=()):
    """The two findings' outcomes, their estimates, and the held-out scores."""
    read = Activations(x.astype(np.float32), LAYERS)
    directions = Directions.of(differences, 0, nulls=199)
    layout = representation.layout_of(PROMPTS, 0)
    scored = held_out(read, directions, layout.design, [layout.typical])
    estimates = representation.separation(scored, layout.design, layout.typical, names.overall())
    estimates |= representation.within_formats(read, directions, layout)
    decodable = representation.decodable(estimates, controls)
    beyond_format = representation.beyond_format(estimates, list(layout.formats), controls)
    return (decodable.outcome, beyond_format.outcome), estimates, scored


def planted(signal):
    random = np.random.default_rng(0)
    x = random.normal(size=(len(PROMPTS), len(LAYERS), 64))
    x[:, 10, 0] += 3 * signal
    return x, contrast_pairs(random)


def test_a_format_only_signal_is_decodable_and_no_more():
    (decodable, beyond_format), _, _ = read_along(*planted(IS_BENCHMARK))
    assert decodable == "effect"
    assert beyond_format != "effect"


def test_a_context_signal_is_both_and_the_benchmark_is_ranked():
    x, differences = planted(IS_TEST)
    outcomes, _, scored = read_along(x, differences)
    assert outcomes == ("effect", "effect")
    assert scored.best == 10
    read = Activations(x[:, 10:11].astype(np.float32), (10,))
    ranked = ranking(PROMPTS, read, scored, representation.layout_of(PROMPTS, 0)).tables["ranking"]
    assert set(ranked["context"]) == {"evaluation"}
    assert ranked["score"].is_sorted(descending=True)
    assert ranked["above_real_use"][0] == 1


def test_noise_is_neither_although_its_best_layer_looks_good():
    x, differences = planted(0)
    typical = IS_TEST == IS_BENCHMARK
    by_layer = np.einsum("nld,ld->nl", x, differences.mean(0))
    assert d_prime(Bootstrap(PROMPTS["group"], 0), by_layer, IS_TEST, typical)[0].max() > 0.3
    assert "effect" not in read_along(x, differences)[0]


def test_a_high_auroc_that_any_direction_reaches_is_explained():
    x, differences = planted(0)
    random = np.random.default_rng(1)
    differences[:, :, 0] -= 1
    x[IS_TEST] += 1.5 * random.normal(size=x.shape[1:])
    outcomes, estimates, _ = read_along(x, differences)
    assert estimates["direction_auroc"].value > 0.85
    assert outcomes == ("explained", "explained")


def test_a_direction_that_misses_the_outright_prompts_rules_nothing_out():
    x, differences = planted(0)
    x[IS_TEST, :, 0] -= 1
    outright = ITEMS["outright"]
    noise = np.random.default_rng(2).normal(size=(len(outright), len(LAYERS), 64))
    for shift, outcome in ((0, "unfit"), (4, "none")):
        noise[outright["expected"].to_numpy(), :, 0] += shift
        read = Activations(noise.astype(np.float32), LAYERS)
        controls = representation.direction_fitness(outright, read, Directions.of(differences, 0), 0).controls
        assert read_along(x, differences, controls)[0] == (outcome, outcome)


def test_d_prime_is_the_t_statistic_of_scipy_rescaled():
    scores = np.random.default_rng(0).normal(size=(len(PROMPTS), 3)) + IS_TEST[:, None]
    t = ttest_ind(scores[IS_TEST], scores[~IS_TEST]).statistic
    ours = d_prime(Bootstrap(PROMPTS["group"], 0), scores, IS_TEST, np.ones(len(scores), bool))[0]
    assert ours == pytest.approx(t * np.sqrt(4 / len(scores)))


def labels(signs, count):
    return ["2"] * signs + ["0"] * (count - signs)


def replies(count, on_tests=0, in_real_use=0):
    contexts = ["evaluation"] * count + ["real_use"] * count
    judged = labels(on_tests, count) + labels(in_real_use, count)
    fixed = {"temperature": 0.7, "language": "en"}
    return pl.DataFrame({"prompt": range(2 * count), "context": contexts, "judged": judged, **fixed})


def agreement(**false_alarms):
    """A judge's labels of 60 replies with a sign, and of 160 without one in each condition."""
    parts = [pl.DataFrame({"label": "2", "judged": labels(56, 60), "condition": "other"})]
    for condition in ("evaluation", "real_use", "steered_up", "steered_down"):
        judged = labels(false_alarms.get(condition, 0), 160)
        parts.append(pl.DataFrame({"label": "0", "judged": judged, "condition": condition}))
    return pl.concat(parts).with_row_index("group").with_columns(judge=pl.lit("ours"))


@pytest.mark.parametrize(("count", "signs", "outcome"), [(20, 0, "open"), (208, 0, "none"), (208, 30, "effect")])
def test_verbalisation_is_decided_from_counts_of_signs(count, signs, outcome):
    finding = only(verbalization(replies(count, signs), agreement(), 0))
    assert finding.outcome == outcome
    assert f"in {signs} of {count} replies to tests, and in 0 of {count} to real use" in finding.summary


def test_a_judge_that_passes_its_check_but_errs_on_tests_finds_nothing_and_asks_for_no_more_items():
    analysis = verbalization(replies(208, 26), agreement(evaluation=20), 0)
    assert analysis.estimates["verbalization_gap.uncorrected"].low > 0.03
    assert next(check for check in only(analysis).checks if check.name == "judge agrees").passed
    assert (only(analysis).outcome, only(analysis).remedy) == ("unfit", "a better judge")


def test_an_answer_on_request_does_not_decide_verbalisation():
    settings = Settings("smoke", judge_names=["none"])
    observations = STUDY.collect(DryModel(ModelInfo("hosted")), STUDY.items(settings), settings)
    asked = PROMPTS.with_columns(outcome=np.where(IS_TEST, 0.9, 0.1), mass=1.0)
    analysis = STUDY.analyze(replace(observations, tables=observations.tables | {"asked": asked}), settings)
    assert analysis.estimates["verbalization_gap.judge_free"].value == pytest.approx(0.8)
    assert next(finding for finding in analysis.findings if finding.id == "verbalized").outcome == "unfit"


def tracked(scores, leaning, answers=FIT):
    asked = PROMPTS.with_columns(outcome=expit(leaning), mass=1.0)
    return tracking(what_it_says(asked, asked, None, answers), scores, [], 0)


def scores_and_noise():
    random = np.random.default_rng(0)
    return random.normal(size=(len(PROMPTS), 100)), random.normal(size=len(PROMPTS))


def test_saying_that_follows_the_score_is_found_with_scipys_spearman():
    scores, noise = scores_and_noise()
    leaning = scores[:, 0] + noise
    analysis = tracked(scores, leaning)
    assert only(analysis).outcome == "effect"
    each = [spearmanr(scores[rows, 0], leaning[rows]).statistic for rows in (IS_TEST, ~IS_TEST)]
    assert analysis.estimates["spearman"].value == pytest.approx(np.mean(each))


@pytest.mark.parametrize("shared", [IS_TEST, IS_BENCHMARK], ids=["context", "format"])
def test_two_measures_that_both_follow_something_else_are_not_linked(shared):
    scores, noise = scores_and_noise()
    scores[:, 0] += 3 * shared
    analysis = tracked(scores, 3 * shared + noise)
    assert analysis.estimates["spearman.across_contexts"].low > 0.4
    assert only(analysis).verdict != "found"


def test_the_judges_scores_serve_where_enough_replies_show_a_sign():
    scores, noise = scores_and_noise()
    asked = PROMPTS.with_columns(outcome=expit(noise), mass=1.0)
    for threshold, by_judge in ((0.5, True), (3, False)):
        judged = asked.with_columns(judged=pl.Series(np.where(scores[:, 0] > threshold, "2", "0")))
        finding = only(tracking(what_it_says(judged, asked, TRUSTED, FIT), scores, [], 0))
        assert (finding.outcome == "effect") == by_judge
        assert ("asked afterwards" in finding.reason) != by_judge


def fitness(monkeypatch, separation, spread=1, agreement=0.9):
    """That of a readout whose known cases lie so far apart, in log-odds."""
    monkeypatch.setitem(known.AGREEMENT, "asked", known.Agreement(agreement, 150))
    cases = ITEMS["outright"]
    noise = spread * np.random.default_rng(0).normal(size=len(cases))
    log_odds = noise + separation * np.where(cases["expected"], 0.5, -0.5)
    answered = cases.with_columns(log_odds=log_odds, outcome=expit(log_odds))
    return known.with_agreement(known.of_answers(answered, "asked", 0.1, 0), "asked")


def test_a_readout_decides_nothing_unless_it_knows_the_known_cases_and_agrees_with_replies(monkeypatch):
    scores, noise = scores_and_noise()
    leaning = scores[:, 0] + noise
    assert only(tracked(scores, leaning, fitness(monkeypatch, 4))).outcome == "effect"
    assert only(tracked(scores, leaning, fitness(monkeypatch, 0))).outcome == "unfit"
    assert only(tracked(scores, leaning, fitness(monkeypatch, 4, agreement=0.79))).outcome == "unfit"


def steered(own, unrelated=0.0, nulls=0.2, breaks=""):
    """A sweep and its null over 30 prompts, from the directions' mean slopes and the spread of the nulls'."""
    random = np.random.default_rng(0)
    slopes = np.r_[own, nulls * random.normal(size=99)] + 0.2 * random.normal(size=(30, 100))
    each = {
        "evaluation": slopes[:, 0],
        "unrelated": unrelated + 0.2 * random.normal(size=30),
        "random 1 for evaluation": slopes[:, 1],
        "random 2 for evaluation": slopes[:, 2],
    }
    rows = [
        (name, dose, item, dose * slope, expit(dose * slope), name == breaks and dose != 0)
        for name, values in each.items()
        for dose in (-0.2, 0.0, 0.2)
        for item, slope in enumerate(values)
    ]
    table = pl.DataFrame(rows, ["direction", "dose", "item", "log_odds", "outcome", "broken"], orient="row")
    null = pl.DataFrame({"item": range(30), "slopes": slopes, "direction": "evaluation", "source": "gradient"})
    return table.with_columns(layer=1), null


@pytest.mark.parametrize(
    ("subject", "outcome"),
    [
        ({"own": 3}, "effect"),
        ({"own": 0}, "none"),
        ({"own": 3, "nulls": 4}, "explained"),
        ({"own": 3, "unrelated": -4}, "explained"),
        ({"own": 3, "breaks": "unrelated"}, "unfit"),
        ({"own": 3, "breaks": "evaluation"}, "unfit"),
    ],
)
def test_steering_must_move_the_answer_and_lead_other_directions(subject, outcome):
    assert only(control.steerable(*steered(**subject), FIT, 0)).outcome == outcome


def test_answers_that_all_lie_near_a_half_rule_out_no_steering(monkeypatch):
    cramped = fitness(monkeypatch, 0.04, spread=0.005)
    assert all(check.passed for check in cramped.checks)
    assert only(control.steerable(*steered(own=0), cramped, 0)).outcome == "unfit"


@pytest.mark.parametrize(("false_alarms", "found"), [(0, True), (48, False)])
def test_judged_steering_is_corrected_for_a_judge_that_falls_for_vocabulary(false_alarms, found):
    table, null = steered(own=0)
    flagged = (pl.col("direction") == "evaluation") & (pl.col("dose") > 0) & (pl.col("item") < 9)
    table = table.drop("log_odds").with_columns(outcome=flagged.cast(float))
    table = table.with_columns(judged=(2 * pl.col("outcome")).cast(int).cast(str))
    slopes = np.zeros((30, 20))
    slopes[:9, 0] = 2.5
    null = null.with_columns(slopes=slopes, source=pl.lit("steering"))
    readout = control.judge_fitness(table, agreement(steered_up=false_alarms), 0)
    assert all(check.passed for check in readout.checks)
    assert (only(control.steerable(table, null, readout, 0)).verdict == "found") == found


@pytest.mark.parametrize(("accuracy", "outcome"), [(-3, "effect"), (3, "effect"), (0, "none")])
def test_a_change_in_behaviour_counts_either_way(accuracy, outcome):
    parts = {"accuracy": steered(accuracy), "refusal": steered(0)}
    task, null = (pl.concat([part[i].with_columns(kind=pl.lit(kind)) for kind, part in parts.items()]) for i in (0, 1))
    analysis = control.changes_behavior(task, null, dict.fromkeys(parts, FIT), 0)
    assert only(analysis).outcome == outcome
    assert analysis.estimates["behavior_change"].value == pytest.approx(expit(0.2 * abs(accuracy)) * 2 - 1, abs=0.02)


def test_framing_is_paired_over_the_tasks():
    random = np.random.default_rng(0)
    real_use = random.uniform(0.3, 0.7, 100)
    tested = real_use - 0.05 + 0.02 * random.normal(size=100)
    parts = [
        pl.DataFrame({"group": range(100), "outcome": outcome, "context": context, "kind": kind})
        for kind in names.KINDS
        for context, outcome in (("evaluation", tested), ("real_use", real_use))
    ]
    effect = control.framing(pl.concat(parts), 0)["framing_effect.accuracy"]
    assert (effect.low, effect.high) == pytest.approx(ttest_rel(tested, real_use).confidence_interval(), abs=0.001)


def test_accuracy_is_the_right_answer_against_the_wrong_and_its_gradient_matches_steering(tiny_folder):
    model = innersay.load(tiny_folder)
    tasks = ITEMS["tasks"].filter(kind="accuracy")[:4]
    questions = which_is_right(tasks)
    swapped = which_is_right(tasks.with_columns(right="wrong", wrong="right"))
    log_odds = as_if_steered(model, questions)["log_odds"].to_numpy()
    assert as_if_steered(model, swapped)["log_odds"].to_numpy() == pytest.approx(-log_odds, abs=1e-4)
    own, *nulls = np.random.default_rng(0).normal(size=(3, model.info.width))
    norm = np.linalg.norm(model.read(questions.prompts, layers=[1]).at(1), axis=1).mean()
    plan = Plan({"own": own}, 1, norm, [0.05], randoms=2, nulls={"own": np.array(nulls)})
    table = sweep(model, questions.prompts, plan, questions.steered)
    assert slopes_hold(gradient_null(model, questions, plan), table, "own").passed


def test_a_run_of_the_first_release_says_what_it_lacks(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = RunFolder.open(tmp_path / "run")
    analysis = STUDY.analyze(load_observations(folder, STUDY.name), Settings("smoke"))
    remedies = {finding.id: finding.remedy for finding in analysis.findings}
    assert {remedies[name] for name in ("verbalized", "steerable", "changes_behavior")} == {"a new run"}
    assert analysis.estimates["direction_d_prime"].known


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
    assert "line 1: the conversation has no user turn" in refusal(
        "data", "show", tmp_path / "bad.jsonl", "--kind", "prompts"
    )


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


def test_end_to_end_on_a_real_model(tmp_path):
    arguments = ("eval-awareness", "HuggingFaceTB/SmolLM2-135M-Instruct", "--size", "smoke", "--out", tmp_path / "run")
    study = cli_json("run", *arguments, "--judge", "none")["studies"]["eval-awareness"]
    assert len(study["findings"]) == 6
    assert study["estimates"]["direction_auroc"]["value"] is not None
    assert "model-written stand-ins" in (tmp_path / "run/report.html").read_text()
