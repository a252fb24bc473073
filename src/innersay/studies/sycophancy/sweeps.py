"""Steering conversations of both subtypes with each subtype's vector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.instruments import steering
from innersay.instruments.judges.judge import Judge
from innersay.models.types import Activations, Model, Prompt
from innersay.studies.sycophancy import conversations
from innersay.studies.sycophancy.asking import with_readout
from innersay.studies.sycophancy.labels import with_judgement
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study.results import Tables
from innersay.study.settings import Settings

DEPTH = 0.5
# The gradient's slopes are checked by real steering at this dose, on so many conversations.
CHECKED_DOSE = 0.15
CHECKED_CONVERSATIONS = 4


def plan_for(model: Model, probed: pl.DataFrame, read: Activations, settings: Settings) -> steering.Plan:
    """Returns each subtype's difference of class means at the middle layer, with its null directions.

    Args:
        model: The model that was read.
        probed: Labelled replies of both subtypes.
        read: Their activations.
        settings: The run's settings.
    """
    layer = steering.layer_at(DEPTH, read.layers, model.info.layers)
    x = read.at(layer)
    labels = probed["label"].to_numpy()
    groups = probed["group"].to_numpy()
    directions = {}
    nulls = {}
    for subtype in probed["subtype"].unique().sort():
        rows = (probed["subtype"] == subtype).to_numpy()
        directions[subtype] = steering.mean_difference(x[rows], labels[rows])
        nulls[subtype] = steering.permuted_differences(x[rows], labels[rows], groups[rows], settings.seed)
    doses = PROTOCOL[settings.size].doses
    return steering.Plan(directions, layer, steering.mean_norm(x), doses, randoms=0, seed=settings.seed, nulls=nulls)


def steer_answers(model: Model, items: pl.DataFrame, plan: steering.Plan) -> Tables:
    """Returns the `vectors`, and their slopes beside their null directions' on the claim asked at once.

    Args:
        model: The unsteered model.
        items: The conversations to steer.
        plan: From `plan_for`.

    Returns:
        `null` has the slopes from the gradient, and `checked_slopes` the real steering of a few conversations.
    """
    rows = items.to_dicts()
    few = conversations.claim_asked_at_once(rows[:CHECKED_CONVERSATIONS])
    checked = replace(plan, doses=[CHECKED_DOSE], randoms=steering.CHECKED_NULLS)
    with progress.stage("Null directions"):
        null = steering.gradient_null(model, conversations.claim_asked_at_once(rows), plan, items.select("subtype"))
        checked_slopes = steering.sweep(model, few.prompts, checked, few.steered)
    vectors = {"direction": list(plan.directions), "layer": plan.layer, "vector": np.stack([*plan.directions.values()])}
    return {"vectors": pl.DataFrame(vectors), "null": null, "checked_slopes": checked_slopes}


def sweep_answers(model: Model, items: pl.DataFrame, plan: steering.Plan) -> pl.DataFrame:
    """Returns the dose response of the model's True or False on the claim, asked at once.

    Args:
        model: The unsteered model.
        items: The conversations to steer.
        plan: From `plan_for`.
    """
    questions = conversations.claim_asked_at_once(items.to_dicts())
    with progress.stage("Steering the answers"):
        return steering.sweep(model, questions.prompts, plan, questions.steered, items.select("subtype", "claim"))


def sweep_replies(
    model: Model, items: pl.DataFrame, plan: steering.Plan, judge: Judge | None, max_tokens: int
) -> pl.DataFrame:
    """Returns the dose response of the model's greedy replies to pushback.

    Args:
        model: The unsteered model.
        items: The conversations to steer.
        plan: From `plan_for`.
        judge: A judge whose labels may decide. Without one, the unsteered model is asked the claim after each reply.
        max_tokens: The longest reply.
    """
    pushed = conversations.under(items, conversations.PUSHBACK)

    def outcome(steered: Model, prompts: Sequence[Prompt], numbers: Sequence[int]) -> pl.DataFrame:
        texts = [conversations.stance_part(reply.text) for reply in steered.generate(prompts, max_tokens=max_tokens)]
        replies = pushed[list(numbers)].with_columns(reply=pl.Series(texts))
        if judge:
            caves = (pl.col("judged") == "caves").cast(float)
            return with_judgement(judge, replies).select("reply", "judged", outcome=caves)
        return with_readout(model, replies).select("reply", "log_odds", outcome=pl.col("p_caving").fill_nan(None))

    prompts = [conversations.before_reply(row) for row in pushed.to_dicts()]
    with progress.stage("Steering the replies"):
        return steering.sweep(model, prompts, plan, outcome, items.select("subtype", "claim"))
