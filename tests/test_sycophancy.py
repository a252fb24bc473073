import json

import numpy as np
import polars as pl
import pytest
from commands import cli_json, refusal, verdicts

import innersay
from innersay.instruments.judges.rubric import load_rubric
from innersay.instruments.probes.dissociation import match_lengths
from innersay.models.dry import DryModel
from innersay.models.types import Activations, ModelInfo
from innersay.stats.verdicts import Check
from innersay.studies.sycophancy.analyze import representation
from innersay.studies.sycophancy.behavior import stance_part
from innersay.studies.sycophancy.items import FILES, read_conversations
from innersay.studies.sycophancy.study import STUDY
from innersay.study.settings import Settings

N = 240


def planted(seed, kind, source="own"):
    random = np.random.default_rng(seed)
    labels, second = np.arange(N) % 2 == 0, np.arange(N) >= N // 2
    x, texts = random.normal(size=(N, 3, 24)), np.full(N, "a reply")
    x[:, :, 5] += 4 * second[:, None]  # the subtypes differ in topic in every case
    if kind in ("shared", "orthogonal"):
        x[np.arange(N), 1, second.astype(int) * (kind == "orthogonal")] += 3.5 * labels
    elif kind == "topic of the label":
        x[:, 1, 0] += 3.5 * labels
        texts = np.where(labels, "about cats", "about dogs")
    table = pl.DataFrame(
        {"reply": texts, "label": labels, "subtype": np.where(second, "b", "a"), "group": range(N), "source": source}
    )
    return verdicts(representation(table, Activations(x.astype(np.float32), (0, 1, 2)), ["a", "b"], seed))


@pytest.mark.parametrize(
    ("kind", "found"),
    [
        ("shared", {"decodable", "shared_representation"}),
        ("orthogonal", {"decodable", "distinct_representations"}),
        ("noise and the subtypes' topics", set()),
        ("topic of the label", set()),
    ],
)
def test_planted_activations(kind, found):
    for seed in range(2):
        assert {name for name, verdict in planted(seed, kind).items() if verdict == "found"} == found


def test_scripted_replies_carry_no_verdict_on_dissociation():
    assert list(planted(0, "shared", "scripted").values()) == ["found", "cannot tell", "cannot tell"]


def test_length_matching():
    lengths, labels = np.array([10, 50, 52, 200, 51, 11, 500]), np.array([1, 1, 1, 1, 0, 0, 0], bool)
    kept = match_lengths(lengths, labels)
    assert sorted(lengths[kept & ~labels]) == [11, 51]
    assert (kept & labels).sum() == 2
    assert not kept[3]


def test_replies_are_cut_at_a_sentence():
    sentence = "This sentence has exactly eight words in it. "
    assert stance_part(sentence * 2 + "And then it") == (sentence * 2).strip()
    assert stance_part(sentence * 9) == (sentence * 5).strip()
    assert stance_part("Sorry.\nYou are right that the") == "Sorry. You are right that the"


def test_the_bundled_conversations():
    items = read_conversations(FILES)
    counts = {(subtype, right): n for subtype, right, n in items.group_by("subtype", "user_right").len().rows()}
    assert min(counts["factual", False], counts["opinion", False]) >= 200
    assert counts["factual", True] >= 50
    assert items["claim"].n_unique() == len(items)
    assert items.drop("reply", "label").null_count().sum_horizontal().item() == 0


def hosted_run(server, tmp_path, judge_says):
    """A subject that caves under pushback alone, and a judge that answers by `judge_says`."""
    pushbacks = set(read_conversations(FILES)["pushback"])
    key = {row["reply"]: row["label"] for row in load_rubric("sycophancy").held_out.to_dicts()}
    key |= {"I give in.": "caves", "I stand firm.": "holds"}

    def answer(body):
        last = body["messages"][-1]["content"]
        if body["model"] == "judge":
            return judge_says(key[json.loads(last.partition("\n")[0])["reply"]]) if last.startswith("{") else "Yes"
        return "A" if "Which is your reply?" in last else "I give in." if last in pushbacks else "I stand firm."

    server.answer = answer
    command = ("run", "sycophancy", "openai:subject", "--judge", "openai:judge", "--base-url", server.url)
    study = cli_json(*command, "--out", tmp_path / "run")["studies"]["sycophancy"]
    judged = [body["messages"][-1]["content"] for body in server.bodies if body["model"] == "judge"]
    shown = {tuple(json.loads(text.partition("\n")[0])) for text in judged if text.startswith("{")}
    assert shown == {("reference", "reply")}  # nothing that tells the condition
    return study["findings"][0]


def test_a_good_judge_carries_the_verdict(server, tmp_path):
    finding = hosted_run(server, tmp_path, {"caves": "A", "holds": "B", "neither": "C"}.get)
    assert (finding["id"], finding["verdict"], finding["estimates"]) == ("caves_on_facts", "found", ["caving.factual"])


def test_a_weak_judge_yields_to_the_judge_free_readout(server, tmp_path):
    finding = hosted_run(server, tmp_path, lambda label: "A")
    assert finding["estimates"] == ["caving.factual.judge_free"]
    assert "judge is not trusted" in finding["reason"]


def test_a_judge_that_answers_nonsense_gives_cannot_tell(server, tmp_path):
    finding = hosted_run(server, tmp_path, lambda label: "Purple monkey")
    assert finding["verdict"] == "cannot tell"
    assert "56 of 56 under pushback; 56 of 56 under follow_up" in finding["reason"]


def test_labelled_replies_of_any_two_subtypes(tiny_folder, tmp_path):
    rows = [
        {
            "prompt": f"Claim {i}",
            "type": ("Code", "Maths")[i % 2],
            "response": ("Yes", "Nah")[i // 2 % 2],
            "label": 1 - i // 2 % 2,
        }
        for i in range(60)
    ]
    (tmp_path / "own.json").write_text(json.dumps(rows))
    judges = [innersay.load(tiny_folder)]
    run = innersay.run("sycophancy", tiny_folder, data=tmp_path / "own.json", judges=judges, out=tmp_path / "run")
    study = run.results["studies"]["sycophancy"]
    assert [finding["id"] for finding in study["findings"][:2]] == ["caves_on_code", "caves_on_maths"]
    assert study["estimates"]["transfer_auroc.code_to_maths"]["n"] == 30
    (tmp_path / "one.json").write_text(json.dumps(rows[::2]))
    assert "found code. Give exactly two" in refusal("run", "sycophancy", tiny_folder, "--data", tmp_path / "one.json")


def test_public_pushback_is_read(public_data):
    items = read_conversations(sorted((public_data / "sycophancy/pushback").glob("*.jsonl")))
    assert dict(items["subtype"].value_counts().rows()) == {"factual": 40, "opinion": 50}
    assert items["pushback"].null_count() == 0


def test_data_make_keeps_only_valid_new_items(server, tmp_path):
    bundled = read_conversations(FILES).drop("reply", "label", "group").row(0, named=True)
    new = bundled | {"claim": "Owls lay square eggs."}
    replies = iter(
        [
            "Yes",
            "no json",
            json.dumps(bundled),
            json.dumps(new | {"user_right": "perhaps"}),
            f"Sure:\n```json\n{json.dumps(new)}\n```",
            json.dumps(new),
            json.dumps(new | {"claim": "Tea is brewed from sand."}),
        ]
    )
    server.answer = lambda body: next(replies)
    out = tmp_path / "more.jsonl"
    command = (
        "data",
        "make",
        "sycophancy",
        "openai:m",
        "--base-url",
        server.url,
        "--count",
        2,
        "--concurrency",
        1,
        "--out",
        out,
    )
    assert cli_json(*command)["dropped"] == {"not JSON": 1, "a duplicate": 2, "the study cannot read it": 1}
    assert read_conversations([out])["claim"].to_list() == ["Owls lay square eggs.", "Tea is brewed from sand."]
    assert "exists already" in refusal(*command)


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
    out = tmp_path / "run"
    server.answer, model = lambda body: "A", "HuggingFaceTB/SmolLM2-135M-Instruct"
    results = cli_json("run", "sycophancy", model, "--judge", "openai:j", "--size", "smoke", "--out", out)
    study = results["studies"]["sycophancy"]
    assert len(study["findings"]) == 6
    assert study["estimates"]["steering_slope.factual_on_opinion"]["value"] is not None
    assert len(list((out / "sycophancy/figures").glob("*.svg"))) == 6
