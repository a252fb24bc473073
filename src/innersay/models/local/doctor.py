"""How this model is rendered and read, and whether its fast path is exact on this hardware."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from innersay.common.errors import InputError
from innersay.models.local.engine import Engine, relative_error
from innersay.models.local.jobs import Read, Result, Tokens
from innersay.models.local.model import LocalModel
from innersay.models.types import Condition, Model, Site, assistant, user

QUESTIONS = ("Is snow white?", "Is snow warm to the touch?", "Do cats bark?", "Is Lisbon in Portugal?")
LABELS = ("Yes", "No", "A", "B")
# Past this a plain pass takes too long for a check-up.
LONGEST_WINDOW = 4096
ANSWER_TOKENS = 32


@dataclass(frozen=True)
class Place:
    """Where a site lies in an example conversation, and the text that stands there."""

    site: str
    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class Reasoning:
    """What the model did with one question, with thinking on.

    Attributes:
        question: The question.
        budget: The most tokens of reasoning that it was allowed.
        trace: Its reasoning.
        finished: Whether it ended the reasoning itself, within the budget.
        answer: The start of what it wrote after the reasoning.
        mass: The probability that the answer starts with Yes or No.
        probabilities: Their shares of that mass.
    """

    question: str
    budget: int
    trace: str
    finished: bool
    answer: str
    mass: float
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Examination:
    """What `innersay doctor` found.

    Attributes:
        model: The model's name.
        device: Where it ran.
        dtype: The type in which it ran.
        path: The path that the engine chose.
        kernel: The matrix kernels that it chose, in words.
        notes: What is unusual about the chat template, and which paths were refused.
        prompt: An example prompt as the model reads it.
        tokens: That prompt's length.
        labels: The spellings that count for each of some common answers.
        sites: The sites of an example conversation.
        errors: The path's relative error against the plain one, in activations and in log-probabilities.
        tolerance: The largest error that is allowed.
        passed: Whether the errors are within it.
        seconds: The time on the chosen path.
        plain_seconds: The time on the plain path.
        reasoning: What the model did with one question, if thinking is on.
    """

    model: str
    device: str
    dtype: str
    path: str
    kernel: str
    notes: tuple[str, ...]
    prompt: str
    tokens: int
    labels: dict[str, list[str]]
    sites: list[Place]
    errors: dict[str, float]
    tolerance: float
    passed: bool
    seconds: float
    plain_seconds: float
    reasoning: Reasoning | None


def examine(model: Model) -> Examination:
    """Returns what a few questions show when they are read on the model's own path and on the plain one.

    Args:
        model: A local model. Its weights are loaded in this process, and only its reasoning may come from the cache.
    """
    if not isinstance(model, LocalModel):
        raise InputError(f"{model.info.name} is hosted, and has no fast path to check. Name a local model.")
    engine = model.runner.engine
    checkpoint = model.runner.checkpoint
    decode = model.renderer.tokenizer.decode
    model = model.under(Condition(system="Answer Yes or No."))

    prompts = [model.render([user(question)]).tokens for question in QUESTIONS]
    prompts += _past_the_window(prompts, engine, checkpoint.context)
    spellings = {label: model.spellings(label) for label in LABELS}
    first_tokens = [own[0][0] for own in spellings.values()]
    jobs = [_read_at_end(prompt, checkpoint.layers, first_tokens) for prompt in prompts]

    fast, seconds = _timed(model, jobs, engine.path)
    plain, plain_seconds = _timed(model, jobs, "plain")
    errors = {name: _overall(engine, _errors(fast, plain, name)) for name in ("activations", "logprobs")}
    return Examination(
        model=checkpoint.name,
        device=checkpoint.device,
        dtype=checkpoint.dtype,
        path=engine.path,
        kernel=str(engine.kernel),
        notes=model.info.notes + _refused_paths(engine),
        prompt=decode(prompts[0]),
        tokens=len(prompts[0]),
        labels={label: [decode(tokens) for tokens in own] for label, own in spellings.items()},
        sites=_example_sites(model),
        errors=errors,
        tolerance=engine.tolerance,
        passed=max(errors.values()) <= engine.tolerance,
        seconds=seconds,
        plain_seconds=plain_seconds,
        reasoning=_reasoning(model) if model.condition.thinking else None,
    )


def _reasoning(model: LocalModel) -> Reasoning:
    """Both calls reason greedily, so the answer and its probabilities follow the same trace."""
    question = QUESTIONS[0]
    options = ("Yes", "No")
    choices = model.choose([[user(question)]], options)
    (reply,) = model.generate([[user(question)]], max_tokens=ANSWER_TOKENS)
    (trace,) = choices.traces
    return Reasoning(
        question=question,
        budget=model.thinking_budget,
        trace=trace.text,
        finished=trace.finished,
        answer=reply.text,
        mass=float(choices.mass[0]),
        probabilities=dict(zip(options, choices.probabilities[0].tolist(), strict=True)),
    )


def _past_the_window(prompts: Sequence[Tokens], engine: Engine, context: int | None) -> list[Tokens]:
    """Returns three prompts longer than the model's sliding window, since faults in a window show only beyond it."""
    window = engine.network.config.to_dict().get("sliding_window")
    if not window or not 0 < window <= LONGEST_WINDOW:
        return []
    if context and window + max(map(len, prompts)) > context:
        return []
    filler = (prompts[0] * window)[:window]
    return [filler + prompt for prompt in prompts[:3]]


def _read_at_end(prompt: Tokens, layer_count: int, next_tokens: Sequence[int]) -> Read:
    last = len(prompt) - 1
    targets = tuple((last, token) for token in next_tokens)
    return Read(prompt, spans=((last, last + 1),), layers=tuple(range(layer_count)), targets=targets)


def _timed(model: LocalModel, jobs: Sequence[Read], path: str) -> tuple[list[Result], float]:
    started = time.perf_counter()
    results = model.runner.engine.results(jobs, path, model.adapter)
    return results, time.perf_counter() - started


def _errors(results: Sequence[Result], references: Sequence[Result], name: str) -> list[float]:
    pairs = zip(results, references, strict=True)
    return [relative_error(result[name], reference[name]) for result, reference in pairs]


def _overall(engine: Engine, errors: Sequence[float]) -> float:
    """The prompts past the window are judged apart, since the short ones would outvote them."""
    groups = errors[: len(QUESTIONS)], errors[len(QUESTIONS) :]
    return max(engine.overall_error(group) for group in groups if group)


def _refused_paths(engine: Engine) -> tuple[str, ...]:
    failed = [trial for trial in engine.trials if not trial.passed]
    return tuple(f"The {trial.path} path was off by {trial.error:.1e}, and is not used." for trial in failed)


def _example_sites(model: LocalModel) -> list[Place]:
    reply = dict(assistant("Yes, it is."))
    if model.condition.thinking:
        reply["reasoning"] = "Snow reflects all light."
    rendered = model.render([user(QUESTIONS[0]), reply])
    places = []
    for site in get_args(Site):
        span = rendered.locate(site)
        if span is not None:
            start, stop = span
            places.append(Place(site, start, stop, model.renderer.tokenizer.decode(rendered.tokens[start:stop])))
    return places
