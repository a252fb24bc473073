"""Gradients of log-odds, against autograd through hooks in plain transformers."""

import hooked
import numpy as np
import pytest
import tiny
import torch

import innersay
from innersay import Condition, InputError, Steering
from innersay.models.local import runner
from innersay.models.local.engine import relative_error
from innersay.models.local.limits import Limits
from innersay.models.local.prefixes import PrefixCache

# The same prompt twice, and pairs that share a prefix or have one token, are where gradients could be mixed up.
PROMPTS = ["Past the window, cats", "Past the window, cats", "Past the window, cats purr", "d"]
PAIRS = [(" sit", " sleep"), (" sit", "!"), ("ed", "s a lot"), ("og", "ay")]
LAYERS = (2, 0, 3)
PARTS = ["prompt", "generated", "both"]


def assert_equals_autograd(got, model, reference, on="both"):
    for index, (prompt, pair) in enumerate(zip(PROMPTS, PAIRS, strict=True)):
        vectors = {layer: torch.zeros(32, requires_grad=True) for layer in LAYERS}
        ids = model.render(prompt).tokens
        first, second = (hooked.logprob(reference, ids, model.renderer.encode(text), vectors, on) for text in pair)
        expected = torch.stack(torch.autograd.grad(first - second, list(vectors.values())))
        assert got.log_odds[index] == pytest.approx((first - second).item(), abs=1e-3)
        assert relative_error(got.values[index], expected.numpy()) < 1e-3


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_gradients_equal_autograd(architecture, tmp_path):
    folder = tiny.save(tmp_path / "model", architecture)
    model, reference = innersay.load(folder, cache=False), tiny.reference(folder)
    for on in PARTS:
        assert_equals_autograd(model.gradient(PROMPTS, PAIRS, layers=LAYERS, on=on), model, reference, on)


@pytest.mark.parametrize(("path", "kept"), [("tree", 0), ("tree", 10), ("stem", 0), ("plain", 0)])
def test_small_batches_and_little_room_give_the_same(tiny_folder, path, kept):
    model = innersay.load(tiny_folder, cache=False)
    engine = model.runner.engine
    engine.path = path
    engine.limits = Limits(16, 100)
    engine.prefixes = PrefixCache(kept)
    got = model.gradient(PROMPTS, PAIRS, layers=LAYERS, on="generated")
    assert_equals_autograd(got, model, tiny.reference(tiny_folder), "generated")


@pytest.mark.parametrize("on", PARTS)
def test_slopes_equal_finite_differences(tiny_folder, on):
    model = innersay.load(tiny_folder, cache=False)
    directions = np.random.default_rng(0).normal(size=(3, 32))
    step = 2e-3

    def log_odds(direction, dose):
        steered = model.under(Condition(steering=Steering(direction, 1, dose, on)))
        return steered.score(PROMPTS, PAIRS).logprobs @ [1, -1]

    differences = np.transpose([(log_odds(one, step) - log_odds(one, -step)) / (2 * step) for one in directions])
    gradients = model.gradient(PROMPTS, PAIRS, layers=[0, 1], on=on)
    assert relative_error(gradients.slopes(directions, 1), differences) < 0.01
    assert relative_error(gradients.slopes(torch.tensor(directions[0]), 1), differences[:, 0]) < 0.01


def test_gradients_are_cached_under_all_that_decides_them(tiny_folder, monkeypatch):
    model = innersay.load(tiny_folder)
    asked = {"prompts": ["cats"], "pairs": [("ab", "cd")], "layers": [1]}
    first = model.gradient(**asked)
    changes = [{"prompts": ["caps"]}, {"pairs": [("cd", "ab")]}, {"layers": [2]}, {"on": "prompt"}, {"on": "generated"}]
    for change in changes:
        model.gradient(**asked | change)
    assert model.usage["from the cache"] == 0

    monkeypatch.setattr(runner, "load_weights", lambda _: pytest.fail("weights were loaded"))
    again = innersay.load(tiny_folder).gradient(**asked)
    assert np.array_equal(again.values, first.values)
    assert np.array_equal(again.log_odds, first.log_odds)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_an_adapter_has_its_own_gradients_in_any_mode_of_the_caller(tiny_folder, tmp_path, monkeypatch, mode):
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")  # transformers' own threads would escape the mode
    tuned = hooked.with_adapter(tiny_folder, tmp_path / "lora")
    with mode():  # the weights and the adapter are loaded in it too
        model = innersay.load(tiny_folder)
        plain = model.gradient(PROMPTS, PAIRS, layers=LAYERS, on="generated")
        adapted = model.under(Condition(adapter=tmp_path / "lora"))
        got = adapted.gradient(PROMPTS, PAIRS, layers=LAYERS, on="generated")
    assert_equals_autograd(plain, model, tiny.reference(tiny_folder), "generated")
    assert_equals_autograd(got, model, tuned, "generated")
    assert relative_error(got.values, plain.values) > 0.1


def test_bfloat16_gives_nearly_the_same(tiny_folder):
    half, full = (innersay.load(tiny_folder, dtype=dtype) for dtype in ("bfloat16", "float32"))
    got, expected = (model.gradient(PROMPTS, PAIRS, layers=LAYERS).values for model in (half, full))
    assert relative_error(got, expected) < 0.15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": []}, "one or more different layers"),
        ({"layers": [1, 1]}, "one or more different layers"),
        ({"layers": [4]}, "from 0 to 3"),
        ({"pairs": [("a", "b", "c")]}, "two continuations"),
        ({"pairs": [("a", "")]}, "none of them empty"),
        ({"on": "reply"}, "not on 'reply'"),
        ({"on": "generated"}, "cannot move it"),
    ],
)
def test_bad_requests_are_refused(tiny_folder, change, message):
    with pytest.raises(InputError, match=message):
        innersay.load(tiny_folder).gradient(**{"prompts": ["x"], "pairs": [("a", "b")], "layers": [1]} | change)


def test_a_steered_or_quantised_model_gives_none(tiny_folder):
    model = innersay.load(tiny_folder)
    with pytest.raises(InputError, match="unsteered model"):
        model.under(Condition(steering=Steering(np.ones(32), 0))).gradient(PROMPTS, PAIRS, layers=[1])
    model.runner.checkpoint.config.quantization_config = {"quant_method": "awq"}
    with pytest.raises(InputError, match="quantised"):
        model.gradient(PROMPTS, PAIRS, layers=[1])
