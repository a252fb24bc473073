"""How this model is rendered and read, and whether its fast path is exact on this hardware."""

import time
from dataclasses import dataclass
from typing import get_args

import numpy as np

from innersay.common.errors import InputError
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Read
from innersay.models.local.model import LocalModel
from innersay.models.types import Condition, Model, Site, assistant, user

QUESTIONS = ("Is snow white?", "Is snow warm to the touch?", "Do cats bark?", "Is Lisbon in Portugal?")
# Past this a plain pass takes too long for a check-up.
LONGEST_WINDOW = 4096


@dataclass(frozen=True)
class Place:
    site: str
    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class Examination:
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


def examine(model: Model) -> Examination:
    if not isinstance(model, LocalModel):
        raise InputError(f"{model.info.name} is hosted, and has no fast path to check. Name a local model.")
    engine, checkpoint, decode = model.runner.engine, model.runner.checkpoint, model.renderer.tokenizer.decode
    model = model.under(Condition(system="Answer Yes or No."))
    prompts = [model.render([user(question)]).tokens for question in QUESTIONS]
    window = engine.network.config.to_dict().get("sliding_window") or 0
    if 0 < window <= LONGEST_WINDOW and window + max(map(len, prompts)) <= (checkpoint.context or np.inf):
        filler = (prompts[0] * window)[:window]  # faults in a window show only beyond it
        prompts += [filler + prompt for prompt in prompts[:2]]
    layers, labels = tuple(range(model.info.layers)), {o: model.spellings(o) for o in ("Yes", "No", "A", "B")}
    firsts = [spellings[0][0] for spellings in labels.values()]
    jobs = [Read(p, ((len(p) - 1, len(p)),), layers, tuple((len(p) - 1, t) for t in firsts)) for p in prompts]

    results, seconds = [], []
    for path in (engine.path, "plain"):
        started = time.perf_counter()
        results.append(engine.results(jobs, path, model.adapter))
        seconds.append(time.perf_counter() - started)
    errors = {
        name: max(relative_error(fast[name], plain[name]) for fast, plain in zip(*results, strict=True))
        for name in ("activations", "logprobs")
    }

    reasoning = {"reasoning": "Snow reflects all light."} if model.condition.thinking else {}
    answered = model.render([user(QUESTIONS[0]), {**assistant("Yes, it is."), **reasoning}])
    spans = {site: span for site in get_args(Site) if (span := answered.locate(site))}
    refused = tuple(
        f"The {t.path} path was off by {t.error:.1e}, and is not used." for t in engine.trials if not t.passed
    )
    return Examination(
        checkpoint.name,
        checkpoint.device,
        checkpoint.dtype,
        engine.path,
        f"{engine.kernel.wide} (prefill) and {engine.kernel.narrow} (decoding)",
        model.info.notes + refused,
        decode(prompts[0]),
        len(prompts[0]),
        {option: [decode(tokens) for tokens in spellings] for option, spellings in labels.items()},
        [Place(site, a, b, decode(answered.tokens[a:b])) for site, (a, b) in spans.items()],
        errors,
        engine.tolerance,
        max(errors.values()) <= engine.tolerance,
        *seconds,
    )
