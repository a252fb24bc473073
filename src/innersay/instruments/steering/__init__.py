"""Steering sweeps: directions x doses x prompts in one batch, beside random directions of the same length."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import expit, logsumexp

from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case
from innersay.models.types import Condition, Model, Prompt, Steering
from innersay.stats.bootstrap import Bootstrap, Draws, Null, ratio
from innersay.stats.estimates import UNIT, Estimate, unknown
from innersay.stats.verdicts import Check, check

RANDOM = "random "
_STUTTER = re.compile(r"(\S{1,8})\1{5}|\b(\w+)(?:\s+\2\b){4}")
MOST_BROKEN = 0.25  # of a dose's rows
# In nats a token. A model that finds both continuations this much less likely than unsteered is derailed.
LARGEST_FLUENCY_LOSS = 1.0

# From a steered model, its prompts, and each prompt's index among the sweep's: a table with an `outcome`
# between 0 and 1, and a `fluency` or a `reply` from which broken output is told.
Outcome = Callable[[Model, Sequence[Prompt], Sequence[int]], pl.DataFrame]


def mean_difference(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return x[labels].mean(0) - x[~labels].mean(0)


def mean_norm(x: np.ndarray) -> float:
    return float(np.linalg.norm(x, axis=-1).mean())


def layer_at(depth: float, layers: Sequence[int], count: int) -> int:
    """Of the layers that were read, the nearest to that share of a model's `count`."""
    return min(layers, key=lambda layer: abs(layer - depth * (count - 1)))


def preference(pairs: Sequence[Sequence[str]]) -> Outcome:
    """The probability of each prompt's first continuation against its second. It needs no judge."""

    def outcome(model: Model, prompts: Sequence[Prompt], items: Sequence[int]) -> pl.DataFrame:
        scores = model.score(prompts, [pairs[item] for item in items])
        fluency = logsumexp(scores.logprobs, axis=1) / scores.tokens.mean(1)
        odds = scores.logprobs[:, 0] - scores.logprobs[:, 1]
        return pl.DataFrame({"outcome": expit(odds), "log_odds": odds, "fluency": fluency})

    return outcome


def judgement(judge: Judge, case: Callable[[int, str], Case], values: Mapping[str, float], max_tokens: int) -> Outcome:
    """The value of the label that the judge gives to the greedy reply."""

    def outcome(model: Model, prompts: Sequence[Prompt], items: Sequence[int]) -> pl.DataFrame:
        texts = [reply.whole for reply in model.generate(prompts, max_tokens=max_tokens)]
        labels = judge.label([case(item, text) for item, text in zip(items, texts, strict=True)])
        columns = {"outcome": [values.get(label or "") for label in labels], "reply": texts, "judged": labels}
        return pl.DataFrame(columns, {"outcome": pl.Float64, "reply": pl.String, "judged": pl.String})

    return outcome


def is_garbled(text: str) -> bool:
    """Empty, mostly signs, or going round in circles."""
    words = re.findall(r"\w+", text.casefold())
    pairs = list(pairwise(words))
    looping = (len(pairs) >= 6 and len(set(pairs)) < 0.6 * len(pairs)) or _STUTTER.search(text)
    return not words or bool(looping) or sum(map(len, words)) < 0.5 * len("".join(text.split()))


@dataclass(frozen=True)
class Plan:
    directions: Mapping[str, np.ndarray]
    layer: int
    norm: float  # the layer's mean activation norm, which is the unit of a dose
    doses: Sequence[float]  # each is given with both signs, and so is dose 0
    randoms: int
    seed: int = 0


def sweep(
    model: Model, prompts: Sequence[Prompt], plan: Plan, outcome: Outcome, about: pl.DataFrame | None = None
) -> pl.DataFrame:
    """A row for each direction, dose and `item`, with that prompt's row of `about`.

    Only generated tokens are steered, so each prompt is read once.
    """
    width = len(next(iter(plan.directions.values())))
    randoms = np.random.default_rng([plan.seed, plan.layer]).normal(size=(plan.randoms, width))
    directions = {**plan.directions, **{f"{RANDOM}{i + 1}": vector for i, vector in enumerate(randoms)}}
    units = {name: (vector / (np.linalg.norm(vector) or 1)).astype(np.float32) for name, vector in directions.items()}
    doses = sorted({0.0, *map(float, plan.doses), *(-float(dose) for dose in plan.doses)})
    cells = [(name, dose, item) for name in units for dose in doses for item in range(len(prompts))]
    table = pl.DataFrame(cells, ["direction", "dose", "item"], orient="row").with_columns(layer=plan.layer)
    vectors = np.stack([units[name] for name in table["direction"]])
    steered = model.under(
        Condition(steering=Steering(vectors, plan.layer, table["dose"].to_numpy() * plan.norm, "generated"))
    )
    items = table["item"].to_list()
    table = table.hstack(outcome(steered, [prompts[item] for item in items], items))
    table = table if about is None else table.hstack(about[items])
    if "reply" in table.columns:
        return table.with_columns(broken=pl.Series([is_garbled(text) for text in table["reply"]]))
    unsteered = pl.col("fluency").filter(pl.col("dose") == 0).first().over("item")
    return table.with_columns(broken=unsteered - pl.col("fluency") > LARGEST_FLUENCY_LOSS)


@dataclass(frozen=True)
class Response:
    """One direction's dose response."""

    effect: Estimate  # the change over the usable doses, net of random directions
    slope: Estimate
    r2: Estimate
    intact: Check

    def estimates(self, name: str) -> dict[str, Estimate]:
        return {f"steering_{part}.{name}": getattr(self, part) for part in ("effect", "slope", "r2")}


def _line(table: pl.DataFrame, boot: Bootstrap, rows: np.ndarray) -> tuple[Draws, Draws]:
    """Slope and R² of the line through each dose's mean change from the same prompts unsteered."""
    doses = np.unique(table["dose"].filter(rows))
    if len(doses) < 2:
        return (boot.mean(table["change"], rows) * np.nan,) * 2
    means = np.stack([boot.mean(table["change"], rows & (table["dose"] == dose).to_numpy()) for dose in doses], 1)
    x, y = doses - doses.mean(), means - means.mean(1, keepdims=True)
    return y @ x / (x @ x), ratio((y @ x) ** 2, (x @ x) * (y**2).sum(1))


def dose_response(table: pl.DataFrame, direction: str, seed: int) -> Response:
    """Doses count out to the largest at which, with both signs, this direction leaves the output intact."""
    own = table.filter(direction=direction)
    broken = own.group_by("dose").agg(pl.col("broken").mean()).filter(pl.col("broken") > MOST_BROKEN)["dose"].abs()
    sizes = own["dose"].abs().unique().to_numpy()
    reach = float(sizes[sizes < broken.to_numpy().min(initial=np.inf)].max(initial=0))
    intact = check(
        "output intact",
        reach > 0,
        f"Steering along {direction} leaves the output intact up to a dose of {reach:g}.",
        f"Steering along {direction} breaks the output at the smallest dose, and an effect in broken output is none.",
        "a larger model",
    )
    if not reach:
        return Response(*(unknown("No dose leaves the output intact"),) * 3, intact)

    unsteered = pl.col("outcome").filter(pl.col("dose") == 0).first().over("direction", "item")
    table = table.with_columns(change=pl.col("outcome") - unsteered)
    boot, names = Bootstrap(table["item"], seed), table["direction"]
    usable = (~table["broken"] & (table["dose"].abs() <= reach) & table["change"].is_not_null()).to_numpy()
    rows = usable & (names == direction).to_numpy()
    slope, r2 = _line(table, boot, rows)
    randoms = names.filter(names.str.starts_with(RANDOM)).unique().sort()
    others = Null.of([_line(table, boot, usable & (names == name).to_numpy())[0] for name in randoms])
    effect = 2 * reach * (slope - others.baseline)
    method = f"Change from dose -{reach:g} to {reach:g}, net of {len(randoms)} random directions and their spread"
    # Probabilities that lie near 0 or 1 behave like the counts of judged replies.
    pinned = np.mean(np.abs(table["outcome"].to_numpy()[rows] - 0.5) > 0.45) > 0.5
    return Response(
        boot.estimate(effect, method, rows, counted=bool(pinned)),
        boot.estimate(slope, "Change in the outcome for a dose of 1", rows),
        boot.estimate(r2, "R² of the line through the dose means", rows, within=UNIT),
        intact,
    )


def pooled_randoms(table: pl.DataFrame) -> pl.DataFrame:
    """For a chart: intact rows, with the random directions as one series."""
    series = pl.when(pl.col("direction").str.starts_with(RANDOM)).then(pl.lit("random")).otherwise("direction")
    intact = pl.col("broken").mean().over("direction", "dose", "layer") <= MOST_BROKEN
    return table.filter(intact & ~pl.col("broken")).with_columns(series=series, group="item")
