"""Every path against plain transformers, on prompts longer than the sliding window."""

from contextlib import contextmanager

import numpy as np
import pytest
import tiny
import torch
from hooked import blocks

import innersay
from innersay import Condition, Steering
from innersay.models.local.engine import relative_error
from innersay.models.local.limits import Limits

STEM = "A long shared opening, well past the window. "
PROMPTS = [STEM + end for end in ("cats", "cats purr", "cats", "cars need fuel to go", "dogs bark at night", "d")]
DOSES = [2.0, -1.0, 0.0, 1.0, 2.0, 0.5]
DIRECTION = np.random.default_rng(0).normal(size=32).astype(np.float32)


@pytest.fixture(scope="module", params=tiny.ARCHITECTURES)
def pair(request, tmp_path_factory):
    folder = tiny.save(tmp_path_factory.mktemp(request.param), request.param)
    model = innersay.load(folder, cache=False)
    # Small packs, so that prefixes and replies cross their borders.
    model.runner.engine.limits = Limits(tokens=24, stored_tokens=250)
    return model, tiny.reference(folder), tiny.ARCHITECTURES[request.param][1]


@contextmanager
def steered(module, vector, places):
    def hook(_module, _inputs, output):
        (output if torch.is_tensor(output) else output[0])[0, places] += torch.from_numpy(vector)

    with blocks(module)[1].register_forward_hook(hook), torch.no_grad():
        yield


def test_gets_its_fastest_exact_path(pair):
    model, _, path = pair
    assert model.runner.engine.path == path


@pytest.mark.parametrize("prompts", [PROMPTS, ["no", "common start at all", "x"]])
def test_reading_equals_transformers(pair, prompts):
    model, reference, _ = pair
    sites = model.read_sites(prompts, ["last", "prompt_mean"])
    last = model.read(prompts).values
    for i, prompt in enumerate(prompts):
        seen = []
        hooks = [
            block.register_forward_hook(lambda m, a, out, seen=seen: seen.append(out[0].reshape(-1, 32)))
            for block in blocks(reference)
        ]
        with torch.no_grad():
            reference(torch.tensor([model.render(prompt).tokens]))
        for hook in hooks:
            hook.remove()
        expected = torch.stack(seen).numpy()
        assert relative_error(last[i], expected[:, -1]) < 1e-4
        assert relative_error(sites["prompt_mean"].values[i], expected.mean(1)) < 1e-4


@pytest.mark.parametrize("on", ["prompt", "generated", "both"])
def test_steered_decoding_equals_an_argmax_loop(pair, on):
    model, reference, _ = pair
    replies = model.under(Condition(steering=Steering(DIRECTION, 1, DOSES, on))).generate(PROMPTS, max_tokens=10)
    tokenizer = model.renderer.tokenizer
    for prompt, dose, reply in zip(PROMPTS, DOSES, replies, strict=True):
        ids = list(model.render(prompt).tokens)
        n, total = len(ids), 0.0
        places = {"prompt": slice(n), "generated": slice(n, None), "both": slice(None)}[on]
        with steered(reference, np.float32(dose) * DIRECTION, places):
            for _ in range(10):
                logprob, token = reference(torch.tensor([ids])).logits[0, -1].log_softmax(-1).max(-1)
                if token == tokenizer.eos_token_id:
                    break
                ids.append(int(token))
                total += float(logprob)
        assert reply.text == tokenizer.decode(ids[n:], clean_up_tokenization_spaces=False)
        assert reply.logprob == pytest.approx(total, rel=1e-3, abs=1e-3)


def test_steered_scores_equal_transformers(pair):
    model, reference, _ = pair
    endings = [" and then some more", "!"]
    steering = Steering(DIRECTION, 1, DOSES, "generated")
    scores = model.under(Condition(steering=steering)).score(PROMPTS, [endings] * len(PROMPTS))
    for prompt, dose, row in zip(PROMPTS, DOSES, scores.logprobs, strict=True):
        ids = model.render(prompt).tokens
        for ending, got in zip(endings, row, strict=True):
            new = model.renderer.encode(ending)
            with steered(reference, np.float32(dose) * DIRECTION, slice(len(ids), None)):
                logprobs = reference(torch.tensor([ids + new])).logits[0, len(ids) - 1 : -1].log_softmax(-1)
            assert got == pytest.approx(float(logprobs[range(len(new)), new].sum()), rel=1e-4, abs=1e-4)
