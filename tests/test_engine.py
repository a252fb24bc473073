"""The ways in which an engine goes silently wrong, apart from architectures and templates."""

import hashlib
import shutil

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import innersay
from innersay import Condition, InputError, Steering
from innersay.models.cache import Cache
from innersay.models.local import attention, checkpoint, engine, kernels, runner
from innersay.models.local.engine import relative_error
from innersay.models.local.hub import folder_digest
from innersay.models.local.jobs import Decode, Intervention, Read, describe
from innersay.models.local.limits import Limits
from innersay.models.local.network import Network
from innersay.models.local.tree import build_tree
from innersay.models.types import LOCAL, user

PROMPTS = ["the cat sat", "the cat ran off", "a dog", "the end of it all, at last"]
DIRECTION = np.linspace(-1, 1, 32)
ROUNDING = 1e-5  # kept keys and values change the order of the sums


@pytest.fixture
def model(tiny_folder):
    return innersay.load(tiny_folder, cache=False)


def save_adapter(base, folder, seed=0):
    torch.manual_seed(seed)
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "up_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(tiny.reference(base), config)
    tuned.save_pretrained(folder)
    return str(folder), tuned


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=8))
def test_the_tree_holds_each_distinct_prefix_once(prompts):
    tree = build_tree([Read(prompt) for prompt in prompts])
    assert len(tree) == len({prompt[: i + 1] for prompt in prompts for i in range(len(prompt))})
    for index, path in tree.paths.items():
        assert tuple(tree.tokens[path]) == prompts[index]
        assert [j for j in range(path[-1] + 1) if tree.end[j] > path[-1]] == list(path)


def test_a_long_history_is_computed_once_across_packs(model, passes):
    model.runner.engine.limits = Limits(50, 1000)
    passes.clear()
    model.read(["h" * 300 + end for end in ("ax", "bx", "cx")])
    assert sum(length for _, length in passes) == 306


def test_the_last_layer_is_before_the_final_norm(model, tiny_folder):
    reference, last = tiny.reference(tiny_folder), torch.from_numpy(model.read(PROMPTS[:1]).values[0, -1])
    with torch.no_grad():
        expected = reference(torch.tensor([model.render(PROMPTS[0]).tokens])).logits[0, -1]
        assert torch.allclose(reference.lm_head(reference.model.norm(last)), expected, atol=1e-4)


def test_options_equal_brute_force_over_their_spellings(model, tiny_folder):
    reference, tokenizer, prompt = tiny.reference(tiny_folder), model.renderer.tokenizer, [user("Well?")]
    ids = list(model.render(prompt).tokens)

    def probability(text):
        new = tokenizer.encode(text)
        with torch.no_grad():
            logprobs = reference(torch.tensor([ids + new])).logits[0, len(ids) - 1 : -1].double().log_softmax(-1)
        return float(logprobs[range(len(new)), new].sum().exp())

    spellings = [["Yes", " Yes"], ["No", " No", "no"], ["Hm", " Hm", "hm", "HM"]]
    expected = np.array([sum(map(probability, texts)) for texts in spellings])
    choices = model.choose([prompt], ["Yes", "No", "Hm"], layers=[2])
    assert choices.mass[0] == pytest.approx(expected.sum(), rel=1e-4)
    assert choices.probabilities[0] == pytest.approx(expected / expected.sum(), rel=1e-3)
    assert choices.activations.at(2) == pytest.approx(model.read([prompt]).at(2), abs=1e-4)


@pytest.mark.parametrize(
    ("prompts", "system", "expected"),
    [
        (["a cat", "a dog"], None, "raw"),
        ([[user("a cat")], [user("a dog")]], None, "chat"),
        (["a cat", [user("a dog")]], None, None),
        (["a cat", [user("a dog")]], "Be brief.", "chat"),
    ],
)
def test_activations_say_whether_the_texts_were_bare_or_in_a_chat(model, prompts, system, expected):
    model = model.under(Condition(system=system))
    readings = [
        model.read(prompts),
        *model.read_sites(prompts, ["last", "prompt_mean"]).values(),
        model.choose(prompts, ["Yes", "No"], layers=[1]).activations,
    ]
    assert [reading.format for reading in readings] == [expected] * 4


def test_a_local_model_states_its_capabilities(model):
    assert model.info.stated_capabilities == LOCAL


def test_a_checkpoints_generation_defaults_do_not_leak(model, tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "defaults")
    transformers.GenerationConfig(do_sample=True, top_k=2, repetition_penalty=9.0).save_pretrained(folder)
    assert innersay.load(folder).generate(PROMPTS, max_tokens=20) == model.generate(PROMPTS, max_tokens=20)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(model):
    def texts(prompts, seed):
        return [reply.text for reply in model.generate(prompts, max_tokens=12, temperature=1, seed=seed)]

    together = texts(PROMPTS, [3, 4, 5, 6])
    assert together == [texts([prompt], seed)[0] for prompt, seed in zip(PROMPTS, [3, 4, 5, 6], strict=True)]
    assert together[0] != texts(PROMPTS[:1], 4)[0]


def test_samples_follow_the_models_distribution(model):
    replies = model.generate(["x"] * 3000, max_tokens=1, temperature=1, seed=range(3000))
    (best,) = model.generate(["x"], max_tokens=1)
    share = np.mean([abs(reply.logprob - best.logprob) < 1e-5 for reply in replies])
    assert share == pytest.approx(np.exp(best.logprob), abs=0.012)


@pytest.mark.parametrize("path", ["tree", "stem"])
def test_finished_rows_retire_and_the_rest_go_on_unharmed(model, passes, path):
    lengths = [2, 9, 4, 7]
    jobs = [Decode(model.render(prompt).tokens, n) for prompt, n in zip(PROMPTS, lengths, strict=True)]
    alone = model.runner.engine.results(jobs, "plain")
    together = model.runner.engine.results(jobs, path)
    assert [r["tokens"].tolist() for r in together] == [r["tokens"].tolist() for r in alone]
    assert passes[-1] == (1, 1)


def test_nothing_is_left_behind_by_steering_or_errors(model):
    before = model.read(PROMPTS).values
    steered = model.under(Condition(steering=Steering(DIRECTION, 1, 2.0)))
    assert steered.read(PROMPTS).at(1) == pytest.approx(before[:, 1] + 2 * DIRECTION, abs=1e-4)
    same = pytest.approx(before, abs=ROUNDING)
    assert steered.under(Condition(steering=Steering(DIRECTION, 1, 0))).read(PROMPTS).values == same
    with pytest.raises(InputError, match="NaN"):
        model.under(Condition(steering=Steering(DIRECTION * np.nan, 1))).read(PROMPTS)
    assert model.read(PROMPTS).values == same
    modules = list(model.runner.engine.network.module.modules())
    assert not any(m._forward_hooks or m._forward_pre_hooks or "forward" in vars(m) for m in modules)


def test_huge_activations_survive_the_cache(tiny_folder):
    for _ in range(2):
        model = innersay.load(tiny_folder).under(Condition(steering=Steering(np.ones(32), 0, 1e5)))
        assert model.read(["x"]).at(0) == pytest.approx(1e5, rel=1e-3)


def test_every_kernel_gives_the_same_values(model, tiny_folder, tmp_path):
    if not kernels.matrix_rates(torch.nn.Linear(4, 4), 8)["oneDNN"]:
        pytest.skip("this build of torch has no oneDNN linear operator")
    tuned = model.under(Condition(adapter=save_adapter(tiny_folder, tmp_path / "lora")[0]))
    values = {}
    for kernel in kernels.KERNELS:
        model.runner.engine.kernel = kernels.Kernel((kernel,) * len(kernels.TRIAL_ROWS))
        values[kernel] = tuned.choose(PROMPTS, ["Yes", "No"], layers=[3]).activations.values
    assert max(relative_error(one, values["default"]) for one in values.values()) < 1e-5


def test_a_missing_kernel_is_passed_over(monkeypatch):
    monkeypatch.setitem(kernels.KERNELS, "oneDNN", lambda *_: torch.ops.mkldnn.no_such_operator())
    assert kernels.matrix_rates(torch.nn.Linear(4, 4), 8)["oneDNN"] == 0


def test_a_path_that_is_wrong_for_a_model_is_caught_at_load(model, monkeypatch):
    monkeypatch.setattr(attention, "_bias", lambda visible, like: torch.zeros(visible.shape))
    assert [(t.path, t.passed) for t in model.runner.engine.trials] == [("tree", False), ("stem", True)]
    monkeypatch.setattr(engine, "_candidate_paths", lambda _: ["tree"])
    assert engine.Engine(model.runner.engine.network.module).path == "plain"


def test_out_of_memory_halves_the_batch_and_goes_on(model, monkeypatch):
    expected, run, room = model.read(PROMPTS).values, Network.run, 10

    def cramped(self, ids, *rest):
        if ids.size > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return run(self, ids, *rest)

    monkeypatch.setattr(Network, "run", cramped)
    assert model.read(PROMPTS).values == pytest.approx(expected, abs=1e-4)
    room, limits = 0, model.runner.engine.limits
    with pytest.raises(InputError, match="out of memory on a single prompt"):
        model.read(PROMPTS)
    assert model.runner.engine.limits == limits


def test_bfloat16_takes_the_fast_path(model, tiny_folder):
    half = innersay.load(tiny_folder, dtype="bfloat16")
    assert half.runner.engine.path == "tree"
    assert relative_error(half.read(PROMPTS).values, model.read(PROMPTS).values) < 0.1


def test_hardware_decides_the_dtype(monkeypatch):
    assert checkpoint.choose_hardware("cpu", None) == ("cpu", "float32")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    assert checkpoint.choose_hardware(None, None) == ("cuda", "bfloat16")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m: m.read(["fine", "too long " * 1000]),
            r"Prompt 2 \('too long.*9000 tokens.*context of 8192",
        ),
        (lambda m: m.generate(["x" * 8190]), "64 more for the reply"),
        (lambda m: m.read("one string"), r"Wrap it"),
        (lambda m: m.read([""]), "Prompt 1 is empty"),
        (lambda m: m.read([[{"role": "user"}]]), "not a chat message"),
        (lambda m: m.read(["x"], layers=[4]), "from 0 to 3"),
        (lambda m: m.read([[user("x")]], site="reply_mean"), "has no reply_mean"),
        (lambda m: m.under(Condition(steering=Steering(np.ones(5), 0))).read(["x"]), "width 32"),
        (lambda m: m.choose(["x"], ["Yes", "yes"]), "different options"),
    ],
)
def test_bad_calls_are_refused_by_name(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_an_adapter_equals_peft_and_comes_off_again(model, tiny_folder, tmp_path):
    folder, tuned = save_adapter(tiny_folder, tmp_path / "lora")
    before = model.score(["cat"], [["s"]]).logprobs
    with torch.no_grad():
        logprobs = tuned(torch.tensor([model.render("cat").tokens])).logits[0, -1].log_softmax(-1)
    got = model.under(Condition(adapter=folder)).score(["cat"], [["s"]]).logprobs
    assert got[0, 0] == pytest.approx(float(logprobs[model.renderer.encode("s")[0]]), abs=1e-4)
    assert abs(got - before) > 0.01
    assert model.score(["cat"], [["s"]]).logprobs == pytest.approx(before, abs=ROUNDING)


@pytest.mark.parametrize("other", [{"hidden_size": 16}, {"num_hidden_layers": 2}, {"num_hidden_layers": 6}])
def test_an_adapter_that_does_not_fit_is_an_error(model, tmp_path, other):
    folder, _ = save_adapter(tiny.save(tmp_path / "other", **other), tmp_path / "lora")
    before = model.read(PROMPTS).values
    with pytest.raises(InputError, match="does not fit"):
        model.under(Condition(adapter=folder)).read(PROMPTS)
    assert model.read(PROMPTS).values == pytest.approx(before, abs=ROUNDING)


def test_an_adapter_that_would_change_the_base_weights_is_refused(model, tiny_folder, tmp_path):
    config = peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights="pissa")
    peft.get_peft_model(tiny.reference(tiny_folder), config).save_pretrained(tmp_path / "pissa")
    with pytest.raises(InputError, match="merge it"):
        model.under(Condition(adapter=tmp_path / "pissa")).read(PROMPTS)


def test_a_cached_run_loads_no_weights(tiny_folder, monkeypatch):
    def work():
        model = innersay.load(tiny_folder)
        return model.read(PROMPTS).values.tolist(), model.generate(PROMPTS, max_tokens=3)

    first = work()
    monkeypatch.setattr(runner, "load_weights", lambda _: pytest.fail("weights were loaded"))
    assert work() == first


def test_every_change_misses_the_cache(tiny_folder, tmp_path):
    folder, lora = shutil.copytree(tiny_folder, tmp_path / "model"), tmp_path / "lora"

    def steered(direction=DIRECTION, layer=1, dose=1, on="both"):
        return innersay.load(folder).under(Condition(steering=Steering(direction, layer, dose, on)))

    calls = [
        lambda: innersay.load(folder).read(["cat"]),
        lambda: innersay.load(folder).read(["cap"]),
        lambda: innersay.load(folder).read(["cat"], site="prompt_mean"),
        lambda: innersay.load(folder).read(["cat"], layers=[0]),
        lambda: innersay.load(folder, dtype="bfloat16").read(["cat"]),
        lambda: innersay.load(folder, adapter=save_adapter(folder, lora, 0)[0]).read(["cat"]),
        lambda: innersay.load(folder, adapter=save_adapter(folder, lora, 1)[0]).read(["cat"]),
        *(lambda k=k: steered(**k).read(["cat"]) for k in ({}, {"direction": -DIRECTION}, {"layer": 2}, {"dose": 2})),
        lambda: steered(on="generated").read(["cat"]),
        *(
            lambda k=k: innersay.load(folder).generate(["cat"], **{"max_tokens": 2} | k)
            for k in ({}, {"max_tokens": 3}, {"temperature": 1}, {"temperature": 1, "seed": 1})
        ),
        lambda: innersay.load(tiny.save(folder, seed=1)).read(["cat"]),
    ]
    for count, call in enumerate(calls, 1):
        call()
        assert Cache().usage()[0][1] == count


def test_jobs_are_described_as_existing_caches_know_them():
    intervention = Intervention({1: np.ones(2, np.float32)}, 3, 9)
    steering = ("1:" + hashlib.sha256(intervention.vectors[1].tobytes()).hexdigest(), 3, 9)
    read = {"tokens": (5,), "spans": (), "layers": (), "targets": (), "push": None}
    decode = {"tokens": (5,), "max_tokens": 2, "temperature": 0.0, "seed": 0, "stops": (), "push": steering}
    assert describe(Read((5,))) == read
    assert describe(Decode((5,), 2, intervention=intervention)) == decode


def test_an_interrupted_run_redoes_nothing_and_damage_is_recomputed(tiny_folder, monkeypatch, passes):
    model, prompts = innersay.load(tiny_folder), [letter * 10 for letter in "abcd"]
    model.runner.engine.limits = Limits(10, 100)
    run = Network.run
    passes.clear()

    def interrupted(*arguments):
        if len(passes) == 3:
            raise KeyboardInterrupt
        return run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Network, "run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.read(prompts)
    values = model.read(prompts).values
    assert len(passes) == 4
    with model.runner.cache._db as db:
        db.execute("UPDATE entries SET value = zeroblob(99) WHERE rowid = 1")
    assert model.read(prompts).values == pytest.approx(values, abs=ROUNDING)
    assert len(passes) == 5


def test_calls_that_could_only_mislead_are_refused(model):
    answered = [[user("Hi"), {"role": "assistant", "content": "The answer is"}]]
    for call in (lambda: model.choose(answered, ["A", "B"]), lambda: model.generate(answered)):
        with pytest.raises(InputError, match="ends with the assistant's turn"):
            call()
    late = model.under(Condition(steering=Steering(np.ones(model.info.width), 0, on="generated")))
    for call in (lambda: late.choose(["Hi"], ["A", "B"]), lambda: late.score(["Hi"], [["A", "B"]])):
        with pytest.raises(InputError, match="cannot move it"):
            call()


@pytest.mark.parametrize("large", [0, 2**25])
def test_a_folder_is_known_by_its_contents(tiny_folder, tmp_path, monkeypatch, large):
    monkeypatch.setattr("innersay.models.local.hub.LARGE_FILE", large)
    copy = shutil.copytree(tiny_folder, tmp_path / "copy", copy_function=shutil.copy)
    revisions = [innersay.load(copy).info.revision]
    assert revisions == [innersay.load(tiny_folder).info.revision]
    for name in ("model.safetensors", "chat_template.jinja"):
        (copy / name).write_bytes((copy / name).read_bytes()[:-1] + bytes([(copy / name).read_bytes()[-1] ^ 1]))
        revisions.append(folder_digest(copy))
    assert len(set(revisions)) == 3


def test_progress_moves_while_a_batch_of_replies_is_written(model, monkeypatch, capsys):
    monkeypatch.setattr("innersay.common.progress.SECONDS_BETWEEN_LINES", 0)
    replies = model.generate(PROMPTS, max_tokens=8)
    assert {reply.ending for reply in replies} == {"length"}
    lines = capsys.readouterr().err
    assert all(f"] {done}/4," in lines for done in range(1, 5))
