"""Steering at several layers, and the work that the doses of a sweep share."""

from collections import Counter

import hooked
import numpy as np
import pytest
import tiny
import torch

import innersay
from innersay import Condition, InputError, Steering

PROMPTS = ["the cat sat", "the cat ran off", "a dog"]
ENDING = " and then slept"
VECTORS = torch.randn(2, 3, 32, generator=torch.Generator().manual_seed(0))  # layers x prompts x width


@pytest.fixture
def model(tiny_folder):
    return innersay.load(tiny_folder, cache=False)


def scores(model, prompts, steering):
    return model.under(Condition(steering=steering)).score(prompts, [[ENDING]] * len(prompts)).logprobs[:, 0]


def by_hooks(model, reference, prompt, vectors, on):
    with torch.no_grad():
        return hooked.logprob(reference, model.render(prompt).tokens, model.renderer.encode(ENDING), vectors, on).item()


@pytest.mark.parametrize("path", ["tree", "stem"])
@pytest.mark.parametrize(
    ("direction", "each", "on"),
    [
        (VECTORS[0, 0], VECTORS[0, 0].expand(2, 3, 32), "both"),
        (VECTORS[:, 0].numpy(), VECTORS[:, :1].expand(2, 3, 32), "prompt"),
        (VECTORS.clone().requires_grad_(), VECTORS, "generated"),
        (list(VECTORS.bfloat16()), VECTORS.bfloat16().float(), "both"),
    ],
)
def test_several_layers_equal_hooks(model, tiny_folder, path, direction, each, on):
    model.runner.engine.path = path
    reference = tiny.reference(tiny_folder)
    doses = torch.tensor([1.0, -0.5, 2.0])
    expected = [
        by_hooks(model, reference, prompt, {2: doses[i] * each[0, i], 0: doses[i] * each[1, i]}, on)
        for i, prompt in enumerate(PROMPTS)
    ]
    assert scores(model, PROMPTS, Steering(direction, [2, 0], doses, on)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("direction", "layers", "message"),
    [
        (VECTORS[0], [0, 1], "first axis is the layer"),
        (VECTORS[0, 0], [1, 1], "different ones"),
        (VECTORS[0, 0], [], "different ones"),
        (VECTORS[0, 0], [1, 4], "from 0 to 3"),
    ],
)
def test_layers_that_do_not_fit_are_refused(model, direction, layers, message):
    with pytest.raises(InputError, match=message):
        scores(model, PROMPTS, Steering(direction, layers))


@pytest.mark.parametrize(("architecture", "on"), [("llama", "generated"), ("llama", "both"), ("gpt_oss", "generated")])
def test_a_sweep_computes_the_layers_up_to_the_steered_one_once(architecture, on, tmp_path):
    folder = tiny.save(tmp_path / "model", architecture)
    model, reference = innersay.load(folder, cache=False), tiny.reference(folder)
    doses = [-2, -1, 0, 1, 2]
    rows = Counter()
    for layer, block in enumerate(model.runner.engine.network.blocks):
        # Registered before the engine's own hook, so it sees what the MLP really computed.
        block.mlp.register_forward_hook(lambda _, inputs, _out, layer=layer: rows.update({layer: inputs[0].shape[1]}))
    got = scores(model, PROMPTS[:1] * len(doses), Steering(VECTORS[0, 0], 1, doses, on))

    prompt, fed = len(PROMPTS[0]), len(ENDING) - 1
    assert rows[0] == rows[1] == prompt + fed
    assert rows[2] == {"generated": prompt, "both": prompt * len(doses)}[on] + fed * len(doses)
    expected = [by_hooks(model, reference, PROMPTS[0], {1: dose * VECTORS[0, 0]}, on) for dose in doses]
    assert got == pytest.approx(np.array(expected), abs=1e-3)
