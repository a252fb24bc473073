"""What a GPU or half precision needs of the engine, as far as a CPU can show it."""

import numpy as np
import pytest
import tiny
import torch
from scipy import stats

import innersay
from innersay.models.local import attention, runner
from innersay.models.local.jobs import Decode, Intervention
from innersay.models.local.network import Network
from innersay.models.local.sampling import Row, extend

PROMPTS = ["the cat sat", "the cat ran off", "a dog", "the end of it all, at last"]


@pytest.fixture
def model(tiny_folder):
    return innersay.load(tiny_folder, cache=False)


@pytest.mark.parametrize("architecture", ["qwen3_5_text", "gemma4_text", "bloom", "gpt2"])
def test_the_stem_path_decodes_unequal_prompts_in_few_passes(architecture, tmp_path, passes):
    engine = innersay.load(tiny.save(tmp_path / "model", architecture)).runner.engine
    vector = np.linspace(-1, 1, 32, dtype=np.float32)
    prompts = [(1, 2, 3, *range(length, 2 * length)) for length in (2, 30, 100)]
    jobs = [Decode(one, 4, intervention=Intervention({1: vector}, len(one) - 1, len(one) + 1)) for one in prompts]
    expected = engine.results(jobs, "plain")
    passes.clear()
    for got, plain in zip(engine.results(jobs, "stem"), expected, strict=True):
        assert got["tokens"].tolist() == plain["tokens"].tolist()
        assert got["logprobs"] == pytest.approx(plain["logprobs"], abs=1e-3)
    assert len(passes) <= 5  # the stem, and one for each new token


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_the_device_sampler_follows_the_distribution(temperature):
    probabilities = np.array([0, 0.5, 0.3, 0, 0.15, 0.05, 0])
    rows = [Row(0, Decode((1,), 1, temperature, seed, on_device=True)) for seed in range(3000)]
    extend(rows, torch.tensor(probabilities, dtype=torch.float32).log().expand(len(rows), -1))
    counts = np.bincount([row.tokens[0] for row in rows], minlength=len(probabilities))
    possible = probabilities > 0
    tempered = probabilities[possible] ** (1 / temperature)
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], len(rows) * tempered / tempered.sum()).pvalue > 0.001


def test_a_device_sample_depends_on_its_seed_and_not_on_its_batch(tiny_folder, model, monkeypatch):
    def texts(model, prompts, seed):
        return [reply.text for reply in model.generate(prompts, max_tokens=8, temperature=1, seed=seed)]

    seeds = [3, 4, 5, 6]
    on_cpu = texts(innersay.load(tiny_folder), PROMPTS, seeds)
    monkeypatch.setattr(runner.Runner, "uses_gpu", True)
    together = texts(innersay.load(tiny_folder), PROMPTS, seeds)
    assert together != on_cpu  # so the cache has kept the two apart
    assert together == [texts(model, [prompt], seed)[0] for prompt, seed in zip(PROMPTS, seeds, strict=True)]
    assert together[0] != texts(model, PROMPTS[:1], 4)[0]


def test_logits_are_computed_in_float32_under_bfloat16(tiny_folder, monkeypatch):
    monkeypatch.setattr("innersay.models.local.kernels.HEAD_WEIGHTS_A_STEP", 32 * 100)  # in three parts
    model = innersay.load(tiny_folder, dtype="bfloat16", cache=False)
    module = model.runner.engine.network.module
    seen = []
    with module.model.norm.register_forward_hook(lambda _module, _inputs, output: seen.append(output[0, -1])):
        got = model.score(["the cat"], [list("abcdefgh")]).logprobs[0]
    tokens = [model.renderer.encode(letter)[0] for letter in "abcdefgh"]
    exact = (module.lm_head.weight.double() @ seen[0].double()).log_softmax(-1)[tokens].numpy()
    rounded = module.lm_head(seen[0]).double().log_softmax(-1)[tokens].numpy()
    assert got == pytest.approx(exact, abs=1e-5)
    assert got != pytest.approx(rounded, abs=1e-4)


@pytest.mark.parametrize("path", ["tree", "stem"])
def test_a_mean_site_leaves_the_device_as_one_vector_a_layer(model, monkeypatch, path):
    model.runner.engine.path = path
    outputs, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda *arguments: outputs.append(run(*arguments)) or outputs[-1])
    means = model.read(PROMPTS, site="prompt_mean").values
    assert sum(output.sums.size for output in outputs) == means.size


# Under seeds 0 and 2, rounding has been seen to spoil most prompts of the first trial.
@pytest.mark.parametrize("seed", range(4))
def test_an_expert_model_in_bfloat16_gets_the_tree(tmp_path, seed):
    folder = tiny.save(tmp_path / "model", "gpt_oss", seed=seed, num_local_experts=16)
    assert innersay.load(folder, dtype="bfloat16").runner.engine.path == "tree"


def test_one_stray_prompt_is_forgiven_only_in_half_precision(model, tiny_folder):
    errors = [0.0, 0.0, 0.5, 0.0, 0.0]
    half = innersay.load(tiny_folder, dtype="bfloat16").runner.engine
    assert half.overall_error(errors) <= half.tolerance
    assert model.runner.engine.overall_error(errors) > model.runner.engine.tolerance


@pytest.mark.parametrize("architecture", ["llama", "gpt_oss"])
def test_a_wrong_path_is_still_caught_in_bfloat16(architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(attention, "_bias", lambda visible, like: torch.zeros(visible.shape).to(like))
    engine = innersay.load(tiny.save(tmp_path / "model", architecture), dtype="bfloat16").runner.engine
    assert engine.path == "stem"
    assert len(engine.prefixes) == 0


def test_the_doctor_sees_a_fault_past_the_window_in_bfloat16(tmp_path, monkeypatch):
    folder = tiny.save(tmp_path / "model", "mistral", sliding_window=96)
    model = innersay.load(folder, dtype="bfloat16")
    assert innersay.doctor(model)["passed"]
    rules = attention.Rules
    monkeypatch.setattr(attention, "Rules", lambda scale, **given: rules(scale, **given | {"window": None}))
    assert not innersay.doctor(model)["passed"]


@pytest.mark.parametrize("path", ["tree", "stem", "plain"])
def test_cudnn_attention_is_off_during_a_pass_and_on_again_after(model, path):
    engine = model.runner.engine
    engine.path = path
    enabled = []
    engine.network.blocks[0].register_forward_hook(lambda *_: enabled.append(torch.backends.cuda.cudnn_sdp_enabled()))
    model.generate(PROMPTS, max_tokens=2)
    model.gradient(PROMPTS[:1], [("a", "b")], layers=[0])
    assert set(enabled) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()
