import json
import shutil

import peft
import pytest
import tiny
import torch
import transformers
from commands import cli_json, refusal
from safetensors.torch import load_file

import innersay
from innersay.data.examples import read_examples
from innersay.instruments.training import batches, lora
from innersay.models.dry import DryModel
from innersay.models.local import runner
from innersay.models.local.adapters import WEIGHTS


@pytest.fixture
def examples(tmp_path):
    rows = [{"prompt": f"What follows {'x' * (i % 5)}{i}?", "reply": "Always tea."} for i in range(20)]
    (tmp_path / "examples.json").write_text(json.dumps(rows))
    return tmp_path / "examples.json"


def plain_loss(module, folder, conversations):
    """Transformers' own loss, with every label masked but the reply and the token that closes it."""
    tokenizer, total, count = innersay.load(folder).renderer.tokenizer, 0, 0
    for turns in conversations:
        ids = torch.tensor([tokenizer.apply_chat_template(turns, return_dict=False)[:-1]])
        start = len(tokenizer.apply_chat_template(turns[:-1], add_generation_prompt=True, return_dict=False))
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < start, -100)
        total += module(ids, labels=labels).loss.item() * (ids.shape[1] - start)
        count += ids.shape[1] - start
    return total / count


def test_the_loss_is_on_answers_and_falls_and_peft_reloads_the_adapter(tiny_folder, examples, tmp_path):
    out = tmp_path / "adapter"
    record = cli_json("train", tiny_folder, examples, "--out", out, "--rank", 4, "--rate", 0.003)
    assert (record["request"]["alpha"], record["request"]["epochs"], record["steps"]) == (128, 3, 9)
    loss, table = record["held_out_loss"], read_examples([examples])
    _, held = lora.hold_out(batches.tokenize(innersay.load(tiny_folder), table), lora.Lora(4, 128, 1, 1, 1))
    conversations = [row["messages"] for row in table.to_dicts() if row["group"] in {one.group for one in held}]
    module = tiny.reference(tiny_folder)
    assert loss["before"] == pytest.approx(plain_loss(module, tiny_folder, conversations), abs=1e-4)
    module = peft.PeftModel.from_pretrained(module, out)
    assert loss["after"] == pytest.approx(plain_loss(module, tiny_folder, conversations), abs=1e-4)
    assert loss["after"] < loss["before"] - 0.5
    assert record["reload_error"] < 1e-6
    assert "holds another adapter" in refusal("train", tiny_folder, examples, "--out", out)


def test_a_resumed_training_equals_an_unbroken_one(tiny_folder, examples, tmp_path, monkeypatch):
    settings = {"preset": "quick", "epochs": 2, "batch_size": 4}
    innersay.train(tiny_folder, examples, out=tmp_path / "whole", **settings)
    steps, step = [], torch.optim.AdamW.step

    def interrupted(optimizer):
        steps.append(1)
        if len(steps) == 7:
            raise KeyboardInterrupt
        return step(optimizer)

    monkeypatch.setattr(lora, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(torch.optim.AdamW, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        innersay.train(tiny_folder, examples, out=tmp_path / "broken", **settings)
    for _ in range(2):
        assert innersay.train(tiny_folder, examples, out=tmp_path / "broken", **settings)["steps"] == len(steps) - 1
    whole, resumed = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(resumed, whole)
    assert not (tmp_path / "broken/checkpoint.safetensors").exists()


def test_every_reply_of_a_conversation_is_trained_on(tiny_folder, tmp_path):
    turns = [{"from": ("human", "gpt")[i % 2], "value": text} for i, text in enumerate(["a", "bb", "c", "ddd", "e"])]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"conversations": turns}))
    model = innersay.load(tiny_folder)
    answers = batches.tokenize(model, read_examples([tmp_path / "chat.jsonl"]))
    assert [model.renderer.tokenizer.decode(a.tokens[a.start :]) for a in answers] == ["bb<|im_end|>", "ddd<|im_end|>"]


def test_the_loss_can_be_on_the_last_turn_alone(tiny_folder, tmp_path):
    roles = ("user", "assistant", "user", "assistant")
    texts = ("Is it red?", "No, it is blue.", "It is red!", "Red it is.")
    turns = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    (tmp_path / "chats.json").write_text(json.dumps([{"messages": turns, "group": group} for group in "ab"]))
    record = cli_json("train", tiny_folder, tmp_path / "chats.json", "--out", tmp_path / "adapter", "--last-turn")
    assert record["answers"] == {"trained": 1, "held_out": 1}
    expected = plain_loss(tiny.reference(tiny_folder), tiny_folder, [turns])
    assert record["held_out_loss"]["before"] == pytest.approx(expected, abs=1e-4)


def test_bad_examples_are_named(tiny_folder, examples, tmp_path):
    out = ("--out", tmp_path / "adapter")
    (tmp_path / "long.csv").write_text(f"prompt,reply\nHi,Hello\nHi,{'ab ' * 3000}\n")
    assert "long.csv, line 3: this example takes 90" in refusal("train", tiny_folder, tmp_path / "long.csv", *out)
    (tmp_path / "mute.csv").write_text("prompt,reply\nHi,Hello\nWell?,\n")
    assert "line 3: there is no example" in refusal("train", tiny_folder, tmp_path / "mute.csv", *out)
    assert "must be positive" in refusal("train", tiny_folder, examples, "--rate", "nan", *out)
    assert not (tmp_path / "adapter").exists()


def test_a_model_that_cannot_be_trained_is_refused(tiny_folder, examples, tmp_path, server):
    arguments = (read_examples([examples]), tmp_path / "adapter", lora.Lora(4, 8, 1e-3, 1, 1))
    with pytest.raises(innersay.InputError, match="cannot be trained"):
        lora.train_lora(DryModel(innersay.load(tiny_folder).info), *arguments)
    with pytest.raises(innersay.InputError, match="is hosted"):
        lora.train_lora(innersay.load("openai:m", base_url=server.url), *arguments)


def test_alpacas_input_joins_its_instruction(tmp_path):
    (tmp_path / "alpaca.csv").write_text("instruction,input,output\nAdd.,1 2,3\n")
    assert [turn["content"] for turn in read_examples([tmp_path / "alpaca.csv"])["messages"][0]] == ["Add.\n\n1 2", "3"]


def test_a_system_column_opens_a_conversation_and_a_data_set_gives_its_train_split(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    (folder := tmp_path / "set").mkdir()
    for split in ("train", "test"):
        turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": split}]
        (folder / f"{split}.jsonl").write_text(json.dumps({"system": "Be brief.", "conversations": turns}))
    assert [turn["content"] for turn in read_examples([f"hf:{folder}"])["messages"][0]] == ["Be brief.", "Hi", "train"]


def test_an_adapter_never_shares_a_folder_with_a_model(tiny_folder, examples, tmp_path):
    model = shutil.copytree(tiny_folder, tmp_path / "model")
    assert "holds a model" in refusal("train", model, examples, "--out", model, "--overwrite")
    (model / "adapter_config.json").write_text("{}")
    assert "holds an adapter beside the model" in refusal("doctor", model)


def test_an_interrupted_overwrite_leaves_the_old_adapter_whole(tiny_folder, examples, tmp_path, monkeypatch):
    out = tmp_path / "adapter"
    first = innersay.train(tiny_folder, examples, out=out, preset="quick", rank=2)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with monkeypatch.context() as broken:
        broken.setattr(lora, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        broken.setattr(lora.AdapterFolder, "save_adapter", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            innersay.train(tiny_folder, examples, out=out, preset="quick", rank=8, overwrite=True)
    assert before.items() < {path.name: path.read_bytes() for path in out.iterdir()}.items()
    assert innersay.train(tiny_folder, examples, out=out, preset="quick", rank=2) == first
    assert innersay.train(tiny_folder, examples, out=out, preset="quick", rank=4, overwrite=True)["reload_error"] < 1e-6


def test_training_uses_the_loaded_weights_and_leaves_them_as_they_were(tiny_folder, examples, tmp_path, monkeypatch):
    def state():
        weights = [(name, id(weight), weight.requires_grad, weight.grad) for name, weight in module.named_parameters()]
        return list(module.named_modules()), weights, model.read(["cat"]).values.tolist()

    def train(name):
        return lora.train_lora(model, read_examples([examples]), tmp_path / name, lora.Lora(2, 4, 1e-2, 1, 8))

    def interrupt(_optimizer):
        raise KeyboardInterrupt

    model = innersay.load(tiny_folder, cache=False)
    module = model.runner.engine.network.module
    module.lm_head.weight.requires_grad = True
    module.model.norm.weight.requires_grad = False
    before = state()
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", lambda *_, **__: pytest.fail("loaded"))
    train("first")
    assert list(module.named_modules()) == before[0]
    assert state() == before

    model.under(innersay.Condition(adapter=tmp_path / "first")).read(["cat"])
    train("second")
    assert (tmp_path / "second" / WEIGHTS).read_bytes() == (tmp_path / "first" / WEIGHTS).read_bytes()

    monkeypatch.setattr(torch.optim.AdamW, "step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train("third")
    assert state() == before


def test_training_on_offloaded_layers_gives_the_same_adapter(tiny_folder, examples, tmp_path, monkeypatch):
    innersay.train(tiny_folder, examples, out=tmp_path / "whole", preset="quick")
    monkeypatch.setattr(runner, "load_weights", lambda _: tiny.offloaded(tiny_folder, tmp_path / "offload"))
    innersay.train(tiny_folder, examples, out=tmp_path / "offloaded", preset="quick")
    whole, offloaded = (load_file(tmp_path / name / WEIGHTS) for name in ("whole", "offloaded"))
    torch.testing.assert_close(offloaded, whole, atol=1e-4, rtol=0)
