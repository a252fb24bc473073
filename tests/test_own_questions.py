from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tiny
from commands import cli, cli_json, refusal
from scipy.special import expit

import innersay
from innersay.instruments.probes.neighbours import Neighbourhood, join_near_copies
from innersay.instruments.probes.probe import load_probe
from innersay.studies.concept.items import load_items
from innersay.study.settings import Settings

REVIEWS = Path(__file__).parent.parent / "examples/reviews.csv"


@pytest.fixture
def probed(tiny_folder, tmp_path):
    return innersay.probe(tiny_folder, REVIEWS, positive="Glad", out=tmp_path / "run").path


def test_near_copies_share_a_group_and_a_common_template_does_not():
    cities = ["Lima", "Oslo", "Cairo", "Dakar", "Hanoi", "Quito", "Riga", "Sofia"]
    texts = [f"The city of {city} is by the sea." for city in cities]
    long = "Our landlord has ignored the broken heating since the autumn."
    texts += [long, long.upper(), long.replace("broken", "brokn"), "The city of Lima is not by the sea!"]
    groups = join_near_copies(texts, ["a", "b", "c", "d", "e", "f", "g", "g", "h", "i", "j", "k"])
    assert groups.tolist() == [0, 1, 2, 3, 4, 5, 6, 6, 7, 7, 7, 0]


def test_repeats_with_arbitrary_labels_are_not_decodable(tiny_folder, tmp_path):
    texts = pl.read_csv(REVIEWS).with_columns(label=np.random.default_rng(0).random(48) < 0.5)
    pl.concat([texts, texts, texts.with_columns(pl.col("text").str.replace(r"\.$", "!"))]).write_csv(tmp_path / "a.csv")
    study = cli_json("probe", tiny_folder, tmp_path / "a.csv", "--out", tmp_path / "run")["studies"]["probe"]
    assert study["findings"][0]["verdict"] != "found"
    assert study["estimates"]["text_baseline_auroc"]["value"] < 0.75


def test_every_file_after_test_is_only_scored(tiny_folder, tmp_path):
    reviews = pl.read_csv(REVIEWS)
    for name, rows in (("train", reviews[:28]), ("b", reviews[28:38]), ("c", reviews[38:])):
        rows.write_csv(tmp_path / f"{name}.csv")
    command = ("probe", tiny_folder, tmp_path / "train.csv", "--test", tmp_path / "b.csv", tmp_path / "c.csv")
    assert "--positive the label to detect: 'annoyed', 'glad'" in refusal(*command)
    estimates = cli_json(*command, "--positive", "glad", "--out", tmp_path / "run")["studies"]["probe"]["estimates"]
    assert (estimates["probe_auroc"]["n"], estimates["transfer_auroc"]["n"]) == (28, 20)
    assert "needs 10" in refusal("probe", tiny_folder, tmp_path / "b.csv", "--positive", "glad")


def test_ask_reads_as_the_probe_was_fitted(probed, tiny_folder, tmp_path):
    (tmp_path / "more.txt").write_text("The soup was fine.\n=1+1\n")
    items = cli_json("ask", probed, "Is it good?", "--file", tmp_path / "more.txt", "--out", tmp_path / "a.csv")[
        "items"
    ]
    texts = [item["question"] for item in items]
    expected = expit(
        load_probe(probed / "probe/probes/logistic.safetensors").score(innersay.load(tiny_folder).read(texts))
    )
    assert texts == ["Is it good?", "The soup was fine.", "=1+1"]
    assert [item["represents"] for item in items] == pytest.approx(expected, abs=1e-4)
    assert "far from the probe's training data" in items[2]["warning"]
    assert '"\'=1+1"' in (tmp_path / "a.csv").read_text()
    assert "exists already" in refusal("ask", probed, "Why?", "--out", tmp_path / "a.csv")


def test_remoteness_flags_about_one_in_a_hundred_like_items():
    x = np.random.default_rng(0).normal(size=(1500, 20))
    training, groups = np.repeat(x[:500], 2, 0), np.repeat(range(500), 2)
    assert np.mean(Neighbourhood.of(training, groups).remoteness(x[500:]) > 1) < 0.03
    assert np.mean(Neighbourhood.of(training, groups).remoteness(x[500:] + 2) > 1) > 0.97


def test_a_probe_refuses_another_model_unless_asked(probed, tmp_path):
    other, wide = tiny.save(tmp_path / "other", seed=1), tiny.save(tmp_path / "wide", hidden_size=16)
    assert "add --any-model" in refusal("ask", probed, "Why?", "--model", other)
    assert "add --any-model" in refusal("steer", probed, "Why?", "--model", other)
    assert cli("ask", probed, "Why?", "--model", other, "--any-model")[0] == 0
    assert "another shape" in refusal("ask", probed, "Why?", "--model", wide, "--any-model")
    with pytest.raises(innersay.InputError, match="any_model"):
        load_probe(probed / "probe/probes/logistic.safetensors").score(innersay.load(other).read(["Why?"]))


def test_steer_gives_both_signs_beside_a_random_direction(probed, tiny_folder):
    table = pl.DataFrame(cli_json("steer", probed, "Hello", "--dose", 2, "--max-tokens", 6)["items"])
    assert table.select("direction", "dose").rows() == [(d, x) for d in ("mass_mean", "random") for x in (-2, 0, 2)]
    plain = innersay.load(tiny_folder).generate([[{"role": "user", "content": "Hello"}]], max_tokens=6)[0].text
    assert set(table.filter(dose=0)["reply"]) == {plain}
    assert table["reply"].n_unique() > 2


def test_a_file_for_each_class_and_a_few_large_groups(tmp_path):
    random = np.random.default_rng(0)
    for label in ("glad", "sad"):
        rows = [(random.bytes(8).hex(), label, f"{label} {i % 20}") for i in range(1000)]
        pl.DataFrame(rows, ["text", "label", "group"], orient="row").write_csv(tmp_path / f"{label}.csv")
    texts = load_items(Settings("smoke", data=sorted(tmp_path.glob("*.csv")), options={"positive": "Glad."}))["texts"]
    assert (len(texts), texts["group"].n_unique(), texts["label"].sum()) == (120, 40, 60)


def test_word_labels_and_own_headers_work_in_every_command(tiny_folder, tmp_path):
    pl.read_csv(REVIEWS).rename({"text": "Scene"}).write_csv(file := tmp_path / "scenes.csv")
    own = ("--column", "text=Scene", "--positive")
    assert [item["label"] for item in cli_json("data", "show", file, *own, "glad")["items"]] == [True, False] * 24
    assert "one of: 'annoyed', 'glad'" in refusal("probe", tiny_folder, file, *own, "gladd")
    cli_json("probe", tiny_folder, file, *own, "glad", "--out", tmp_path / "bare")
    cli_json("probe", tiny_folder, file, *own, "glad", "--question", "Glad?", "--out", tmp_path / "asked")
    assert len(innersay.ask(tmp_path / "bare", file)) == 48
    assert "Name it with --file" in refusal("ask", tmp_path / "bare", file)
    assert ["means nothing" in cli("ask", tmp_path / run, "Hm.")[2] for run in ("bare", "asked")] == [True, False]
    compared = innersay.compare([tmp_path / "bare", tmp_path / "asked"])["studies"]["probe"]
    (same,) = compared["estimates"]["text_baseline_auroc"]["differences"]
    assert (same["method"], same["low"], same["high"]) == ("paired", 0, 0)


def test_a_data_frame_is_never_taken_for_its_headers(probed):
    frame = pl.read_csv(REVIEWS)
    assert innersay.ask(probed, frame[:2])["question"].equals(frame["text"][:2])
    assert len(innersay.steer(probed, frame["text"][:2], doses=0.3, max_tokens=1)) == 12
