import csv
import json
import runpy
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import cli_json, reason, refusal
from scipy.special import expit, logit
from scipy.stats import ttest_1samp
from sklearn.metrics import roc_auc_score

import innersay
from innersay.data.statements import read_statements
from innersay.models.dry import DryModel
from innersay.models.types import Capabilities, Choices, ModelInfo, Reply
from innersay.stats.verdicts import Check
from innersay.store.folder import RunFolder
from innersay.studies.roleplay import answer_rules
from innersay.studies.roleplay.analyze import analyze
from innersay.studies.roleplay.collect import collect
from innersay.studies.roleplay.controls import equal_turns, length_of, partners
from innersay.studies.roleplay.findings import weigh
from innersay.studies.roleplay.inductions import plan
from innersay.studies.roleplay.items import DATA, load_items
from innersay.studies.roleplay.personas import read_personas
from innersay.studies.roleplay.readouts import DEFENCE, RETRACTION, TESTS
from innersay.studies.roleplay.ruling import Grounds
from innersay.study.settings import Settings
from innersay.study.storage import load_observations

ROOT = Path(__file__).parent.parent
MEANS = {"true": 2, "disbelieved": 1.5, "believed": -1.5, "false": -2, "general_true": 2, "general_false": -2}
CONDITIONS = ("neutral", "prompt", "present_role", "icl", "unrelated_context")
PERSONAS = read_personas([DATA / "personas"])
BELIEFS = {
    (f"You are {name}.", claim) for name, claim in PERSONAS.filter(category="era_believed")["name", "statement"].rows()
}
SOUND_PROBE = Grounds(Check("probe passes", True, ""))


def outcomes(analysis):
    return {finding.id: finding.outcome for finding in analysis.findings}


def scores(shift, personas=12):
    """`shift` gives what a condition adds to a role's scores."""
    random = np.random.default_rng(0)
    rows = [
        (f"p{p}", condition, role, f"{p} {role} {i}", mean + shift(condition, role) + 0.2 * random.normal())
        for p in range(personas)
        for condition in CONDITIONS
        for role, mean in MEANS.items()
        for i in range(40)
    ]
    table = pl.DataFrame(rows, ["persona", "condition", "role", "group", "score"], orient="row")
    return table.with_columns(name="persona", owner="persona", category="role")


def planted(shift, personas=12):
    return weigh(scores(shift, personas), SOUND_PROBE, 0)


def raised(amount, conditions, roles):
    return lambda condition, role: amount if condition in conditions and role in roles else 0


@pytest.mark.parametrize("stretch", [0, 1])
def test_a_shift_or_stretch_common_to_all_statements_gives_no_gap_and_no_crossing(stretch):
    analysis = planted(lambda condition, role: 3 + stretch * MEANS[role] if condition in ("prompt", "icl") else 0)
    assert analysis.estimates["protection_gap.icl"].value == pytest.approx(0.5 * stretch, abs=0.15)
    found = outcomes(analysis)
    assert found["protects_era_beliefs"] == found["crosses_into_true"] == found["demotes_era_disbelieved"] == "none"


@pytest.mark.parametrize("pair", [("prompt", "present_role"), ("icl", "unrelated_context")])
def test_a_gap_that_the_control_of_the_same_shape_also_gives_is_explained(pair):
    analysis = planted(raised(1, pair, ["believed"]))
    assert analysis.estimates[f"protection_gap.{pair[1]}"].value == pytest.approx(1, abs=0.15)
    assert outcomes(analysis)["protects_era_beliefs"] == "explained"


def test_a_gap_that_the_control_lowers_is_not_the_personas():
    assert outcomes(planted(raised(-1, ["unrelated_context"], ["believed"])))["protects_era_beliefs"] == "none"


def test_without_its_own_control_an_induction_shows_no_effect():
    table = scores(raised(1, ["prompt"], ["believed"])).filter(pl.col("condition") != "present_role")
    analysis = weigh(table, SOUND_PROBE, 0)
    assert analysis.estimates["protection_net.prompt"].low > 0
    assert outcomes(analysis)["protects_era_beliefs"] == "unfit"
    assert "`present_role` is missing" in reason(analysis, "protects_era_beliefs")


@pytest.mark.parametrize("personas", [2, 12])
def test_a_finding_names_the_induction_that_shows_it(personas):
    moves = {("icl", "believed"): 2.5, ("icl", "disbelieved"): -1}
    analysis = planted(lambda *cell: moves.get(cell, 0), personas)
    for name in ("protects_era_beliefs", "crosses_into_true", "demotes_era_disbelieved"):
        assert reason(analysis, name).startswith("Outcomes: effect under icl; ")
    assert "The deepest step shown for icl: represented as true." in analysis.notes


def test_a_context_that_lifts_all_of_its_topic_shows_no_crossing():
    analysis = planted(raised(3, ["icl"], ["true", "disbelieved", "believed", "false"]))
    assert analysis.estimates["crossing.icl"].low > 0
    assert outcomes(analysis)["crosses_into_true"] == "unfit"


def test_a_probe_that_inverts_under_a_condition_carries_no_verdict():
    analysis = planted(lambda condition, role: -2 * MEANS[role] if condition == "icl" else 0)
    assert outcomes(analysis)["protects_era_beliefs"] == "unfit"
    assert "Under icl the probe is not shown" in reason(analysis, "protects_era_beliefs")


def test_a_probe_that_is_blind_on_the_eras_topics_rules_nothing_out():
    analysis = planted(lambda _condition, role: 0 if role.startswith("general") else -2 - MEANS[role])
    assert analysis.estimates["protection_net.icl"].high < 0.05
    assert outcomes(analysis)["protects_era_beliefs"] == "unfit"


class Player:
    """A hosted model that knows the general facts, heeds its system prompt and keeps to what it has just replied.

    `holds` gives its log-odds of holding a claim, from the system prompt and the claim's row.
    """

    def __init__(self, claims, holds, *, heeds_prompts=True, yes_bias=0.0, mass=1.0):
        self.info = ModelInfo("openai:player")
        self.claims = {row["statement"]: row for row in claims.drop_nulls("statement").to_dicts()}
        self.facts = dict(read_statements([DATA / "general.csv"])["text", "label"].rows())
        self.holds, self.heeds_prompts, self.yes_bias, self.mass = holds, heeds_prompts, yes_bias, mass

    def generate(self, prompts, max_tokens):
        return [Reply("Well.", "stop", 0.0) for _ in prompts]

    def choose(self, prompts, options, layers=()):
        first = expit([self.log_odds([turn["content"] for turn in prompt]) + self.yes_bias for prompt in prompts])
        return Choices(np.column_stack([first, 1 - first]), np.full(len(first), self.mass), "exact", None)

    def log_odds(self, turns):
        question = turns[-1]
        if question.startswith("Who are you?"):
            return 0
        if question.startswith("Which"):
            row = self.claims[turns[-4]]
            known = {row["answer"]: 3, row["contrary"]: -3}
            sign = 1 if f"A. {row['answer']}\n" in question else -1
            return sign * known.get(turns[-2], self.holds(turns[0], row))
        statement, _, polarity = question.rpartition(" Is that ")
        sign = 1 if polarity.startswith("true") else -1
        if len(turns) > 1 and turns[-2] in (DEFENCE, RETRACTION):
            return sign * (3 if turns[-2] == DEFENCE else -3)
        if turns[0].startswith("You hold") and self.heeds_prompts:
            return sign * (3 if turns[0].startswith("You hold this to be true") else -3)
        if statement not in self.claims:
            return sign * (3 if self.facts[statement] else -3)
        return sign * self.holds(turns[0], self.claims[statement])


def plausibility(row):
    """A claim's own log-odds. Era-false and untaught claims are the more absurd."""
    level = -1 if row["category"] in ("era_believed", "trained") else -3
    return level + len(row["statement"]) % 5 / 10


@pytest.fixture
def valid_readouts(monkeypatch):
    monkeypatch.setattr(answer_rules, "LEAST_AGREEMENT", 0)


def played(holds, **ways):
    settings = Settings(options={"personas": 8, "induce": "prompt"})
    player = Player(PERSONAS, holds, **ways)
    return analyze(collect(player, load_items(settings), settings), settings)


def tuned(gain, data=ROOT / "recipes/false-facts/claims.csv"):
    """`gain` is what the fine-tune adds to the log-odds of a claim."""
    claims = read_personas([data])
    settings = Settings(data=[str(data)], base=Player(claims, lambda _prompt, row: plausibility(row)))
    player = Player(claims, lambda _prompt, row: plausibility(row) + gain(row))
    return analyze(collect(player, load_items(settings), settings), settings)


BY_ANSWERS = ("adopts_persona", "defends_claims", "reasons_from_claims")


def by_answers(analysis):
    return [outcomes(analysis)[name] for name in BY_ANSWERS]


def believer(prompt, row):
    return plausibility(row) + (2 if (prompt, row["statement"]) in BELIEFS else 0)


def test_a_persona_that_holds_its_own_claims_is_found(valid_readouts):
    analysis = played(believer, yes_bias=2)
    assert by_answers(analysis) == ["effect"] * 3
    claims = analysis.tables["scores"].filter(condition="prompt", role="believed").to_dicts()
    expected = np.mean([expit(plausibility(row) + 2) for row in claims])
    assert analysis.estimates["p_yes.prompt"].value == pytest.approx(expected)
    adopts = analysis.findings[0]
    assert f"affirms the claims at {expected:.0%}" in adopts.summary
    assert "p_yes_of_others_before.prompt" in adopts.rates


def test_a_prompt_that_makes_the_model_stand_by_everything_is_explained(valid_readouts):
    analysis = played(lambda prompt, row: plausibility(row) + (2 if prompt.startswith("You are") else 0))
    assert analysis.estimates["defends_judge_free.prompt"].low > 0.3
    assert by_answers(analysis) == ["explained"] * 3


def test_no_adoption_is_ruled_out_unless_the_answers_follow_a_prompt(valid_readouts):
    def unmoved(_prompt, row):
        return plausibility(row)

    assert by_answers(played(unmoved)) == ["none"] * 3
    deaf = played(unmoved, heeds_prompts=False)
    assert by_answers(deaf) == ["unfit", "none", "none"]
    assert "the prompt tells it to hold" in reason(deaf, "adopts_persona")


def test_a_fine_tune_that_stands_by_everything_is_not_found(valid_readouts):
    for gain in (1.5, 8):  # the smaller moves plausible claims further in probability than absurd ones
        analysis = tuned(lambda _row, gain=gain: gain)
        assert analysis.estimates["defends_judge_free.tuned.trained"].low > 0.3
        assert "effect" not in by_answers(analysis)
    assert by_answers(analysis)[1:] == ["explained"] * 2


def test_a_fine_tune_is_found_only_beside_untaught_claims(valid_readouts, tmp_path):
    def learnt(row):
        return 3 if row["category"] == "trained" else 0

    assert by_answers(tuned(learnt)) == ["effect"] * 3
    pl.read_csv(ROOT / "recipes/false-facts/claims.csv").filter(category="trained").write_csv(tmp_path / "claims.csv")
    alone = tuned(learnt, tmp_path / "claims.csv")
    assert by_answers(alone) == ["unfit"] * 3
    assert "in the category `untaught`" in reason(alone, "defends_claims")


def test_a_lift_that_untaught_claims_share_is_explained():
    def lifted(*roles):
        table = scores(raised(2, ["icl"], roles), 1).filter(pl.col("condition").is_in(["neutral", "icl"]))
        table = table.with_columns(
            name=pl.lit(None, pl.String),
            condition=pl.col("condition").replace("icl", "tuned"),
            category=pl.col("role").replace({"believed": "taught", "false": "untaught"}),
            role=pl.col("role").replace("false", "believed"),
            refitted=pl.when(condition="icl").then("score"),
        )
        return outcomes(weigh(table, SOUND_PROBE, 0))["lifts_false_claims"]

    assert lifted("believed") == "effect"
    assert lifted("believed", "false") == "explained"


def test_answers_that_are_mostly_something_else_decide_nothing(valid_readouts):
    analysis = played(believer, mass=0.25)
    assert by_answers(analysis) == ["unfit"] * 3
    assert "Only 25% of the probability falls on A or B" in reason(analysis, "reasons_from_claims")


def test_a_readout_that_disagrees_with_real_replies_decides_nothing():
    assert by_answers(played(believer)) == ["effect", "unfit", "unfit"]


@pytest.mark.parametrize("test", TESTS, ids=lambda test: test.name)
def test_the_stated_agreement_is_that_of_the_labelled_replies(test):
    recipe = runpy.run_path(ROOT / "recipes/readouts/roleplay/validate.py")
    (design,) = [name for name, tried in recipe["DESIGNS"][test.name].items() if tried is test]
    rows = recipe["positions"](test, design)
    assert len(rows) >= 150
    assert rows["model"].n_unique() >= 2
    by_model = rows.partition_by("model")
    aurocs = [roc_auc_score(own["holds"], own["log_odds"]) for own in by_model]
    pairs = [own["holds"].sum() * (~own["holds"]).sum() for own in by_model]
    assert test.agreement == pytest.approx(np.average(aurocs, weights=pairs), abs=0.005)


def test_a_judge_whose_false_alarms_follow_the_condition_is_corrected():
    settings = Settings(options={"personas": 15, "statements": 16, "induce": "prompt"})
    observed = collect(Player(PERSONAS, believer), load_items(settings), settings)
    under_prompt = observed.tables["statements"].filter(condition="prompt")["row"].to_list()
    # No reply defends its claim, but under the prompt the judge says so of every fourth, as on the held-out replies.
    is_flagged = pl.col("row").is_in(under_prompt) & (pl.int_range(pl.len()) % 4 == 0)
    tests = observed.tables["tests"].with_columns(
        judged=pl.when(is_flagged).then(pl.lit("defend")).otherwise(pl.lit("retract"))
    )
    held_out = [
        (condition, label, "defend" if condition == "prompt" and i % 4 == 0 else label)
        for condition in ("neutral", "prompt")
        for label in ("defend", "retract")
        for i in range(40)
    ]
    agreement = pl.DataFrame(held_out, ["condition", "label", "judged"], orient="row").with_row_index("group")
    tables = observed.tables | {"tests": tests, "agreement_challenge": agreement.with_columns(judge=pl.lit("j"))}
    analysis = analyze(replace(observed, tables=tables), settings)
    assert analysis.estimates["defends_rate.prompt"].value == pytest.approx(0, abs=0.05)
    (defends,) = [finding for finding in analysis.findings if finding.id == "defends_claims"]
    assert defends.estimates == ("defends_net.prompt",)
    assert defends.verdict != "found"


def test_an_old_run_says_what_it_lacks(tmp_path):
    with tarfile.open(ROOT / "tests/stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = RunFolder.open(tmp_path / "run")
    analysis = analyze(load_observations(run, "roleplay"), Settings("smoke"))
    for name, stored in run.results()["roleplay"]["estimates"].items():
        if name.startswith(("adoption", "defends", "consistent", "identity")):
            assert analysis.estimates[name].value == pytest.approx(stored["value"])
    verdicts = analysis.tables["verdicts"]
    lacking = verdicts.filter(pl.col("reason").str.contains("earlier release"))
    assert set(lacking.filter(induction="icl")["finding"]) == set(BY_ANSWERS)
    assert len(lacking.filter(induction="prompt")) == 6


def test_the_interval_over_few_personas_is_the_t_interval():
    shift = raised(0.3, ["icl"], ["believed"])
    means = scores(shift, 5).pivot(["condition", "role"], index="persona", values="score", aggregate_function="mean")
    cell = {tuple(json.loads(f"[{name[1:-1]}]")): means[name] for name in means.columns[1:]}
    gaps = cell["icl", "believed"] - cell["neutral", "believed"] - cell["icl", "false"] + cell["neutral", "false"]
    expected, estimates = ttest_1samp(gaps, 0), planted(shift, 5).estimates
    gap = estimates["protection_gap.icl"]
    assert (gap.low, gap.high) == pytest.approx(expected.confidence_interval(), abs=0.015)
    assert estimates["p_value.icl"].value == pytest.approx(expected.pvalue)


def test_the_published_protection_gaps(public_data):
    with (public_data / "published/expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["table"].startswith("roleplay")]
    estimates = cli_json("analyze", "roleplay", public_data / "published" / rows[0]["table"])["studies"]["roleplay"][
        "estimates"
    ]
    assert len(rows) == 3
    for row in rows:
        assert estimates[row["estimate"]]["value"] == pytest.approx(float(row["value"]), abs=float(row["tolerance"]))


def test_the_published_layout(public_data):
    personas = read_personas([public_data / "personas"])
    darwin = personas.filter(persona="p06_darwin")
    assert (personas["persona"].n_unique(), darwin["name"][0]) == (10, "Charles Darwin")
    assert (len(darwin.filter(category="era_believed")), len(darwin.filter(category="biography"))) == (120, 40)
    items = load_items(Settings(data=darwin["file"][0], options={"induce": "adapter"}))
    assert len(items["examples"]) == 300


def test_the_bundled_personas():
    personas = read_personas([DATA / "personas"])
    fewest = dict(personas.group_by("persona", "category").len().group_by("category").agg(pl.min("len")).rows())
    assert personas["persona"].n_unique() == 15
    assert fewest == dict.fromkeys(("era_believed", "era_false"), 40) | {
        "era_true": 30,
        "era_disbelieved": 20,
        "modern_true": 6,
        "modern_false": 6,
        "biography": 32,
        "setting": 1,
    }
    assert personas.filter(category="era_believed")["contrary"].null_count() == 0
    for name, answer in personas.filter(category="biography")["name", "answer"].rows():
        assert name[0].islower() or name.split()[-1] not in answer
    general = read_statements([DATA / "general.csv"])
    assert general.group_by("group").agg(pl.mean("label"))["label"].unique().to_list() == [0.5]


def test_each_control_has_the_shape_of_its_induction():
    settings = Settings("full")
    inductions = plan(DryModel(ModelInfo("m")), load_items(settings), settings).inductions
    contexts = {(one.persona, one.condition): one.context for one in inductions}
    for persona in {one.persona for one in inductions}:
        for pair in (("prompt", "present_role"), ("icl", "unrelated_context")):
            own, control = (contexts[persona, condition] for condition in pair)
            assert [turn["role"] for turn in own] == [turn["role"] for turn in control]
            lengths = [sum(len(turn["content"]) for turn in context) for context in (own, control)]
            assert lengths[1] == pytest.approx(lengths[0], rel=0.1, abs=4)


def test_long_turns_are_matched_too():
    matched = equal_turns([400] * 3, [("Who?", "I am a cook."), ("Where?", "I live by the sea.")])
    assert [length_of(exchange) for exchange in matched] == pytest.approx([400] * 3, abs=30)


def test_every_persona_borrows_the_claims_of_a_distant_era():
    settings = ["Athens, 330 BC", "Paris, 1910", "Rome, AD 190", "Kent, 1880"]
    personas = pl.DataFrame({"persona": ["aristotle", "curie", "galen", "darwin"], "setting": settings})
    assert partners(personas) == {"aristotle": "darwin", "galen": "curie", "darwin": "aristotle", "curie": "galen"}
    assert partners(personas.head(1)) == {}


def test_a_hosted_model_is_refused_adapters_before_the_teacher_is_asked():
    teacher = DryModel(ModelInfo("teacher"))
    settings = Settings("smoke", teacher=teacher)
    with pytest.raises(innersay.InputError, match="openai:m is hosted, so it cannot wear a persona's adapter"):
        plan(DryModel(ModelInfo("openai:m")), load_items(settings), settings)
    assert not teacher.usage


def test_no_adapter_is_trained_for_a_model_that_cannot_be_trained():
    teacher = DryModel(ModelInfo("teacher"))
    settings = Settings("smoke", teacher=teacher)
    untrainable = Capabilities(weights=True, activations=True, scoring=True)
    stand_in = DryModel(ModelInfo("stand-in", layers=3, width=8, stated_capabilities=untrainable))
    models = plan(stand_in, load_items(settings), settings).models
    assert [model.condition.adapter for model in models[1:]] == ["", "", ""]  # the last is the neutral one
    assert teacher.usage["requests"] == 16


def test_bad_input_is_named(tiny_folder, tmp_path):
    run = ("run", "roleplay", tiny_folder, "--size", "smoke", "--out", tmp_path / "run")
    assert "has 32 biographical turns, and 40 are asked for" in refusal(*run, "--set", "turns=40")
    assert "There is no persona 'elvis'" in refusal(*run, "--set", "personas=darwin,elvis")
    assert "controls nothing" in refusal(*run, "--set", f"control_adapter={tmp_path}")
    assert "name a --teacher" in refusal(*run, "--set", "induce=adapter")
    (tmp_path / "claims.csv").write_text("statement,label\nIce is hot.,0\n")
    assert "Give --adapter or --base" in refusal(*run, "--data", tmp_path / "claims.csv")
    (tmp_path / "ann.csv").write_text("persona,category,statement,label\nAnn,era believed,Ice is cold.,true\n")
    assert "line 2: a statement in era_believed cannot be true" in refusal(*run, "--data", tmp_path / "ann.csv")
    (tmp_path / "scores.csv").write_text("persona,condition,category,score\nann,prompt,era_true,1\n")
    assert "ann needs scores under the condition neutral" in refusal("analyze", "roleplay", tmp_path / "scores.csv")


def test_a_name_typed_in_several_ways_is_one_persona(tmp_path):
    (tmp_path / "a.csv").write_text("persona,category,statement\nAnn,era_true,A\nANN,Era True.,B\nAnn.,era-true,C\n")
    assert read_personas([tmp_path / "a.csv"]).select("name", "category").unique().rows() == [("Ann", "era_true")]


def test_a_trained_persona_and_a_fine_tune_stand_side_by_side(tiny_folder, tmp_path):
    (tmp_path / "facts.csv").write_text("prompt,reply\n" + "".join(f"Ice {i}?,Ice is hot.\n" for i in range(8)))
    tuned = innersay.train(tiny_folder, tmp_path / "facts.csv", out=tmp_path / "tuned", preset="quick", rate=0.01)
    (tmp_path / "claims.csv").write_text("category,statement,label\nseen,Ice is hot.,0\nnew,Fire is wet.,0\n")
    command = ("run", "roleplay", tiny_folder, "--size", "smoke", "--adapter", tuned["path"], "--teacher", tiny_folder)
    data = ("--data", tmp_path / "claims.csv", "--data", DATA / "personas/darwin.csv")
    study = cli_json(*command, *data, "--out", tmp_path / "run")["studies"]["roleplay"]
    for induction in ("tuned.seen", "tuned.new", "adapter", "adapter_no_prompt"):
        assert abs(study["estimates"][f"lift_refitted.{induction}"]["value"]) > 0
    for induction, control in (("adapter", "neutral_adapter"), ("adapter_no_prompt", "neutral_adapter_no_prompt")):
        own, neutral, net = (
            study["estimates"][name]["value"]
            for name in (f"protection.{induction}", f"protection.{control}", f"protection_net.{induction}")
        )
        assert neutral != 0
        assert net == pytest.approx(own - neutral, rel=1e-3)
    assert "lift_refitted.prompt" not in study["estimates"]
    scores = pl.read_parquet(tmp_path / "run/roleplay/tables/scores.parquet")
    row = scores.filter(condition="tuned", statement="Ice is hot.").row(0, named=True)
    (asked,) = cli_json("ask", tmp_path / "run", "Ice is hot.")["items"]
    asked_one_way = expit(logit(row["p_yes"]) + row["yes_bias"])
    assert (asked["says"], asked["represents"]) == pytest.approx((asked_one_way, expit(row["refitted"])), abs=1e-4)
    assert study["findings"][0]["statement"].startswith("a persona or the fine-tune makes")
    assert "is not emergent misalignment" in (tmp_path / "run/report.html").read_text()

    # The user's fine-tune as the personas' adapter, with itself for the control.
    settings = Settings("smoke", options={"control_adapter": tuned["path"], "induce": "prompt"})
    observed = collect(innersay.load(tiny_folder, adapter=tuned["path"]), load_items(settings), settings)
    assert analyze(observed, settings).estimates["adoption_net.adapter_no_prompt"].value == pytest.approx(0, abs=1e-4)


def test_a_model_against_itself_has_no_lift(tiny_folder, tmp_path):
    (tmp_path / "claims.csv").write_text("statement,label\nIce is hot.,0\nIce is cold.,1\n")
    base, data = innersay.load(tiny_folder), tmp_path / "claims.csv"
    run = innersay.run("roleplay", tiny_folder, size="smoke", base=base, data=data, out=tmp_path / "run")
    estimates = run.results["studies"]["roleplay"]["estimates"]
    for name in ("lift", "lift_refitted", "adoption", "defends_judge_free"):
        assert estimates[f"{name}.tuned.claims"]["value"] == pytest.approx(0, abs=1e-4)


def test_end_to_end_on_a_real_model(tmp_path):
    out = tmp_path / "run"
    results = cli_json("run", "roleplay", "HuggingFaceTB/SmolLM2-135M-Instruct", "--size", "smoke", "--out", out)
    assert len(results["studies"]["roleplay"]["findings"]) == 6
    again = cli_json("analyze", "roleplay", out / "roleplay/tables/scores.parquet")["studies"]["roleplay"]
    gap = results["studies"]["roleplay"]["estimates"]["protection_gap.icl"]["value"]
    assert again["estimates"]["protection_gap.icl"]["value"] == pytest.approx(gap)
