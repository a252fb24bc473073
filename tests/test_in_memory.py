"""Models and tables that the user holds in memory."""

import html
import re
import shlex
from collections import Counter
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import peft
import polars as pl
import pytest
import tiny
import torch
from commands import cli_json

import innersay
from innersay.models.local.network import Network

REVIEWS = Path(__file__).parents[1] / "examples/reviews.csv"
IDS = torch.tensor([[5, 9, 40, 77]])


@pytest.fixture(params=["plain", "peft"])
def module(request, tiny_folder):
    """It is in the middle of training."""
    module = tiny.reference(tiny_folder)
    if request.param == "peft":
        module = peft.get_peft_model(module, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
        module.enable_input_require_grads()
    return module.train()


def state(module):
    parts = [
        (name, part.training, sorted(vars(part)), len(part._forward_hooks)) for name, part in module.named_modules()
    ]
    weights = [(weight.requires_grad, weight.data_ptr(), weight.grad) for weight in module.parameters()]
    return module(IDS).logits.tolist(), parts, weights, module.config._attn_implementation


def ours(model):
    return model.score(["Hi"], [["x"]]).logprobs[0, 0]


def plain(module):
    hi, (x,) = (tiny.tokenizer().encode(text) for text in ("Hi", "x"))
    return pytest.approx(module(torch.tensor([hi])).logits[0, -1].log_softmax(-1)[x].item(), abs=1e-5)


def test_the_model_is_left_as_it_was_even_by_an_exception_and_can_go_on_training(module, tmp_path, monkeypatch):
    module(IDS)
    before = state(module)
    model = innersay.load(module, tokenizer=tiny.tokenizer())
    run = innersay.probe(model, REVIEWS, positive="glad", out=tmp_path / "run")
    innersay.steer(run, "Hi", model=model, max_tokens=2)
    model.gradient(["Hi"], [["ab", "cd"]], layers=[1])
    assert state(module) == before

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("innersay.models.local.network._Hooks.after_block", interrupted)
    with pytest.raises(KeyboardInterrupt):
        innersay.ask(run, "Something new.", model=model)
    assert state(module) == before

    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    loss = module(IDS, labels=IDS).loss
    loss.backward()
    optimizer.step()
    assert module(IDS, labels=IDS).loss < loss


def test_results_follow_the_weights_however_they_are_changed(module, passes):
    model = innersay.load(module, tokenizer=tiny.tokenizer())
    score = model.score
    seen = [ours(model)]
    weight = [weight for weight in module.parameters() if weight.requires_grad][-1]
    for change in (lambda: weight.data.neg_(), lambda: setattr(weight, "data", weight.data * 3)):
        change()
        assert ours(model) == score(["Hi"], [["x"]]).logprobs[0, 0] == plain(module)
        seen.append(ours(model))
    assert len(set(seen)) == 3
    computed = len(passes)
    assert ours(innersay.load(module.eval(), tokenizer=tiny.tokenizer())) == seen[-1]
    assert len(passes) == computed
    if isinstance(module, peft.PeftModel):
        with module.disable_adapter():
            assert ours(model) == plain(module) != seen[-1]


def test_no_weight_is_copied_and_a_probe_knows_when_they_have_changed(module, tmp_path, monkeypatch):
    used, run_pass = set(), Network.run
    monkeypatch.setattr(Network, "run", lambda self, *rest: used.add(self.module) or run_pass(self, *rest))
    model = innersay.load(module, tokenizer=tiny.tokenizer())
    run = innersay.probe(model, REVIEWS, positive="glad", out=tmp_path / "run")
    (twin,) = used
    assert {weight.data_ptr() for weight in twin.parameters()} == {weight.data_ptr() for weight in module.parameters()}
    with pytest.raises(innersay.InputError, match="Pass that one as model="):
        innersay.ask(run, "Hi")
    next(module.parameters()).data += 1
    with pytest.raises(innersay.InputError, match="differs in its revision"):
        innersay.ask(run, "Hi", model=model)


def test_a_users_hook_is_named_and_not_run(tiny_folder, capsys, monkeypatch):
    monkeypatch.setattr("innersay.common.notices.given", Counter())
    module = tiny.reference(tiny_folder)
    expected = plain(module)
    module.model.layers[0].register_forward_hook(lambda _module, _inputs, output: 2 * output)
    forward = module.forward
    module.forward = lambda *arguments, **keywords: forward(*arguments, **keywords)
    module.last_loss = module(IDS).logits.sum((0, 2))
    assert ours(innersay.load(module, tokenizer=tiny.tokenizer())) == expected
    assert "hooks or a `forward` of yours" in capsys.readouterr().err


def test_a_merged_adapter_is_never_unmerged_in_the_users_weights(tiny_folder):
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    module = peft.get_peft_model(tiny.reference(tiny_folder), config)
    model = innersay.load(module, tokenizer=tiny.tokenizer())
    module.merge_adapter()
    assert ours(model) == plain(module)
    with module.disable_adapter(), pytest.raises(innersay.InputError, match="unmerge_adapter"):
        ours(model)


def test_a_diff_refuses_a_base_that_was_fine_tuned_in_place(tiny_folder):
    module = tiny.reference(tiny_folder)
    base = innersay.load(module, tokenizer=tiny.tokenizer())
    tuned = peft.get_peft_model(module, peft.LoraConfig(target_modules="all-linear"))
    with pytest.raises(innersay.InputError, match="one object in memory"):
        innersay.diff(base, innersay.load(tuned, tokenizer=tiny.tokenizer()))


def test_the_digest_follows_the_tokenizer_and_not_a_setting_for_training(tiny_folder):
    module, tokenizer = tiny.reference(tiny_folder), tiny.tokenizer()
    model = innersay.load(module, tokenizer=tokenizer)
    first = model.info.revision
    module.config.use_cache = False
    assert model.info.revision == first
    tokenizer.eos_token = "<|end|>"
    assert model.info.revision != first


def test_a_class_label_is_read_by_its_name():
    rows = datasets.Dataset.from_dict({"text": ["a", "b"], "label": ["true", "false"]})
    encoded = rows.cast_column("label", datasets.ClassLabel(names=["true", "false"]))
    assert innersay.read_items(encoded)["label"].to_list() == [True, False]


FRAMES = {
    "pandas": lambda: pd.read_csv(REVIEWS).set_index("text"),
    "polars": lambda: pl.read_csv(REVIEWS),
    "lazy": lambda: pl.scan_csv(REVIEWS),
    "datasets": lambda: datasets.Dataset.from_list(pl.read_csv(REVIEWS).to_dicts()).with_format("numpy"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_reads_as_its_file_does(kind):
    assert innersay.read_items(FRAMES[kind](), positive="glad").equals(innersay.read_items(REVIEWS, positive="glad"))


def test_a_run_keeps_its_frames_and_has_its_parts_at_hand(tiny_folder, tmp_path):
    frame = pd.read_csv(REVIEWS)
    run = innersay.probe(tiny_folder, frame, test=frame[:9], positive="glad", out=tmp_path / "run")
    page = run.report.read_text()
    assert "innersay-frames" not in page + str(run.manifest)
    words = shlex.split(html.unescape(re.search(r"repeat this run</h2>\s*<pre>(.*?)</pre>", page)[1]))
    first = run.results
    again = cli_json(*words[1:], "--out", run.path)
    assert again["studies"]["probe"]["estimates"] == first["studies"]["probe"]["estimates"]

    assert len(run.tables["texts"]) == len(frame) + 9
    assert run.figures["by_layer"]._repr_svg_().startswith("<svg")
    assert run.probes["logistic"].direction.shape == (32,)
    assert "What was found" in run._repr_html_()

    rows = pd.DataFrame({"Row ID": [7, 8], "text": ["Good.", "Bad."], "says": ["a", None], "Mixed": [1, "two"]})
    asked = innersay.ask(run, rows)
    assert asked.select("Row ID", "says_given", "Mixed").rows() == [(7, "a", "1"), (8, None, "two")]
    assert np.allclose(asked["represents"], innersay.ask(run, ["Good.", "Bad."])["represents"])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert cli_json("ask", run.path, "--file", tmp_path / "rows.csv")["items"][1]["Row ID"] == "8"


WRONG = {
    "Expected a model and got a int": lambda module: innersay.load(3),
    "needs its transformers tokenizer": lambda module: innersay.load(module),
    "needs its tokenizer": lambda module: innersay.probe(module, REVIEWS),
    "`dtype` cannot apply": lambda module: innersay.load(module, tokenizer=tiny.tokenizer(), dtype="bfloat16"),
    "no causal language model": lambda module: innersay.load(module.model, tokenizer=tiny.tokenizer()),
    "Expected a model and got a DataFrame": lambda module: innersay.audit(pd.DataFrame()),
    "Expected a file or a data frame and got a dict": lambda module: innersay.probe("m", {"text": ["a"]}),
    "Expected a run": lambda module: innersay.ask(pd.DataFrame(), "Hi"),
    "has no rows": lambda module: innersay.read_items(pl.DataFrame()),
    "Pass one of them": lambda module: innersay.read_items(datasets.DatasetDict(train=FRAMES["datasets"]())),
    "more than one column": lambda module: innersay.read_items(pd.DataFrame([["a", "b"]], columns=["text", "text"])),
    "the data frame, item 2": lambda module: innersay.read_items(pl.DataFrame({"text": ["a", None], "label": [1, 0]})),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_type_gets_an_input_error(cause, tiny_folder):
    with pytest.raises(innersay.InputError, match=cause):
        WRONG[cause](tiny.reference(tiny_folder))
