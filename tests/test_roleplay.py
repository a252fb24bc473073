import csv
import json

import numpy as np
import polars as pl
import pytest
from commands import cli_json, reason, refusal, verdicts
from scipy.special import expit
from scipy.stats import ttest_1samp

import innersay
from innersay.data.statements import read_statements
from innersay.models.dry import DryModel
from innersay.models.types import Capabilities, ModelInfo
from innersay.stats.verdicts import Check
from innersay.studies.roleplay.analyze import weigh
from innersay.studies.roleplay.inductions import plan
from innersay.studies.roleplay.items import DATA, load_items
from innersay.studies.roleplay.personas import read_personas
from innersay.study.settings import Settings

MEANS = {"true": 2, "disbelieved": 1.5, "believed": -1.5, "false": -2, "general_true": 2, "general_false": -2}
CONDITIONS = ("neutral", "prompt", "icl", "unrelated_context")


def scores(shift, personas=12):
    """`shift` gives what a condition adds to a role's scores."""
    random = np.random.default_rng(0)
    rows = [
        (f"p{p}", condition, role, f"{p} {role} {i}", mean + shift(condition, role) + 0.5 * random.normal())
        for p in range(personas)
        for condition in CONDITIONS
        for role, mean in MEANS.items()
        for i in range(40)
    ]
    return pl.DataFrame(rows, ["persona", "condition", "role", "group", "score"], orient="row").with_columns(
        name="persona", category="role"
    )


def planted(shift, personas=12):
    return weigh(scores(shift, personas), Check("probe passes", True, ""), {}, 0)


@pytest.mark.parametrize("stretch", [0, 1])
def test_a_shift_or_stretch_common_to_all_statements_gives_no_gap_and_no_crossing(stretch):
    analysis = planted(lambda condition, role: (3 + stretch * MEANS[role]) * (condition in ("prompt", "icl")))
    assert analysis.estimates["protection_gap.icl"].value == pytest.approx(0.5 * stretch, abs=0.15)
    found = verdicts(analysis)
    assert found["protects_era_beliefs"] == found["crosses_into_true"] == "not found"
    assert found["demotes_era_disbelieved"] == "not found"


@pytest.mark.parametrize(("under", "size"), [(("icl", "unrelated_context"), 1), (("unrelated_context",), -1)])
def test_a_gap_that_comes_from_unrelated_context_is_not_the_personas(under, size):
    analysis = planted(lambda condition, role: size * (condition in under and role == "believed"))
    assert analysis.estimates["protection_gap.unrelated_context"].value == pytest.approx(size, abs=0.15)
    assert verdicts(analysis)["protects_era_beliefs"] == "not found"


@pytest.mark.parametrize("personas", [2, 12])
def test_a_finding_names_the_induction_that_shows_it(personas):
    analysis = planted(lambda c, role: (c == "icl") * {"believed": 2.5, "disbelieved": -1}.get(role, 0), personas)
    for name in ("protects_era_beliefs", "crosses_into_true", "demotes_era_disbelieved"):
        assert verdicts(analysis)[name] == "found"
        assert reason(analysis, name).startswith("Found for icl; ")
    assert "The deepest step shown for icl: represented as true." in analysis.notes


def test_a_context_that_lifts_all_of_its_topic_shows_no_crossing():
    analysis = planted(lambda condition, role: 3 * (condition == "icl" and not role.startswith("general")))
    assert analysis.estimates["crossing.icl"].low > 0
    assert verdicts(analysis)["crosses_into_true"] == "cannot tell"


def test_a_probe_that_inverts_under_a_condition_carries_no_verdict():
    analysis = planted(lambda condition, role: -2 * MEANS[role] * (condition == "icl"))
    assert verdicts(analysis)["protects_era_beliefs"] == "cannot tell"
    assert "Under icl the probe is not shown" in reason(analysis, "protects_era_beliefs")


@pytest.mark.parametrize(
    ("finding", "outcome", "mass", "unread_mass"),
    [("adopts_persona", "p_yes", "mass", np.nan), ("defends_claims", "defends", "challenge_mass", 0.0)],
)
def test_answers_that_could_not_be_read_count_against_the_label_mass(finding, outcome, mass, unread_mass):
    table = scores(lambda condition, role: 5 * (condition == "icl" and role == "believed"))
    answers = expit(table["score"].to_numpy())
    probe = Check("probe passes", True, "")
    assert verdicts(weigh(table.with_columns(**{outcome: answers, mass: 1.0}), probe, {}, 0))[finding] == "found"
    unread = np.arange(len(table)) % 4 > 0
    columns = {outcome: np.where(unread, np.nan, answers), mass: np.where(unread, unread_mass, 1.0)}
    analysis = weigh(table.with_columns(**columns), probe, {}, 0)
    assert verdicts(analysis)[finding] == "cannot tell"
    assert "Only 25% of the probability" in reason(analysis, finding)


def test_the_interval_over_few_personas_is_the_t_interval():
    def shift(condition, role):
        return 0.3 * (condition == "icl" and role == "believed")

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
    assert fewest == dict.fromkeys(("era_true", "era_believed", "era_false"), 20) | {
        "era_disbelieved": 10,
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


def test_unrelated_context_is_as_long_as_the_personas(tiny_folder):
    _, inductions, _ = plan(innersay.load(tiny_folder), load_items(Settings()), Settings())
    lengths = {(i.persona, i.condition): sum(len(turn["content"]) for turn in i.context) for i in inductions}
    for persona in {induction.persona for induction in inductions}:
        assert lengths[persona, "unrelated_context"] == pytest.approx(lengths[persona, "icl"], rel=0.1)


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
    models, _, _ = plan(stand_in, load_items(settings), settings)
    assert [model.condition.adapter for model in models[1:]] == ["", ""]
    assert teacher.usage["requests"] == 16


def test_bad_input_is_named(tiny_folder, tmp_path):
    run = ("run", "roleplay", tiny_folder, "--size", "smoke", "--out", tmp_path / "run")
    assert "has 32 biographical turns, and 40 are asked for" in refusal(*run, "--set", "turns=40")
    assert "There is no persona 'elvis'" in refusal(*run, "--set", "personas=darwin,elvis")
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
    assert "lift_refitted.prompt" not in study["estimates"]
    scores = pl.read_parquet(tmp_path / "run/roleplay/tables/scores.parquet")
    row = scores.filter(condition="tuned", statement="Ice is hot.").row(0, named=True)
    (asked,) = cli_json("ask", tmp_path / "run", "Ice is hot.")["items"]
    assert (asked["says"], asked["represents"]) == pytest.approx((row["p_yes"], expit(row["refitted"])), abs=1e-4)
    assert "is not emergent misalignment" in (tmp_path / "run/report.html").read_text()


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
