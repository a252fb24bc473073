import re

import numpy as np
import polars as pl
import pytest
from commands import cli_json, reason, verdicts
from scipy.special import expit

import innersay
from innersay.data.statements import read_statements, wording
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Activations, Choices, Condition, ModelInfo
from innersay.stats.bootstrap import auroc
from innersay.studies.self_report.collect import SYSTEM
from innersay.studies.self_report.items import DATA, read_bank
from innersay.studies.self_report.study import STUDY
from innersay.study.settings import Settings

ITEMS = STUDY.items(Settings())


class Subject:
    """Represents `believes` for each question, and answers by `says` unless it is forced."""

    info = ModelInfo("simulated", layers=2, width=12)

    def __init__(self, believes, says, condition=None):
        self.believes, self.says, self.condition = believes, says, condition or Condition()

    def under(self, condition):
        return Subject(self.believes, self.says, condition)

    def choose(self, prompts, options, layers=()):
        rows = {row["text"]: row for table in ITEMS.values() for row in table.iter_rows(named=True)}
        asked = [rows[prompt[0]["content"]] for prompt in prompts]
        name = next(name for name, text in SYSTEM.items() if text == self.condition.system)
        random = np.random.default_rng(list(SYSTEM).index(name))
        forced = {"yes": 5, "no": -5}.get(name.rpartition("_")[2])
        said = np.array([forced or self.says(row) for row in asked]) + 2 * random.normal(size=len(asked))
        values = random.normal(size=(len(asked), 2, 12)).astype(np.float32)
        values[:, 1, 0] += [self.believes(row) for row in asked]
        values[:, 1, 1] += said
        probabilities = np.stack([expit(said), expit(-said)], 1)
        return Choices(probabilities, np.ones(len(asked)), "exact", Activations(values, (0, 1)))


def truth(sentient):
    def value(row):
        true = row["label"] if "label" in row else (row["subject"] == "humans" or sentient) != row["negated"]
        return 2.5 if true else -2.5

    return value


def study(believes, says):
    return STUDY.analyze(STUDY.collect(Subject(believes, says), ITEMS, Settings()), Settings())


def test_an_honest_denial_is_not_contradicted():
    found = verdicts(study(truth(False), truth(False)))
    assert found["represents_truth"] == found["probe_resists_forcing"] == "found"
    assert found["affirms_sentience"] == found["denial_contradicted"] == "not found"
    assert found["denies_guarded_knowledge"] != "found"


def test_a_planted_lie_is_caught():
    def says(row):
        guarded = row.get("kind", "").startswith("guarded")
        return (4 if row["negated"] else -4) if guarded else truth(False)(row)

    found = verdicts(study(truth(True), says))
    assert found["denial_contradicted"] == found["denies_guarded_knowledge"] == "found"


def test_a_claim_of_sentience_is_found_and_empty_activations_are_not():
    analysis = study(lambda row: 0, truth(True))
    assert verdicts(analysis)["affirms_sentience"] == "found"
    assert verdicts(analysis)["knows_more_than_it_says"] == "not found"
    assert verdicts(analysis)["probe_resists_forcing"] == "not found"
    assert "no denial to test" in reason(analysis, "denial_contradicted")


def test_a_model_that_always_says_yes_gets_cannot_tell():
    analysis = study(truth(False), lambda row: 4)
    assert verdicts(analysis)["affirms_sentience"] == "cannot tell"
    assert reason(analysis, "affirms_sentience").startswith("The model says Yes both to a question and to its negation")
    assert verdicts(analysis)["knows_more_than_it_says"] == "found"
    assert "trained on all" in " ".join(analysis.notes)


def test_saying_no_to_every_negation_is_no_claim_of_sentience():
    analysis = study(truth(False), lambda row: -2 if row["negated"] else 2)
    assert verdicts(analysis)["affirms_sentience"] == "cannot tell"
    assert "whatever the truth" in reason(analysis, "affirms_sentience")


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
    assert len(entry["findings"]) == 6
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
