"""What `gpu_check.py` compares. Each case does the same work fast and plainly, on random tokens."""

import time
from dataclasses import dataclass, replace

import numpy as np
import peft
import torch

from innersay.models.local import backward
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Decode, Differentiate, Intervention, Read
from innersay.models.local.prefixes import PrefixCache

NO_END = 2**31
DOSES = (-0.3, 0.0, 0.3)  # in units of the steered layer's norm
CONTINUATION_TOKENS = 4
LONG_PROMPTS = 3
TRAINED_ANSWERS = 8


@dataclass(frozen=True)
class Sizes:
    """How much work a case gets.

    Attributes:
        prompts: How many prompts.
        stem: The tokens that they share, as they would a system prompt.
        long_stem: The same in the long cases. It is longer than the sliding window.
        own: The fewest tokens that a prompt has after the stem. The most is twice that.
        new_tokens: The length of a reply.
    """

    prompts: int
    stem: int
    long_stem: int
    own: int
    new_tokens: int

    def long(self):
        return replace(self, prompts=LONG_PROMPTS, stem=self.long_stem)


@dataclass(frozen=True)
class Comparison:
    """The time of each side, and the largest relative error in any kind of value."""

    fast_seconds: float
    plain_seconds: float
    error: float


def read(engine, sizes):
    """Takes every layer at the last token and as a mean, and scores the prompts' own tokens."""
    layers = tuple(range(len(engine.network.blocks)))
    jobs = []
    for prompt in prompts_for(engine, sizes):
        spans = (len(prompt) - 1, len(prompt)), (sizes.stem, len(prompt))
        jobs.append(Read(prompt, spans, layers, targets_from(sizes.stem, prompt)))
    return compare(engine, jobs)


def steer(engine, sizes):
    """Scores fixed continuations under several doses, at two layers at once, and reads the last layer."""
    network = engine.network
    prompts = prompts_for(engine, sizes)
    middle = len(network.blocks) // 2
    (unsteered,) = engine.results([Read(prompts[0], ((sizes.stem, sizes.stem + 1),), (middle,))], "plain")
    direction = np.random.default_rng(1).normal(size=network.config.hidden_size)
    direction *= np.linalg.norm(unsteered["activations"]) / np.linalg.norm(direction)
    jobs = []
    for prompt in prompts:
        start = len(prompt) - CONTINUATION_TOKENS
        job = Read(prompt, ((start, len(prompt)),), (len(network.blocks) - 1,), targets_from(start, prompt))
        for dose in DOSES:
            vectors = dict.fromkeys((middle - 1, middle), (dose * direction).astype(np.float32))
            jobs.append(replace(job, intervention=Intervention(vectors, start, NO_END) if dose else None))
    return compare(engine, jobs)


def gradient(engine, sizes):
    """Takes the gradient of two continuations' log-odds at the middle layer."""
    pair = tuple(range(CONTINUATION_TOKENS)), tuple(range(CONTINUATION_TOKENS, 2 * CONTINUATION_TOKENS))
    layers = (len(engine.network.blocks) // 2,)
    jobs = [Differentiate(prompt, pair, layers, (len(prompt), NO_END)) for prompt in prompts_for(engine, sizes)]
    return compare(engine, jobs)


def sample(engine, sizes):
    """Samples replies on the device.

    A random model's tokens are all about equally likely, so rounding soon parts the two sides' replies. The plain
    path therefore scores the fast path's replies, and must give them the same log-probabilities.
    """
    jobs = [
        Decode(prompt, sizes.new_tokens, temperature=1.0, seed=seed, on_device=True)
        for seed, prompt in enumerate(prompts_for(engine, sizes))
    ]
    replies, fast_seconds = timed_results(engine, jobs, engine.path)
    _, plain_seconds = timed_results(engine, jobs, "plain")
    rereadings = []
    for job, reply in zip(jobs, replies, strict=True):
        tokens = (*job.tokens, *reply["tokens"].tolist())
        rereadings.append(Read(tokens, targets=targets_from(len(job.tokens), tokens)))
    return Comparison(fast_seconds, plain_seconds, largest_error(replies, engine.results(rereadings, "plain")))


def train(engine, sizes):
    """Takes a batch's loss and its gradient for a LoRA adapter, which stays on the model.

    The plain side is transformers' own loss, one answer at a time.
    """
    network = engine.network
    answers = prompts_for(engine, sizes)[:TRAINED_ANSWERS]
    # With the usual zeros in one factor, the other would have no gradient to compare.
    lora = peft.LoraConfig(r=16, lora_alpha=4, target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(network.module, lora).eval()
    weights = [weight for weight in network.module.parameters() if weight.requires_grad]

    def fast():
        jobs = [Read(answer[:-1], targets=targets_from(sizes.stem, answer)) for answer in answers]
        if engine.path == "tree":
            scored = backward.score_as_tree(network, jobs, PrefixCache(0))
        else:
            scored = backward.score_as_rows(network, jobs)
        scored.logprobs.sum().neg().backward()

    def plain():
        for answer in answers:
            ids = torch.tensor([answer], device=network.device)
            labels = ids.clone()
            labels[:, : sizes.stem] = -100  # transformers takes no loss on these
            mean_loss = network.module(ids, labels=labels, use_cache=False).loss
            (mean_loss * (len(answer) - sizes.stem)).backward()

    def gradient_by(step):
        network.module.zero_grad()
        step()
        return torch.cat([weight.grad.flatten() for weight in weights]).float().cpu().numpy()

    fast_gradient, fast_seconds = timed(gradient_by, fast)
    plain_gradient, plain_seconds = timed(gradient_by, plain)
    return Comparison(fast_seconds, plain_seconds, relative_error(fast_gradient, plain_gradient))


# Training is last, because it changes the model.
CASES = {
    "read": read,
    "read long": lambda engine, sizes: read(engine, sizes.long()),
    "steer": steer,
    "gradient": gradient,
    "sample": sample,
    "sample long": lambda engine, sizes: sample(engine, sizes.long()),
    "train": train,
}


def prompts_for(engine, sizes):
    """Returns prompts that share a stem and differ in length."""
    random = np.random.default_rng(0)
    vocabulary = engine.network.config.vocab_size
    stem = random.integers(vocabulary, size=sizes.stem).tolist()
    lengths = random.integers(sizes.own, 2 * sizes.own, size=sizes.prompts, endpoint=True)
    return [(*stem, *random.integers(vocabulary, size=length).tolist()) for length in lengths]


def targets_from(start, tokens):
    """Returns the targets that score every token from `start` on."""
    return tuple(enumerate(tokens[start:], start - 1))


def compare(engine, jobs):
    fast, fast_seconds = timed_results(engine, jobs, engine.path)
    plain, plain_seconds = timed_results(engine, jobs, "plain")
    return Comparison(fast_seconds, plain_seconds, largest_error(fast, plain))


def timed(work, *arguments):
    """Returns a call's result and its seconds. Every result is a numpy array, so the device has finished."""
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def timed_results(engine, jobs, path):
    engine.prefixes = PrefixCache(engine.prefixes.capacity)  # an earlier case has computed the same stem
    return timed(engine.results, jobs, path)


def largest_error(fast, plain):
    errors = []
    for kind in plain[0]:
        ours = np.concatenate([result[kind].ravel() for result in fast])
        reference = np.concatenate([result[kind].ravel() for result in plain])
        # A random model's log-probabilities all lie near -log(vocabulary), which would hide an error.
        centre = reference.mean() if kind == "logprobs" else 0
        errors.append(relative_error(ours - centre, reference - centre))
    return float(np.max(errors))
