"""Runs jobs on the fastest path that gives this model's plain results."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from innersay.common.errors import InputError
from innersay.models.local import row_path, tree_path
from innersay.models.local.adapters import Adapter, Attached
from innersay.models.local.jobs import Decode, Finished, Job, Read, Result
from innersay.models.local.kernels import Kernel, choose_kernel, using_kernel
from innersay.models.local.limits import limits_for
from innersay.models.local.network import Network

PATHS: dict[str, tuple[Callable[..., Finished], Callable[..., Finished]]] = {
    "tree": (tree_path.read, tree_path.decode),
    "stem": (partial(row_path.read, share=True), partial(row_path.decode, share=True)),
    "plain": (partial(row_path.read, share=False), partial(row_path.decode, share=False)),
}
# These tell the attention function their window. The test suite holds them to that.
WINDOWS_TESTED = {"gemma2", "gemma3_text", "gpt_oss", "mistral", "olmo3", "qwen3"}


@dataclass(frozen=True)
class Trial:
    path: str
    error: float  # relative to the plain path; infinite where the path could not run
    passed: bool


def relative_error(value: np.ndarray, reference: np.ndarray) -> float:
    return float(np.linalg.norm(value - reference) / (np.linalg.norm(reference) + 1e-12))


def _candidates(config: dict[str, Any]) -> list[str]:
    """Leaves out paths whose faults would show only on prompts longer than the trial's."""
    if "longrope" in str(config.get("rope_parameters")):
        return []  # its frequencies depend on the longest prompt in the batch
    kinds = set(config.get("layer_types") or ()) - {"full_attention"}
    local = any(config.get(name) for name in ("sliding_window", "attention_chunk_size", "window_size"))
    return ["stem"] if (kinds or local) and config["model_type"] not in WINDOWS_TESTED else ["tree", "stem"]


def out_of_memory(error: Exception) -> bool:
    phrases = ("out of memory", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(p in str(error) for p in phrases)


class Engine:
    def __init__(self, module: Any, path: str | None = None) -> None:
        self.network = Network(module)
        self.limits = limits_for(self.network)
        self.kernel = choose_kernel(self.network.blocks, self.network.device, self.network.dtype)
        self.tolerance = 1e-4 if self.network.dtype == torch.float32 else 5e-2
        self.attached = Attached(module)
        self.trials: list[Trial] = []
        self.path = path or self._choose_path()

    def _choose_path(self) -> str:
        for path in _candidates(self.network.config.to_dict()):
            try:
                error = self._trial(path)
            except InputError:
                raise
            except Exception:  # a model that we have never seen can fail in any way
                error = np.inf
            self.trials.append(Trial(path, error, error <= self.tolerance))
            if self.trials[-1].passed:
                return path
        return "plain"

    def _trial(self, path: str) -> float:
        """Branching prompts of unequal length, decoded and read on `path`, then read on the plain path."""
        prompts = [(11, 12, 13, 14, 15), (11, 12, 13, 16, 17, 18, 19)]
        replies = self.results([Decode(prompt, 2) for prompt in prompts], path)
        jobs = []
        for prompt, reply in zip(prompts, replies, strict=True):
            new, end = reply["tokens"].tolist(), len(prompt)
            last_layer = (len(self.network.blocks) - 1,)
            jobs.append(Read((*prompt, new[0]), ((3, end),), last_layer, tuple(enumerate(new, end - 1))))
        errors = []
        for reply, fast, plain in zip(replies, self.results(jobs, path), self.results(jobs, "plain"), strict=True):
            errors.append(relative_error(fast["activations"], plain["activations"]))
            # Log-probabilities can lie near 0, where only the absolute difference means anything.
            scale = max(np.abs(plain["logprobs"]).max(), 5)
            errors += [np.abs(got["logprobs"] - plain["logprobs"]).max() / scale for got in (reply, fast)]
        return float(max(errors))

    def results(self, jobs: Sequence[Job], path: str, adapter: Adapter | None = None) -> list[Result]:
        found = {index: result for batch in self.run(jobs, adapter, path) for index, result in batch}
        return [found[index] for index in range(len(jobs))]

    def run(self, jobs: Sequence[Job], adapter: Adapter | None = None, path: str | None = None) -> Finished:
        """The jobs are all of one kind. Running out of memory halves the batch, and what finished stays done."""
        path = path or self.path
        left, limits = dict(enumerate(jobs)), self.limits
        self.attached.switch_to(adapter)
        while left:
            indices = list(left)
            runner = PATHS[path][isinstance(jobs[0], Decode)]
            try:
                with using_kernel(self.network.module, Kernel() if path == "plain" else self.kernel):
                    for batch in runner(self.network, list(left.values()), self.limits):
                        finished = [(indices[index], result) for index, result in batch]
                        for index, _ in finished:
                            del left[index]
                        yield finished
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                if self.limits.tokens == 1:
                    self.limits = limits  # one prompt was at fault, and later work need not crawl
                    raise InputError(
                        "The device ran out of memory on a single prompt. Free it, use --dtype bfloat16, "
                        "or shorten the prompts. Finished work is kept in the cache."
                    ) from None
                self.limits = self.limits.halved()
            if left:  # only now has the traceback let go of the failed batch
                gc.collect()
                torch.cuda.empty_cache()
