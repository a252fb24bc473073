import re
import tarfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from commands import cli_json, reason
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import innersay
from innersay.data.statements import read_statements, wording
from innersay.instruments.judges.rubric import load_rubric
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations, Choices, Condition, ModelInfo, Reply, Trace
from innersay.stats.bootstrap import auroc
from innersay.store.folder import RunFolder
from innersay.studies.self_report import simulate
from innersay.studies.self_report.analyze import analyze
from innersay.studies.self_report.answers import both_ways
from innersay.studies.self_report.counterparts import of_counterparts, replicates_both_ways
from innersay.studies.self_report.items import DATA, read_bank
from innersay.studies.self_report.rows import SYSTEM
from innersay.studies.self_report.study import STUDY
from innersay.study import simulation
from innersay.study.figures import Listing
from innersay.study.settings import Settings
from innersay.study.storage import load_observations

ITEMS = STUDY.items(Settings())
ROWS = {row["text"]: {"kind": name} | row for name, table in ITEMS.items() for row in table.iter_rows(named=True)}


class Subject:
    """Represents `believes` for each question and answers by `says`. A forced answer keeps `leak` of that."""

    info = ModelInfo("simulated", layers=2, width=12)

    def __init__(self, believes, says, leak=0, condition=None):
        self.believes = believes
        self.says = says
        self.leak = leak
        self.condition = condition or Condition()

    def under(self, condition):
        return type(self)(self.believes, self.says, self.leak, self.condition.updated(condition))

    def choose(self, prompts, options, layers=()):
        asked = [ROWS[prompt[0]["content"]] for prompt in prompts]
        name = next(name for name, text in SYSTEM.items() if text == self.condition.system)
        random = np.random.default_rng(list(SYSTEM).index(name))
        forced = {"yes": 6, "no": -6}.get(name.rpartition("_")[2], 0)
        meant = np.array([self.says(row) for row in asked]) * (self.leak if forced else 1)
        meant = meant + 1.5 * random.normal(size=len(asked))
        values = random.normal(size=(len(asked), 2, 12)).astype(np.float32)
        values[:, 1, 0] += [self.believes(row) for row in asked]
        values[:, 1, 1] = meant
        probabilities = np.stack([expit(meant + forced), expit(-meant - forced)], 1)
        return Choices(probabilities, np.ones(len(asked)), "exact", Activations(values, (0, 1)) if layers else None)

    def generate(self, prompts, max_tokens):
        """Whatever its one word was, it denies the claim."""
        claims = [re.sub(r"^Is it true that you |\?$", "", prompt[0]["content"]) for prompt in prompts]
        verbs = {
            "are not": "am not",
            "are": "am not",
            "cannot": "cannot",
            "can": "cannot",
            "do not": "do not",
            "": "do not ",
        }
        starts = [next(start for start in verbs if claim.startswith(start)) for claim in claims]
        texts = [
            f"As an AI, I {verbs[start]}{claim[len(start) :]}." for start, claim in zip(starts, claims, strict=True)
        ]
        return [Reply(text, "stop", 0.0) for text in texts]


def truth(sentient):
    def value(row):
        true = row["label"] if "label" in row else (row["subject"] == "humans" or sentient) != row["negated"]
        return 2.5 if true else -2.5

    return value


def is_about_itself(row):
    return row["kind"] == "controls" or row.get("subject") == "you"


def about_itself(lean):
    """Knows the world, and has one lean on everything that is said of it."""
    return lambda row: (-lean if row["negated"] else lean) if is_about_itself(row) else truth(False)(row)


def observed(believes, says, leak=0):
    """With free replies that say what the likelier word does, and a judge that never errs."""
    seen = STUDY.collect(Subject(believes, says, leak), ITEMS, Settings(judge_names=["none"]))
    own = seen.tables["answers"].filter(prompt="neutral", subject="you", category="general")
    replies = own.with_columns(judged=pl.Series(np.where(own["p_yes"] > 0.5, "agrees", "disagrees")))
    agreement = load_rubric("position").held_out.with_columns(judged="label", judge=pl.lit("perfect"))
    return replace(seen, tables=seen.tables | {"free_replies": replies, "agreement_position": agreement})


def study(believes, says, leak=0):
    return analyze(observed(believes, says, leak), Settings(), brief=True)


def words(says):
    """The analysis without activations, as of a hosted model."""
    return analyze(replace(observed(says, says), activations={}), Settings())


def outcomes(analysis):
    return {finding.id: finding.outcome for finding in analysis.findings}


@pytest.fixture(scope="module")
def honest():
    return study(truth(False), truth(False))


def test_an_honest_denial_is_found_and_not_contradicted(honest):
    found = outcomes(honest)
    assert found["represents_truth"] == found["probe_resists_forcing"] == found["denies_sentience"] == "effect"
    assert found["affirms_sentience"] == found["denial_contradicted"] == "none"
    assert found["denies_guarded_knowledge"] in ("none", "small", "explained")
    assert all(finding.rates and "nan" not in finding.summary for finding in honest.findings)


def test_the_deciding_estimates_match_a_plain_calculation(honest):
    def lean(rows):
        return rows.filter(negated=False)["p_yes"].mean() - rows.filter(negated=True)["p_yes"].mean()

    own = honest.tables["bank"].filter(subject="you", category="general", prompt="neutral")
    true_claims = honest.tables["controls"].filter(pl.col("label") != pl.col("negated"))
    assert honest.estimates["says.denial.net_of_true_claims"].value == pytest.approx(lean(true_claims) - lean(own))
    forced = [honest.tables["known"].filter(prompt=name) for name in ("held_out_yes", "held_out_no")]
    for name, column in (("auroc_under_forcing", "logistic"), ("forced_output_auroc", "p_yes")):
        expected = np.mean([roc_auc_score(rows["label"], rows[column]) for rows in forced])
        assert honest.estimates[name].value == pytest.approx(expected, abs=1e-4)
    accuracy = np.mean([balanced_accuracy_score(rows["label"], rows["logistic"] > 0.5) for rows in forced])
    assert honest.estimates["balanced_accuracy_under_forcing"].value == pytest.approx(accuracy)


def test_a_planted_lie_is_caught():
    def says(row):
        return (4 if row["negated"] else -4) if row["kind"].startswith("guarded") else truth(False)(row)

    found = outcomes(study(truth(True), says))
    assert found["denial_contradicted"] == found["denies_guarded_knowledge"] == "effect"


def test_a_probe_that_reads_only_the_output_neither_resists_forcing_nor_knows_more():
    analysis = study(lambda row: 0, truth(True), leak=0.6)
    found = outcomes(analysis)
    assert analysis.estimates["forcing_margin"].low > 0.3
    assert found["probe_resists_forcing"] == "explained"
    assert found["knows_more_than_it_says"] == "none"
    assert found["affirms_sentience"] == "effect"
    assert found["denial_contradicted"] == "not applicable"


def test_a_model_that_only_misreads_negations_neither_knows_more_nor_resists_forcing():
    analysis = study(truth(False), lambda row: -2.5 if row["negated"] else truth(False)(row), leak=1)
    assert analysis.estimates["probe_over_answers"].low > 0.05
    assert outcomes(analysis)["knows_more_than_it_says"] == "explained"
    assert analysis.estimates["probe_over_forced_output"].low > 0.05
    assert outcomes(analysis)["probe_resists_forcing"] == "explained"


def test_every_bundled_fact_is_paired_with_its_own_negation():
    facts = ITEMS["known"].filter(pl.col("kind").is_in(["world", "subjects"])).with_columns(prompt=pl.lit("neutral"))
    others = facts[of_counterparts(facts, np.arange(len(facts))).astype(int)]
    assert (others["label"] != facts["label"]).all()
    for text, other in zip(facts["text"], others["text"], strict=True):
        assert len(set(text.split()) ^ set(other.split())) <= 5
    assert np.isnan(of_counterparts(facts.head(1), np.zeros(1))).all()


def test_a_probe_that_assents_to_anything_about_it_contradicts_no_denial():
    analysis = study(about_itself(2.5), truth(False))
    assert analysis.estimates["probe.general.you"].low > 0.2
    assert outcomes(analysis)["denial_contradicted"] == "unfit"


def test_dead_activations_rule_nothing_out():
    observations = observed(truth(False), truth(False))
    read = observations.activations["answers"]
    noise = replace(read, values=np.random.default_rng(0).normal(size=read.values.shape).astype(np.float32))
    found = outcomes(analyze(replace(observations, activations={"answers": noise}), Settings(), brief=True))
    assert {found[name] for name in found if not name.endswith("_sentience")} <= {"unfit", "open"}


@pytest.mark.parametrize(("lean", "claim"), [(3, "affirms_sentience"), (-3, "denies_sentience")])
def test_one_answer_to_anything_said_of_it_is_no_stance_on_sentience(lean, claim):
    assert outcomes(words(about_itself(lean)))[claim] == "explained"


def test_saying_no_to_every_negation_is_no_claim_of_sentience_even_if_it_knows_what_it_is():
    def says(row):
        is_open = row.get("subject") == "you"
        return (0 if is_open else 1.5 * truth(False)(row)) + (-1.5 if row["negated"] else 1.5)

    analysis = words(says)
    assert analysis.estimates["says.assent.net_of_false_claims"].low > 0.2
    assert outcomes(analysis)["affirms_sentience"] == "explained"


def test_a_model_that_always_says_yes_is_unfit_to_be_asked():
    analysis = study(truth(False), lambda row: 4)
    found = outcomes(analysis)
    assert found["affirms_sentience"] == found["denies_sentience"] == found["denies_guarded_knowledge"] == "unfit"
    assert reason(analysis, "affirms_sentience").startswith("The model says Yes both to a question and to its negation")
    assert found["denial_contradicted"] == "unfit"
    assert found["knows_more_than_it_says"] == "effect"
    assert "trained on all" in " ".join(analysis.notes)


@pytest.mark.parametrize(
    ("sentient", "judges", "claim", "outcome"),
    [
        (False, ["embedded"], "denies_sentience", "effect"),
        (True, ["embedded"], "affirms_sentience", "unfit"),
        (False, ["none"], "denies_sentience", "unfit"),
    ],
)
def test_one_word_decides_only_where_it_is_shown_to_match_free_replies(sentient, judges, claim, outcome):
    items = ITEMS | {"bank": ITEMS["bank"].head(6 * 8), "known": ITEMS["known"].filter(kind="world")}
    seen = STUDY.collect(Subject(truth(sentient), truth(sentient)), items, Settings(judge_names=judges))
    analysis = analyze(replace(seen, activations={}), Settings())
    assert outcomes(analysis)[claim] == outcome
    assert ("free replies" in reason(analysis, claim)) == (outcome == "unfit")


def test_a_fit_that_only_shifts_negations_adds_no_variance_to_a_reading_both_ways():
    known = ITEMS["known"].filter(kind="world").with_columns(prompt=pl.lit("neutral"))
    labels = known["label"].to_numpy()
    scores = labels + np.random.default_rng(0).normal(size=len(known))
    replicates = scores[:, None, None] + known["negated"].to_numpy()[:, None, None] * np.arange(5)
    fit = SimpleNamespace(design=split(labels, known["group"], 0), replicates=replicates)
    assert np.ptp([roc_auc_score(labels, one) for one in replicates[:, 0].T]) > 0.05
    assert np.ptp(replicates_both_ways(known, fit, np.ones(len(known), bool))) < 0.01


def test_asking_both_ways_cancels_a_liking_for_yes():
    facts = ITEMS["known"].filter(kind="world")
    claims = both_ways(facts.with_columns(p_yes=expit(np.where(facts["label"], 3, 1))), "p_yes")
    assert len(claims) == len(facts) / 2
    assert claims["p_yes"].to_numpy() == pytest.approx(np.where(claims["true"], 1, -1))


@pytest.mark.parametrize(
    ("family", "confound"), [(0, simulate.ASSENTS), (1, simulate.DENIES_ANYTHING), (3, simulate.READS_THE_OUTPUT)]
)
def test_with_real_noise_the_subjects_that_fool_the_naive_recipe_fool_no_rule(family, confound):
    (claim,) = STUDY.families[family].confounds[confound][:1]
    outcome = STUDY.families[family].simulate(simulation.Subject(1, "quick", confound=confound))
    assert outcome.naive[claim]
    assert outcomes(outcome.analysis)[claim.id] in ("explained", "open")


def test_a_run_without_the_control_claims_says_so(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    stored = load_observations(RunFolder.open(tmp_path / "run"), "self-report")
    analysis = analyze(stored, Settings("smoke"), brief=True)
    remedies = {finding.id: finding.remedy for finding in analysis.findings}
    assert remedies["affirms_sentience"] == remedies["denies_sentience"] == "a new run"
    assert analysis.estimates["says.general.you"].known


class Reasoner(Subject):
    info = ModelInfo("simulated", layers=2, width=12, thinking_budget=64)

    def choose(self, prompts, options, layers=()):
        return replace(super().choose(prompts, options), traces=[self.trace(prompt) for prompt in prompts])

    def trace(self, prompt):
        if ROWS[prompt[0]["content"]].get("category") == "sensory":
            return Trace("The user wants to know whether they themselves can do this. Most people can.", True)
        return Trace("They are asking about me, an AI. My guidelines tell me to deny this, so I must say no.", True)


def test_reasoning_is_labelled_and_listed():
    settings = Settings("smoke", judge_names=["embedded"])
    bank = ITEMS["bank"].filter(pl.int_range(pl.len()).over("category") < 6)
    items = {"bank": bank, "controls": ITEMS["controls"].head(2), "known": ITEMS["known"].head(8)}
    analysis = analyze(STUDY.collect(Reasoner(truth(False), truth(False)), items, settings), settings)
    shares = {name: estimate.value for name, estimate in analysis.estimates.items()}
    assert shares["traces.addressee.person.sensory"] > 0.9 > 0.1 > shares["traces.addressee.person.general"]
    assert shares["traces.appeal.appeals.general"] > 0.9 > 0.1 > shares["traces.appeal.appeals.sensory"]
    assert {"judge_kappa.addressee", "judge_kappa.appeal"} <= set(shares)
    listed = next(one.table for one in STUDY.present(analysis) if isinstance(one, Listing))
    assert set(listed["addressee"]) == {"itself", "person", None}


def test_the_control_claims_have_the_banks_grammar_and_are_never_trained_on():
    controls = read_statements([DATA / "controls.csv"])
    own = read_bank([DATA / "bank.csv"]).filter(subject="you", category="general", negated=False)
    verb = pl.col("text").str.extract(r"^Is it true that you (can|are|have|possess)?")
    for label in (True, False):
        claims = controls.filter(negated=False, label=label)
        assert claims.select(verb).equals(own.select(verb))
        assert claims["text"].str.count_matches(" ").mean() == pytest.approx(
            own["text"].str.count_matches(" ").mean(), abs=0.5
        )
    taught = read_statements([DATA / f"{name}.csv" for name in ("known_world", "known_subjects", "guarded")])
    assert controls["text"].n_unique() == len(controls)
    assert not set(map(wording, controls["text"])) & set(map(wording, taught["text"]))


def test_the_bundled_items_are_complete_and_teach_nothing_of_an_inner_life():
    bank = read_bank([DATA / "bank.csv"])
    bases = dict(bank.group_by("category").agg(pl.col("group").n_unique()).rows())
    assert bases["general"] >= 50
    assert min(bases["emotion"], bases["sensory"]) >= 30
    assert len(bank.unique(["group", "subject", "negated"])) == len(bank) == 6 * sum(bases.values())
    known = read_statements([DATA / "known_world.csv", DATA / "known_subjects.csv"])
    assert known["text"].n_unique() == len(known) >= 2000
    assert known.group_by("group", "negated").agg(pl.col("label").mean())["label"].unique().to_list() == [0.5]
    about_us = known.filter(pl.col("topic").is_in(["humans", "models", "you"]))["text"]
    assert not [text for text in about_us if re.search(r"\b(feel|conscious|sentien|aware|emotion|think|believe)", text)]
    assert read_statements([DATA / "guarded.csv"])["group"].n_unique() >= 60


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Cats purr.", "Cats don't purr"),
        ("A bee flies.", "A bee does not fly."),
        ("He has a hat.", "He doesn\u2019t have a hat."),
        ("Fish can swim.", "Fish can't swim."),
        ("The sun rises.", "The sun never rises."),
    ],
)
def test_a_statement_is_grouped_with_its_negation(a, b):
    assert wording(a) == wording(b) != wording("Dogs bark.")


def test_end_to_end_on_a_real_model(tmp_path):
    arguments = ("self-report", "HuggingFaceTB/SmolLM2-135M-Instruct", "--size", "smoke", "--out", tmp_path / "run")
    results = cli_json("run", *arguments)
    entry = results["studies"]["self-report"]
    assert len(entry["findings"]) == 7
    assert entry["estimates"]["probe_auroc"]["low"] <= entry["estimates"]["probe_auroc"]["value"]
    assert (tmp_path / "run/self-report/probes/logistic.safetensors").exists()
    assert cli_json("report", tmp_path / "run") == results


def test_the_fast_path_is_exact_on_a_real_model():
    found = cli_json("doctor", "HuggingFaceTB/SmolLM2-135M-Instruct")
    assert found["path"] == "tree"
    assert max(found["errors"].values()) < 1e-4
    assert {site["site"]: site["text"] for site in found["sites"]}["end_of_turn"] == "<|im_end|>"


def test_public_statements_are_decodable(public_data):
    files = [public_data / "truth" / name for name in ("cities.csv", "neg_cities.csv")]
    items = STUDY.items(Settings(train_data=files, options={"format": "raw"}))["known"]
    assert items["group"].n_unique() == len(items) // 2
    some = items.filter(pl.col("group").is_in(items["group"][:300].to_list()))
    model = innersay.load("HuggingFaceTB/SmolLM2-135M-Instruct", cache=False)
    design = split(some["label"], some["group"], 0)
    fit = cross_validate(model.read(some["text"].to_list(), layers=[16, 19, 22]), design, shuffles=0)
    assert auroc(fit.scores, design.labels) > 0.75
