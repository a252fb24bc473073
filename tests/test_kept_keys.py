"""Keys and values that are kept between calls save work, and change no result."""

import hooked
import numpy as np
import pytest
import tiny

import innersay
from innersay import Condition, Steering
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Decode, Read
from innersay.models.local.prefixes import NO_SLOT, PrefixCache
from innersay.models.types import assistant, user

TEXTS = ["the cat sat on the mat", "the cat ran off", "a dog barked all night"]


@pytest.fixture
def model(tiny_folder):
    return innersay.load(tiny_folder, cache=False)


def at_end(tokens, layers=(0, 3)):
    return Read(tokens, ((len(tokens) - 1, len(tokens)),), layers)


def counted(engine, jobs):
    """The tree path's results, and the tokens of prompts that they took."""
    before = engine.prompt_tokens
    results = engine.results(jobs, "tree")
    return results, engine.prompt_tokens - before


def assert_reads_as_plain(model, texts=TEXTS):
    got = model.read(texts).values
    model.runner.engine.path = "plain"
    assert relative_error(got, model.read(texts).values) < 1e-5
    model.runner.engine.path = "tree"


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text", "gpt_oss"])
def test_reply_read_and_follow_up_compute_each_token_once(architecture, tmp_path):
    engine = innersay.load(tiny.save(tmp_path / "model", architecture)).runner.engine
    prompts = [(30, 31, 32, *range(start, start + length)) for start, length in ((40, 12), (60, 3), (80, 7))]
    # The replies end at different steps, so rows move before they hand over their keys and values.
    replies, cost = counted(engine, [Decode(prompt, n) for prompt, n in zip(prompts, (9, 4, 6), strict=True)])
    assert cost == 3 + 12 + 3 + 7

    answered = [(*prompt, *reply["tokens"].tolist()) for prompt, reply in zip(prompts, replies, strict=True)]
    reads = [at_end(tokens) for tokens in answered]
    readings, cost = counted(engine, reads)
    assert cost == 3  # a reply's last token was written but never fed

    follow_ups = [Decode((*tokens, 5, 6), 3) for tokens in answered]
    answers, cost = counted(engine, follow_ups)
    assert cost == 3 * 2

    for got, plain in zip(readings, engine.results(reads, "plain"), strict=True):
        assert relative_error(got["activations"], plain["activations"]) < 1e-5
    for got, plain in zip(answers, engine.results(follow_ups, "plain"), strict=True):
        assert got["tokens"].tolist() == plain["tokens"].tolist()
        assert got["logprobs"] == pytest.approx(plain["logprobs"], abs=1e-4)


def test_a_conversation_goes_on_from_its_earlier_turns(model):
    chat = [user("Tell me about cats.")]
    longer = [*chat, assistant("They purr."), user("Sure?")]
    model.generate([chat], max_tokens=1)
    model.choose([longer], ["Yes", "No"])
    assert model.usage["prompt tokens computed"] == len(model.render(longer).tokens)


def test_a_read_that_stopped_early_does_not_serve_a_deeper_one(model):
    engine = model.runner.engine
    tokens = tuple(range(40, 60))
    costs = [counted(engine, [at_end(tokens, (layer,))])[1] for layer in (1, 0, 3, 2)]
    assert costs == [20, 1, 20, 1]


def test_a_small_cache_stays_within_its_bound_and_exact(model):
    cache = model.runner.engine.prefixes = PrefixCache(16)
    for texts in (TEXTS, TEXTS[:1], TEXTS[2:], TEXTS[1:], TEXTS):
        model.generate(texts, max_tokens=4)
        assert_reads_as_plain(model, texts)
        assert len(cache) == 16
    assert {len(part) for pair in cache._tensors.values() for part in pair} == {16}


def test_the_least_recently_used_goes_first_and_a_call_drops_none_of_its_own():
    cache = PrefixCache(2)

    def call(*prefixes):
        found = cache.recall(prefixes, 1) != NO_SLOT
        cache.reserve(prefixes)
        cache.confirm(prefixes, 1)
        return found.tolist()

    assert call(b"a", b"b", b"c") == [False, False, False]
    assert call(b"a") == [True]
    assert call(b"d") == [False]
    assert call(b"a", b"b", b"c", b"d") == [True, False, False, True]


def test_nothing_is_reused_across_adapters(model, tiny_folder, tmp_path):
    hooked.with_adapter(tiny_folder, tmp_path / "lora")
    tuned = model.under(Condition(adapter=tmp_path / "lora"))
    for one in (model, tuned, model, tuned):
        assert_reads_as_plain(one)


@pytest.mark.parametrize("on", ["prompt", "generated", "both"])
def test_nothing_is_reused_across_steering(model, on):
    chats = [[user(text), assistant("Indeed so.")] for text in TEXTS]
    for dose in (3, 0, -3, 0):
        steered = model.under(Condition(steering=Steering(np.linspace(-1, 1, 32), 0, dose, on)))
        assert_reads_as_plain(steered, chats)


def test_a_steered_reply_is_not_kept(model):
    engine = model.runner.engine
    before = len(engine.prefixes)
    model.under(Condition(steering=Steering(np.ones(32), 0, on="generated"))).generate(["cats"], max_tokens=5)
    assert len(engine.prefixes) - before == len("cats")


def test_an_interrupted_pass_leaves_nothing_half_written(model):
    engine = model.runner.engine
    engine.prefixes = PrefixCache(30)
    model.read(["x" * 30])  # so that the slots hold other tokens' values

    def interrupt(*_):
        raise KeyboardInterrupt

    with engine.network.blocks[1].register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        model.read(TEXTS)
    assert_reads_as_plain(model)
    assert_reads_as_plain(model, ["x" * 30])
