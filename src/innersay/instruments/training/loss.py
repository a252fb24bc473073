"""The loss on answers, and its gradient: from a prefix tree where that is faster, and otherwise from padded rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from torch import Tensor

from innersay.instruments.training import batches
from innersay.instruments.training.batches import Answer
from innersay.models.local.adapters import Adapter
from innersay.models.local.backward import score_as_rows, score_as_tree
from innersay.models.local.engine import Engine
from innersay.models.local.jobs import Read, shared_length
from innersay.models.local.prefixes import PrefixCache

# The share of the padded rows' tokens that the tree must save. With less it is hardly faster, and rows have the
# model's own attention, which is the safer one.
WORTHWHILE_SAVING = 0.1


def as_read(answer: Answer) -> Read:
    """Returns the job that scores an answer's tokens.

    Args:
        answer: The answer, with the conversation before it.
    """
    targets = tuple(enumerate(answer.tokens[answer.start :], answer.start - 1))
    return Read(answer.tokens[:-1], targets=targets)


def mean_loss(engine: Engine, answers: Sequence[Answer], adapter: Adapter | None) -> float | None:
    """Returns the loss in nats for each answer token, or None without any answers.

    Args:
        engine: The loaded model.
        answers: Any number of answers.
        adapter: The saved adapter to wear, if any.
    """
    if not answers:
        return None
    results = engine.results([as_read(answer) for answer in answers], engine.path, adapter)
    return -sum(float(result["logprobs"].sum()) for result in results) / batches.answer_tokens(answers)


def add_gradients(engine: Engine, batch: Sequence[Answer]) -> float:
    """Returns a batch's mean loss, and adds its gradient to that of each trainable weight.

    Args:
        engine: The loaded model, with the adapter that is being trained.
        batch: One step's answers.
    """
    total = 0.0
    for logprobs in _passes(engine, batch):
        loss = -logprobs.sum() / batches.answer_tokens(batch)
        loss.backward()
        total += loss.item()
    return total


def _passes(engine: Engine, batch: Sequence[Answer]) -> Iterator[Tensor]:
    """Yields the log-probabilities of one pass's answers at a time, so that only its activations are held."""
    rows = [[as_read(answer) for answer in part] for part in batches.passes(batch)]
    trees = _trees([as_read(answer) for answer in batch])
    saving = 1 - sum(map(_tree_tokens, trees)) / sum(map(_padded_tokens, rows))
    if engine.path == "tree" and saving >= WORTHWHILE_SAVING:
        # Not the engine's cache: its keys and values are of other weights, and no gradient would flow into them.
        nothing_kept = PrefixCache(capacity=0)
        for jobs in trees:
            yield score_as_tree(engine.network, jobs, nothing_kept).logprobs
    else:
        for jobs in rows:
            yield score_as_rows(engine.network, jobs).logprobs


def _trees(jobs: Sequence[Read]) -> list[list[Read]]:
    """Returns the jobs in parts whose trees each fit in one pass. Neighbours in token order share the most."""
    parts: list[list[Read]] = []
    for job in sorted(jobs, key=lambda one: one.tokens):
        if parts and _tree_tokens([*parts[-1], job]) <= batches.TOKENS_A_PASS:
            parts[-1].append(job)
        else:
            parts.append([job])
    return parts


def _tree_tokens(ordered: Sequence[Read]) -> int:
    shared = sum(shared_length(first.tokens, second.tokens) for first, second in pairwise(ordered))
    return sum(len(job.tokens) for job in ordered) - shared


def _padded_tokens(jobs: Sequence[Read]) -> int:
    return len(jobs) * max(len(job.tokens) for job in jobs)
