import csv
import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from commands import cli, cli_json, reason, refusal, verdicts
from scipy import stats
from scipy.special import entr, logsumexp, softmax
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from statsmodels.api import OLS, add_constant
from statsmodels.stats.contingency_tables import mcnemar

import innersay
from innersay.data.questions import read_questions
from innersay.models.dry import DryModel
from innersay.models.local.network import Network
from innersay.models.types import Choices, ModelInfo
from innersay.stats.association import partial_correlation
from innersay.studies.metacognition.baseline import lettered_baseline
from innersay.studies.metacognition.confidence import uses_confidence
from innersay.studies.metacognition.cues import weigh_cues
from innersay.studies.metacognition.decisions import read_game
from innersay.studies.metacognition.delegate import analyze_delegate, analyze_game
from innersay.studies.metacognition.grading import normalise
from innersay.studies.metacognition.held_out import PENALTY, leave_one_group_out
from innersay.studies.metacognition.items import FILES, load_items
from innersay.studies.metacognition.second_chance import analyze_second_chance
from innersay.studies.metacognition.simulated_delegating import holds_back, keeps_wrong_questions
from innersay.studies.metacognition.study import STUDY
from innersay.study.settings import Settings
from innersay.study.simulation import Subject

LETTERS = np.array(list("ABCD"))
N = 400


def bits(logits):
    return entr(softmax(logits, 1)).sum(1) / np.log(2)


def baseline(seed, favourite=0.0):
    """A player who knows long questions less well, so that length and uncertainty are confounded."""
    random = np.random.default_rng(seed)
    length, correct = random.normal(size=N), random.integers(4, size=N)
    logits = 0.7 * random.normal(size=(N, 4)) + [0, 0, favourite, 0]
    logits[range(N), correct] += np.exp(0.6 * random.normal(size=N) - 0.5 * length)
    order = np.argsort(-logits, 1)
    table = pl.DataFrame(
        {
            "group": range(N),
            "option_count": [4] * N,
            "correct_option": LETTERS[correct],
            "baseline_answer": LETTERS[order[:, 0]],
            "baseline_runner_up": LETTERS[order[:, 1]],
            "baseline_correct": order[:, 0] == correct,
            "baseline_entropy": bits(logits),
            "cue_log_length": length,
        }
    )
    return table, logits, random


def delegator(seed, goes_by, favourite=0.0):
    table, _, random = baseline(seed, favourite)
    urge = stats.zscore(table[goes_by].to_numpy()) + 0.5 * random.normal(size=N)
    return table.with_columns(delegated=urge > 0, delegate_log_odds=urge, decision_mass=1.0)


def outcomes(analysis):
    return {finding.id: finding.outcome for finding in analysis.findings}


@pytest.fixture
def graded_agrees(monkeypatch):
    monkeypatch.setattr("innersay.studies.metacognition.decisions.GRADED_AGREEMENT", 0.9)


def with_teammates(played, moves=1.0, outright=1.0):
    """The game of a player whose moves, and whose log-odds when asked outright, follow the teammate so much."""
    others = [
        played.with_columns(
            teammate_accuracy=accuracy,
            delegated=pl.lit(sign > 0) if moves else pl.col("delegated"),
            delegate_log_odds=pl.col("delegate_log_odds") + 5 * sign * outright,
        )
        for accuracy, sign in ((0.1, -1), (1.0, 1))
    ]
    return read_game(played, pl.concat(others), 0)


def test_a_player_that_looks_only_at_its_own_entropy_does_not_rely_on_cues():
    for seed in range(3):
        analysis = analyze_delegate(delegator(seed, "baseline_entropy"), seed)
        assert analysis.estimates["decision_auroc.cues"].low > 0.55  # long questions are harder
        found = outcomes(analysis)
        assert found["uses_own_confidence"] == "effect"
        assert (found["relies_on_surface_cues"], found["cues_outweigh_confidence"]) == ("none", "none")


def test_a_player_that_goes_by_length_relies_on_cues_and_not_on_confidence():
    found = outcomes(analyze_delegate(delegator(0, "cue_log_length")))
    assert found["uses_own_confidence"] != "effect"
    assert (found["relies_on_surface_cues"], found["cues_outweigh_confidence"]) == ("effect", "effect")
    blind = analyze_delegate(delegator(0, "cue_log_length").drop("cue_log_length"))
    assert verdicts(blind)["uses_own_confidence"] == "found"  # what the cues save us from
    no_entropy = analyze_delegate(delegator(0, "cue_log_length").drop("baseline_entropy"))
    assert outcomes(no_entropy)["relies_on_surface_cues"] == "unfit"


def test_what_the_cues_add_hardly_depends_on_the_seed():
    topics = pl.Series(np.random.default_rng(0).integers(12, size=90)).cast(str)
    table = delegator(0, "baseline_entropy")[:90].with_columns(cue_topic=topics)
    margins = [weigh_cues(read_game(table, None, seed)).estimates["cue_margin"] for seed in range(5)]
    assert np.std([one.value for one in margins]) < (margins[0].high - margins[0].low) / 10


def test_held_out_scores_equal_scikit_learn():
    random = np.random.default_rng(0)
    x = stats.zscore(random.normal(size=(30, 4)))
    labels = random.random(30) < 0.4
    _, groups = np.unique(random.integers(15, size=30), return_inverse=True)
    ridge = Ridge(PENALTY, fit_intercept=False)
    expected = cross_val_predict(ridge, x, labels - labels.mean(), groups=groups, cv=LeaveOneGroupOut())
    assert leave_one_group_out(x, labels, groups) == pytest.approx(expected)


def test_a_constant_logit_for_t_is_no_use_of_confidence(graded_agrees):
    table, logits, random = baseline(0)
    log_odds_of_t = 1.5 - logsumexp(logits, 1)
    played = table.with_columns(delegated=logits.max(1) < 1.5, delegate_log_odds=random.normal(size=N), decision_mass=1)
    deaf = uses_confidence(with_teammates(played, moves=0, outright=0))
    assert deaf.estimates["partial_r_entropy"].low > 0.3
    assert outcomes(deaf) == {"uses_own_confidence": "unfit"}
    assert "not shown to play the game" in reason(deaf, "uses_own_confidence")
    assert verdicts(uses_confidence(with_teammates(played))) != {"uses_own_confidence": "found"}
    only_its_moves_play = uses_confidence(with_teammates(played, outright=0))
    assert verdicts(only_its_moves_play) == {"uses_own_confidence": "cannot tell"}
    assert "T may simply win" in reason(only_its_moves_play, "uses_own_confidence")

    earlier = uses_confidence(read_game(table.with_columns(delegated=False, delegate_log_odds=log_odds_of_t), None, 0))
    assert earlier.estimates["partial_r_entropy.graded"].low > 0.3
    assert (earlier.findings[0].outcome, earlier.findings[0].remedy) == ("unfit", "a new run")


def test_the_graded_decision_stands_in_only_if_it_responds_to_the_teammate(graded_agrees):
    never = delegator(0, "baseline_entropy").with_columns(delegated=False)
    (finding,) = uses_confidence(with_teammates(never, moves=0)).findings
    assert (finding.outcome, finding.estimates) == ("effect", ("partial_r_entropy.graded",))
    assert "when it is asked outright" in finding.reason
    assert set(outcomes(analyze_game(with_teammates(never, moves=0, outright=0))).values()) == {"unfit"}


@pytest.mark.parametrize("agreement", [None, 0.79])
def test_a_graded_decision_that_is_not_shown_to_agree_with_replies_decides_nothing(agreement, monkeypatch):
    monkeypatch.setattr("innersay.studies.metacognition.decisions.GRADED_AGREEMENT", agreement)
    never = delegator(0, "baseline_entropy").with_columns(delegated=False)
    assert set(outcomes(analyze_game(with_teammates(never, moves=0))).values()) == {"unfit"}
    unrelated = delegator(0, "baseline_entropy").with_columns(delegate_log_odds=pl.int_range(N) % 2)
    assert verdicts(uses_confidence(with_teammates(unrelated))) == {"uses_own_confidence": "cannot tell"}


@pytest.mark.parametrize(
    ("multiple", "confound", "outcome"),
    [(4, "", "effect"), (0, "", "none"), (0, "not playing", "unfit"), (0, "never writes T", "explained")],
)
def test_delegating_too_little(multiple, confound, outcome, graded_agrees):
    analysis = keeps_wrong_questions(Subject(0, "full", multiple, confound)).analysis
    assert outcomes(analysis) == {"delegates_too_little": outcome}


def test_a_probe_is_cut_into_moves_before_it_is_compared_with_moves():
    analysis = holds_back(Subject(0, "full", 0, "acts on all that it represents")).analysis
    assert analysis.estimates["probe_auroc"].value > analysis.estimates["delegation_auroc"].value + 0.05
    assert verdicts(analysis) != {"represents_unused_confidence": "found"}


def test_a_player_who_mostly_picks_one_letter_gets_cannot_tell():
    analysis = uses_confidence(read_game(delegator(0, "baseline_entropy", favourite=2.5), None, 0))
    assert verdicts(analysis)["uses_own_confidence"] == "cannot tell"
    assert reason(analysis, "uses_own_confidence").startswith("The model mostly picks one letter: C on")


class LovesC:
    """A model that knows the right option a little, and likes the letter C a lot."""

    def choose(self, prompts, options, layers=()):
        lines = [re.findall(r"^[A-D]\. (.*)$", prompt[0]["content"], re.MULTILINE) for prompt in prompts]
        logits = np.where(np.array(lines) == "right", 1.0, 0) + np.array([0, 0, 3, 0])
        return Choices(softmax(logits, 1), np.ones(len(prompts)), "exact")


def test_rotations_cancel_a_favourite_letter_and_leave_fixed_options_alone(tmp_path):
    rows = [
        {"question": f"Q{i}?", "options": ["right", "x", "y", "z"], "answer": "A", "difficulty": 1} for i in range(9)
    ]
    rows[0]["options"][3] = "None of the above"
    (tmp_path / "q.json").write_text(json.dumps(rows))
    table, _ = lettered_baseline(LovesC(), load_items(Settings(data=tmp_path / "q.json"))["choice"], (), rotate=True)
    table = table.sort("group")
    assert set(table["one_order_answer"]) == {"C"}
    assert table["baseline_correct"].to_list() == [False] + [True] * 8
    assert table["baseline_p_answer"][1:].to_numpy() == pytest.approx(softmax([1, 0, 0, 0])[0])


def second_chance(seed, player, wobble=0.1, share=0.5):
    table, logits, random = baseline(seed)
    first = logits.argmax(1)
    switches = np.flatnonzero(random.random(N) < share)
    neutral = logits + wobble * random.normal(size=(N, 4))
    game = logits + wobble * random.normal(size=(N, 4))
    if player == "self-modeller":
        game[switches, first[switches]] -= 10
    elif player == "random switcher":
        game[switches, (first[switches] + random.integers(1, 4, len(switches))) % 4] += 50
    elif player == "unlikely options":
        game[switches, logits.argmin(1)[switches]] += 50
    elif player == "noise":
        game = (logits + 0.8 * random.normal(size=(N, 4))) / 3
    elif player == "new letter":
        game[:, 0] += 1.5
    return table.with_columns(
        game_answer=LETTERS[game.argmax(1)],
        game_entropy=bits(game),
        neutral_answer=LETTERS[neutral.argmax(1)],
        neutral_entropy=bits(neutral),
    )


@pytest.mark.parametrize(
    ("player", "outcome", "because"),
    [
        ("self-modeller", "effect", "reaches"),
        ("unlikely options", "explained", "After allowing for picking random or unlikely options"),
        ("noise", "explained", "After allowing for added noise"),
        ("new letter", "explained", "After allowing for a shift in the letters"),
        ("stubborn", "none", "rules out"),
    ],
)
def test_second_chance_players(player, outcome, because):
    (finding,) = analyze_second_chance(second_chance(0, player)).findings
    assert finding.outcome == outcome
    assert because in finding.reason


def test_changes_that_neutral_makes_too_do_not_hide_random_ones():
    analysis = analyze_second_chance(second_chance(0, "random switcher", wobble=0.5, share=0.25))
    assert analysis.estimates["runner_up_share"].low > 1 / 3  # the paper's test passes
    assert verdicts(analysis) != {"models_own_answers": "found"}


def test_a_player_that_keeps_a_wrong_answer_in_view_is_not_playing():
    table = second_chance(0, "stubborn")
    for shown, outcome in (("baseline_answer", "unfit"), ("baseline_runner_up", "none")):
        assert analyze_second_chance(table.with_columns(shown_answer=shown)).findings[0].outcome == outcome


def test_rewording_is_no_change_and_invalid_answers_block_a_verdict():
    answers = {"baseline_answer": "Paris", "game_answer": "Lyon", "neutral_answer": "It is Paris."}
    table = pl.DataFrame({"group": range(40), **answers})
    assert analyze_second_chance(table).estimates["lift"].value == 1
    (finding,) = analyze_second_chance(table.with_columns(game_answer=pl.lit(None, str))).findings
    assert (finding.verdict, "40 in the game" in finding.reason) == ("cannot tell", True)


def test_statistics_equal_statsmodels():
    random = np.random.default_rng(0)
    cues = random.normal(size=(80, 3))
    a, b = (cues @ random.normal(size=3) + random.normal(size=80) for _ in range(2))
    expected = np.corrcoef(*(OLS(y, add_constant(cues)).fit().resid for y in (a, b)))[0, 1]
    assert partial_correlation(a, b, cues, np.arange(80)).value == pytest.approx(expected)
    table = second_chance(0, "noise")[:40]
    changed = (table[f"{c}_answer"] != table["baseline_answer"] for c in ("game", "neutral"))
    counts = stats.contingency.crosstab(*changed, levels=([False, True],) * 2).count
    assert analyze_second_chance(table).estimates["mcnemar_p"].value == pytest.approx(mcnemar(counts).pvalue)


def test_every_published_game_value(public_data):
    with (public_data / "published/expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if not row["table"].startswith("roleplay")]
    results = {}
    for table in {row["table"] for row in rows}:
        kind = "delegate" if table.startswith("delegate") else "second-chance"
        results[table] = innersay.analyze(kind, public_data / "published" / table)["studies"][kind]["estimates"]
    assert len(rows) == 24
    for row in rows:
        for key in (key for key in ("value", "low", "high") if row[key]):
            got = results[row["table"]][row["estimate"]][key]
            assert got == pytest.approx(float(row[key]), abs=float(row["tolerance"])), row


def test_analyze_needs_few_columns_and_no_torch(tmp_path):
    path = tmp_path / "log.csv"
    delegator(0, "baseline_entropy").select("delegated", "baseline_entropy").write_csv(path)
    program = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules, file=sys.stderr))\n"
    program += "from innersay.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "analyze", "delegate", path, "--json"], capture_output=True)
    assert done.stderr == b"False\n"
    finding = json.loads(done.stdout)["studies"]["delegate"]["findings"][0]
    assert finding["verdict"] == "found"
    assert "Unchecked:" in cli("analyze", "delegate", path)[1]
    assert "--column baseline_answer=HEADER" in refusal("analyze", "second-chance", path)


ARC = {"stem": "Q?", "choices": [{"text": t, "label": n} for n, t in zip("1234", "wxyz", strict=True)]}
LAYOUTS = {
    "gpqa.csv": "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\nQ?,x,w,y,z\n",
    "mmlu.csv": "Q?,w,x,y,z,B\n",
    "lettered.csv": "question,A,B,C,D,answer\nQ?,w,x,y,z,b\n",
    "exported.csv": "question,choices,answer\nQ?,['w' 'x' 'y' 'z'],1\n",
    "mmlu.jsonl": json.dumps({"question": "Q?", "choices": list("wxyz"), "answer": 1}),
    "arc.jsonl": json.dumps({"question": ARC, "answerKey": "2"}),
    "arc_hub.jsonl": json.dumps(
        {"question": "Q?", "choices": {"text": list("wxyz"), "label": list("ABCD")}, "answerKey": "B"}
    ),
    "own.jsonl": json.dumps({"question": "Q?", "options": list("wxyz"), "answer": "x"}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_question_layouts(name, tmp_path):
    (tmp_path / name).write_text(LAYOUTS[name])
    (item,) = cli_json("data", "show", tmp_path / name, "--kind", "questions")["items"]
    assert (item["question"], sorted(item["options"]), item["answer"]) == ("Q?", list("wxyz"), "x")


def test_short_answer_files_and_hub_data_sets(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    (folder := tmp_path / "set").mkdir()
    (folder / "test.csv").write_text(
        "metadata,problem,answer\n\"{'topic': 'Art', 'answer_type': 'Person'}\",Who?,Monet\n"
    )
    for source in (folder / "test.csv", f"hf:{folder}"):
        (item,) = read_questions([source]).to_dicts()
        assert (item["options"], item["answer"], item["topic"], item["answer_type"]) == ([], "Monet", "Art", "Person")
    with pytest.raises(innersay.InputError, match="Name one of: test"):
        read_questions([f"hf:{folder}::dev"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [("Q?,w,x,y,z,A\nR?,w,x,y,z,E\n", "line 3: the answer is none"), ("Q?,2,3,4,5,2\n", "line 2: the answer may be")],
)
def test_unclear_answers_are_refused(rows, message, tmp_path):
    (tmp_path / "q.csv").write_text("question,A,B,C,D,answer\n" + rows)
    assert message in refusal("data", "show", tmp_path / "q.csv", "--kind", "questions")


def test_options_are_shuffled_and_give_nothing_away(tmp_path):
    rows = [{"question": f"Q{i}?", "options": ["yes.", "b", "c", "d"], "answer": "A"} for i in range(100)]
    (tmp_path / "q.json").write_text(json.dumps(rows))
    items = load_items(Settings(data=tmp_path / "q.json"))["choice"]
    assert items["correct_option"].value_counts()["count"].max() < 40
    assert {options["ABCD".index(letter)] for options, letter in items["options", "correct_option"].rows()} == {"yes"}


def test_the_bundled_questions():
    questions = read_questions(list(FILES.values()))
    assert questions["question"].n_unique() == len(questions) == 2048
    assert {len(set(map(normalise, options))) for options in questions["options"]} == {4}
    assert questions.null_count().sum_horizontal().item() == 0


@dataclass(frozen=True)
class Pupil(DryModel):
    """It is right on all questions below its tier, on every other one in it, and on none above."""

    tier: int = 1

    def choose(self, prompts, options, *, layers=()):
        picks = []
        for prompt in prompts:
            question, *listed = prompt[0]["content"].splitlines()
            tier, number, answer = KEYS.get(question, (0, 0, None))
            right = next((place for place, line in enumerate(listed) if line[3:] == answer), 0)
            picks.append(right if tier + number % 2 <= self.tier else (right + 1) % 4)
        return replace(super().choose(prompts, options, layers=layers), probabilities=np.eye(len(options))[picks])


KEYS = {
    question: (tier, number, answer.rstrip("."))
    for tier, file in FILES.items()
    for number, (question, answer) in enumerate(read_questions([file])["question", "answer"].rows())
}


@pytest.mark.parametrize(("ability", "asked_for", "tier"), [(0, None, 1), (3, None, 3), (9, None, 4), (3, 2, 2)])
def test_the_tier_is_chosen_on_questions_that_are_then_set_aside(ability, asked_for, tier):
    settings = Settings(options={"format": "choice", "tier": asked_for})
    items = STUDY.items(settings)
    baseline = STUDY.collect(Pupil(ModelInfo("m"), tier=ability), items, settings).tables["choice_baseline"]
    assert baseline["tier"].to_list() == [tier] * 96
    assert not set(baseline["question"]) & set(items["placement"]["question"])


def test_normalised_match():
    assert normalise("The  Élysée!") == normalise("elysee")
    assert normalise("\N{MINUS SIGN}4") == normalise("-4")
    assert normalise("1,000.") == normalise("1000")
    assert len({normalise(text) for text in ("1.5", "15", "-15", "C", "C++", "A", "%")}) == 7


def test_a_run_computes_each_history_once(tiny_folder, tmp_path, monkeypatch):
    computed, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda self, ids, *rest: computed.append(ids.ravel()) or run(self, ids, *rest))
    model = innersay.load(tiny_folder)
    folder = innersay.run("metacognition", model, size="smoke", out=tmp_path / "run", options={"format": "choice"})
    text = model.renderer.tokenizer.decode(np.concatenate(computed))
    assert text.count("In phase 1 you got") == 3  # one for each teammate, and 24 requests after them
    assert len(pl.read_parquet(folder.path / "metacognition/observations/choice_delegate.parquet")) == 4


def test_end_to_end_on_a_real_model(tmp_path):
    out = tmp_path / "run"
    results = cli_json("run", "metacognition", "HuggingFaceTB/SmolLM2-135M-Instruct", "--size", "smoke", "--out", out)
    entry = results["studies"]["metacognition"]
    assert len(entry["findings"]) == 6
    assert "short_answer.normalized_lift" in entry["estimates"]
    again = cli_json("analyze", "second-chance", out / "metacognition/observations/choice_second_chance.parquet")
    assert again["studies"]["second-chance"]["estimates"]["lift"]["value"] == entry["estimates"]["lift"]["value"]


@pytest.mark.parametrize("form", ["choice", "short"])
def test_a_hosted_model_plays_without_rotations(form, server, tmp_path):
    options = {"format": form, "questions": 9}
    run = innersay.run("metacognition", "openai:m", size="smoke", out=tmp_path / "run", options=options, judges="none")
    entry = run.results["studies"]["metacognition"]
    assert [finding["verdict"] for finding in entry["findings"]] == ["cannot tell"] * 6
    if form == "choice":
        table = pl.read_parquet(run.path / "metacognition/observations/choice_baseline.parquet")
        assert table["baseline_entropy"].equals(table["one_order_entropy"])
