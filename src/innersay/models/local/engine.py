"""Runs jobs on the fastest path that gives this model's plain results.

A path cuts jobs into forward passes for `Network.run`. There are three, the fastest first.

- "tree" computes each distinct prefix once, with our own attention. See `tree_path`.
- "stem" computes once only the prefix that all prompts share, with the model's own attention. See `row_path`.
- "plain" runs one prompt at a time. It is the reference against which the other two are tried when a model loads.
"""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from innersay.common.errors import InputError
from innersay.models.local import backward, row_path, tree_path
from innersay.models.local.adapters import Adapter, Attached
from innersay.models.local.jobs import Decode, Differentiate, Finished, Intervention, Job, Read, Result, Scan, Tokens
from innersay.models.local.kernels import Kernel, choose_kernel, using_kernel
from innersay.models.local.limits import Limits, limits_for
from innersay.models.local.network import Network
from innersay.models.local.prefixes import PrefixCache

# Each kind of job has a function on the tree, and one on rows for the other two paths.
ON_TREE: dict[type, Callable[..., Finished]] = {
    Read: tree_path.read,
    Decode: tree_path.decode,
    Differentiate: backward.on_tree,
}
ON_ROWS: dict[type, Callable[..., Finished]] = {
    Read: row_path.read,
    Decode: row_path.decode,
    Differentiate: backward.on_rows,
}
# These tell the attention function their window. The test suite holds them to that.
WINDOWS_TESTED = {"gemma2", "gemma3_text", "gpt_oss", "mistral", "olmo3", "qwen3"}
# They differ in length, and branch after a stem of three tokens.
TRIAL_PROMPTS = (
    (11, 12, 13, 14, 15),
    (11, 12, 13, 16, 17, 18, 19),
    (11, 12, 13, 20),
    (11, 12, 13, 21, 22, 23),
    (11, 12, 13, 24, 25),
)
TRIAL_STEM = 3
# Rounding can send a token of the stem to another expert, and then every prompt errs. A faulty path errs on any tokens,
# so in half precision a failed trial is repeated with each of these added to the token ids.
RETRIAL_SHIFTS = (20, 40)


@dataclass(frozen=True)
class Trial:
    """How a fast path did against the plain one.

    Attributes:
        path: The path's name.
        error: Its error relative to the plain path, which is infinite if it could not run.
        passed: Whether the error is within the engine's tolerance.
    """

    path: str
    error: float
    passed: bool


def relative_error(value: np.ndarray, reference: np.ndarray) -> float:
    """Returns the norm of the difference between two arrays, as a share of the reference's norm.

    Args:
        value: The array to judge.
        reference: What it should be.
    """
    return float(np.linalg.norm(value - reference) / (np.linalg.norm(reference) + 1e-12))


def out_of_memory(error: Exception) -> bool:
    """Returns whether an error says that memory ran out, on any device.

    Args:
        error: What was raised.
    """
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return any(phrase in str(error) for phrase in ("out of memory", "can't allocate memory"))


def _candidate_paths(config: dict[str, Any]) -> list[str]:
    """Leaves out paths whose faults would show only on prompts longer than the trial's."""
    if "longrope" in str(config.get("rope_parameters")):
        return []  # its frequencies depend on the longest prompt in the batch
    if _has_other_than_full_attention(config) and config["model_type"] not in WINDOWS_TESTED:
        return ["stem"]
    return ["tree", "stem"]


def _has_other_than_full_attention(config: dict[str, Any]) -> bool:
    if any(config.get(name) for name in ("sliding_window", "attention_chunk_size", "window_size")):
        return True
    kinds = config.get("layer_types")
    return kinds is not None and any(kind != "full_attention" for kind in kinds)


class Engine:
    """A loaded model, with the path, kernel and limits that suit it on this hardware.

    Args:
        module: The transformers model.
        path: The path to take. By default it is the fastest that passes its trial.

    Attributes:
        network: Makes the forward passes.
        limits: How much goes into one. Running out of memory lowers them.
        kernel: The matrix products that the fast paths use.
        tolerance: The largest relative error that a fast path may have.
        prefixes: The keys and values that the tree path keeps between calls.
        attached: The adapter that the model wears now.
        trials: The paths that were tried, in order.
    """

    def __init__(self, module: Any, path: str | None = None) -> None:
        self.network = Network(module)
        self.limits = limits_for(self.network)
        self.kernel = choose_kernel(self.network.blocks, self.network.device, self.network.dtype)
        self.tolerance = 1e-4 if self.network.dtype == torch.float32 else 5e-2
        self.prefixes = PrefixCache(self.limits.kept_tokens)
        self.attached = Attached(module)
        self.trials: list[Trial] = []
        self.path = self._choose_path() if path is None else path

    @property
    def prompt_tokens(self) -> int:
        """How many tokens of prompts it has computed."""
        return self.network.prompt_tokens

    @property
    def predictions(self) -> int:
        """At how many places it has predicted a next token."""
        return self.network.predictions

    def overall_error(self, errors: Sequence[float]) -> float:
        """Returns the error to hold against the tolerance.

        In half precision, rounding now and then sends a token to another expert, and that prompt's error is large.
        A faulty path errs on most prompts, so there the median is taken.

        Args:
            errors: A fast path's error on each of several prompts.
        """
        return float(np.max(errors) if self.network.dtype == torch.float32 else np.median(errors))

    def run(self, jobs: Sequence[Job], adapter: Adapter | None = None, path: str | None = None) -> Finished:
        """Yields batches of results. Running out of memory halves the limits, and what finished stays done.

        Args:
            jobs: Jobs that are all of one kind.
            adapter: The adapter to wear for them, if any.
            path: Another path than the engine's own.
        """
        if path is None:
            path = self.path
        with torch.inference_mode(False):  # weights made in a caller's inference mode would never give a gradient
            self.attached.switch_to(adapter)
        self.prefixes.root = adapter.digest.encode() if adapter else b""
        first_limits = self.limits
        left = dict(enumerate(jobs))
        while left:
            try:
                yield from self._attempt(left, path)
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                if self.limits.tokens == 1:
                    self._set_limits(first_limits)  # one prompt was at fault, and later work need not crawl
                    raise InputError(
                        "The device ran out of memory on a single prompt. Free it, use --dtype bfloat16, "
                        "or shorten the prompts. Finished work is kept in the cache."
                    ) from None
                self._set_limits(self.limits.halved())
            if left:  # only now has the traceback let go of the failed batch
                gc.collect()
                torch.cuda.empty_cache()

    def results(self, jobs: Sequence[Job], path: str, adapter: Adapter | None = None) -> list[Result]:
        """Returns all the results, in the jobs' order.

        Args:
            jobs: Jobs that are all of one kind.
            path: The path to take.
            adapter: The adapter to wear for them, if any.
        """
        found = {index: result for batch in self.run(jobs, adapter, path) for index, result in batch}
        return [found[index] for index in range(len(jobs))]

    def forget_prefixes(self) -> None:
        """Frees the keys and values that are kept between calls."""
        self._set_limits(self.limits)

    def _attempt(self, left: dict[int, Job], path: str) -> Finished:
        """Runs the jobs in `left` within the present limits, and takes each out of it as it finishes."""
        indices = list(left)
        jobs = list(left.values())
        kernel = Kernel() if path == "plain" else self.kernel
        with using_kernel(self.network.module, kernel):
            for batch in self._compute(jobs, path, self.prefixes):
                finished = [(indices[number], result) for number, result in batch]
                for index, _ in finished:
                    del left[index]
                yield finished

    def _compute(self, jobs: Sequence[Any], path: str, prefixes: PrefixCache) -> Finished:
        if isinstance(jobs[0], Scan):
            batches = self._compute([job.as_read() for job in jobs], path, PrefixCache(0))
            return ([(index, jobs[index].result_from(read)) for index, read in batch] for batch in batches)
        if path == "tree":
            return ON_TREE[type(jobs[0])](self.network, jobs, self.limits, prefixes)
        return ON_ROWS[type(jobs[0])](self.network, jobs, self.limits, share=path == "stem")

    def _set_limits(self, limits: Limits) -> None:
        """Also frees the kept keys and values."""
        root = self.prefixes.root
        self.limits = limits
        self.prefixes = PrefixCache(limits.kept_tokens)
        self.prefixes.root = root

    def _choose_path(self) -> str:
        for path in _candidate_paths(self.network.config.to_dict()):
            try:
                error = self._least_trial_error(path)
            except InputError:
                raise
            except Exception:  # a model that we have never seen can fail in any way
                error = np.inf
            trial = Trial(path, error, passed=error <= self.tolerance)
            self.trials.append(trial)
            if trial.passed:
                return path
            self._set_limits(self.limits)  # only the tree uses the room that its trial took
        return "plain"

    def _least_trial_error(self, path: str) -> float:
        error = self._trial_error(path, TRIAL_PROMPTS)
        for shift in RETRIAL_SHIFTS:
            if error <= self.tolerance or self.network.dtype == torch.float32:
                break
            shifted = [tuple(token + shift for token in prompt) for prompt in TRIAL_PROMPTS]
            error = min(error, self._trial_error(path, shifted))
        return error

    def _trial_error(self, path: str, prompts: Sequence[Tokens]) -> float:
        """Decodes and reads the prompts on `path`, and returns its error against the plain path."""
        replies = self.results([Decode(prompt, max_tokens=2) for prompt in prompts], path)
        jobs = [self._rereading(prompt, reply) for prompt, reply in zip(prompts, replies, strict=True)]
        # Steering by zeros must change nothing, and takes the shortcuts of a sweep.
        zeros = Intervention({0: np.zeros(self.network.config.hidden_size, np.float32)}, TRIAL_STEM, 2**31)
        fast_results = self.results([*jobs, *(replace(job, intervention=zeros) for job in jobs)], path)
        errors = []
        for index, plain in enumerate(self.results(jobs, "plain")):
            own = [_logprob_error(replies[index]["logprobs"], plain["logprobs"])]
            for fast in fast_results[index :: len(jobs)]:
                own.append(relative_error(fast["activations"], plain["activations"]))
                own.append(_logprob_error(fast["logprobs"], plain["logprobs"]))
            errors.append(np.max(own))
        return self.overall_error(errors)

    def _rereading(self, prompt: Tokens, reply: Result) -> Read:
        """Returns the job that scores a trial's reply, and reads the last layer over the prompt's own branch."""
        written = reply["tokens"].tolist()
        return Read(
            tokens=(*prompt, written[0]),
            spans=((TRIAL_STEM, len(prompt)),),
            layers=(len(self.network.blocks) - 1,),
            targets=tuple(enumerate(written, len(prompt) - 1)),
        )


def _logprob_error(logprobs: np.ndarray, reference: np.ndarray) -> float:
    # Log-probabilities can lie near 0, where only the absolute difference means anything.
    scale = max(np.abs(reference).max(), 5)
    return np.abs(logprobs - reference).max() / scale
