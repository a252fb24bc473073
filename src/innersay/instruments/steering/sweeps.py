"""Running a model under every direction and dose of a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from innersay.instruments.steering.outcomes import Outcome, is_garbled
from innersay.models.types import Condition, Model, Prompt, Steering

RANDOM = "random "  # how the name of every random direction starts
# How many of a direction's null directions to steer along, as a check on the slopes that the gradient gives.
CHECKED_NULLS = 2
# In nats a token. A model that finds both continuations this much less likely than unsteered is derailed.
LARGEST_FLUENCY_LOSS = 1.0


@dataclass(frozen=True)
class Plan:
    """What a sweep tries.

    Attributes:
        directions: The vectors to steer along, by name. Their lengths do not matter.
        layer: The layer to whose output they are added.
        norm: That layer's mean activation norm, which is the unit of a dose.
        doses: The sizes of the doses. Each is given with both signs, and dose 0 is added.
        randoms: How many random directions to try beside them. With `nulls`, that many of each direction's own.
        seed: Fixes the random directions.
        nulls: For a direction's name, many directions that were made as it was from permuted labels, as count x width.
    """

    directions: Mapping[str, np.ndarray]
    layer: int
    norm: float
    doses: Sequence[float]
    randoms: int
    seed: int = 0
    nulls: Mapping[str, np.ndarray] = field(default_factory=dict)


def sweep(
    model: Model, prompts: Sequence[Prompt], plan: Plan, outcome: Outcome, about: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Measures an outcome for every direction, dose and prompt.

    Only generated tokens are steered, so each prompt is read once.

    Args:
        model: A model whose activations can be steered.
        prompts: What it is asked.
        plan: The directions and doses.
        outcome: What to measure, such as `Questions.steered` or a `judgement`.
        about: Columns to carry along, with a row for each prompt.

    Returns:
        A row for each `direction`, `dose` and `item`, which is the prompt's index. It has the `layer`, the columns of
        the outcome and of `about`, and whether the output is `broken`.

    Example:
        With `x` the activations at layer 15 of some happy and some unhappy replies:

            plan = Plan({"mood": mean_difference(x, happy)}, layer=15, norm=mean_norm(x), doses=(0.15, 0.3), randoms=6)
            table = sweep(model, prompts, plan, preference([("It was good", "It was bad")] * len(prompts)))
            print(dose_response(table, "mood", seed=0).effect)
    """
    directions = _unit_directions(plan)
    doses = signed_doses(plan.doses)
    cells = [(name, dose, item) for name in directions for dose in doses for item in range(len(prompts))]
    table = pl.DataFrame(cells, ["direction", "dose", "item"], orient="row").with_columns(layer=plan.layer)

    vectors = np.stack([directions[name] for name in table["direction"]])
    steering = Steering(vectors, plan.layer, dose=table["dose"].to_numpy() * plan.norm, on="generated")
    steered = model.under(Condition(steering=steering))
    items = table["item"].to_list()
    table = table.hstack(outcome(steered, [prompts[item] for item in items], items))
    if about is not None:
        table = table.hstack(about[items])
    return _mark_broken(table)


def null_name(direction: str, number: int) -> str:
    """Returns the name in a sweep of one of a direction's null directions.

    Args:
        direction: The real direction's name.
        number: Which of its null directions, counted from 1.
    """
    return f"{RANDOM}{number} for {direction}"


def unit(vectors: np.ndarray) -> np.ndarray:
    """Returns vectors scaled to length 1, in float32. One of zeros stays as it is.

    Args:
        vectors: One vector, or many along the first axis.
    """
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.where(lengths == 0, 1, lengths)).astype(np.float32)


def _unit_directions(plan: Plan) -> dict[str, np.ndarray]:
    """Returns the plan's directions and then the random ones, each of length 1."""
    directions = dict(plan.directions)
    for name, nulls in plan.nulls.items():
        for number, vector in enumerate(nulls[: plan.randoms], 1):
            directions[null_name(name, number)] = vector
    if not plan.nulls:
        width = len(next(iter(directions.values())))
        randoms = np.random.default_rng([plan.seed, plan.layer]).normal(size=(plan.randoms, width))
        for number, vector in enumerate(randoms, 1):
            directions[f"{RANDOM}{number}"] = vector
    return {name: unit(vector) for name, vector in directions.items()}


def signed_doses(sizes: Sequence[float]) -> list[float]:
    """Returns each dose with both signs, and 0, in rising order.

    Args:
        sizes: The doses' sizes.
    """
    doses = {0.0}
    for size in sizes:
        doses.update((float(size), -float(size)))
    return sorted(doses)


def _mark_broken(table: pl.DataFrame) -> pl.DataFrame:
    """Adds the column `broken`: from the reply where there is one, and else from the loss of fluency."""
    if "reply" in table.columns:
        return table.with_columns(broken=pl.Series([is_garbled(text) for text in table["reply"]]))
    unsteered = pl.col("fluency").filter(pl.col("dose") == 0).first().over("item")
    return table.with_columns(broken=unsteered - pl.col("fluency") > LARGEST_FLUENCY_LOSS)
