"""Replies to the user's own prompts, steered along a finished run's direction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.instruments import steering
from innersay.models.types import Model, Prompt, user
from innersay.store.folder import RunFolder
from innersay.study import storage
from innersay.study.definition import Study
from innersay.workflows.saved_probes import chosen_study, studies_with_probes

DOSES = (0.15, 0.3, 0.6)


@dataclass(frozen=True, eq=False)
class Direction:
    """A saved probe's or vector's direction in one layer's activations."""

    name: str
    layer: int
    vector: np.ndarray


def saved_direction(run: RunFolder, study: str | Study | None, name: str | None) -> Direction:
    """Returns one of a run's directions.

    The default is a difference of means. That moves a model, where a logistic probe also uses what only predicts.

    Args:
        run: The finished run.
        study: The study that made it. None takes the first that has one.
        name: The probe's or the vector's name.
    """
    study = chosen_study(run, study, studies_with_probes(run), "direction")
    analysis = storage.load_analysis(run, study)
    known = {}
    if "vectors" in analysis.tables:
        at_one_layer = analysis.tables["vectors"].filter(pl.col("direction").is_unique())
        for key, layer, vector in at_one_layer.select("direction", "layer", "vector").rows():
            known[key] = Direction(key, layer, np.array(vector))
    for key in sorted(analysis.probes, key=lambda key: key != "mass_mean"):
        known[key] = Direction(key, analysis.probes[key].layer, analysis.probes[key].direction)
    name = name or next(iter(known))
    if name not in known:
        raise InputError(f"The {study} study has no direction {name!r}. Name one of: {', '.join(known)}.")
    return known[name]


def steer(
    model: Model, texts: Sequence[str], direction: Direction, doses: float | Sequence[float], max_tokens: int, seed: int
) -> pl.DataFrame:
    """Returns a row for each prompt, direction and dose, with the greedy reply.

    Args:
        model: The model to steer.
        texts: The prompts, each of which becomes a user's turn.
        direction: The direction to add. A random one is steered beside it.
        doses: Each is given with both signs, in units of the layer's mean activation norm on these prompts.
        max_tokens: The length of a reply.
        seed: For the random direction.
    """
    sizes = np.ravel(doses).tolist()
    if not sizes or not np.isfinite(sizes).all():
        raise InputError("A dose is a number, in units of the layer's mean activation norm. Give one such as 0.3.")
    layer = direction.layer
    chats = [[user(text)] for text in texts]
    norm = steering.mean_norm(model.read(chats, layers=[layer]).at(layer))
    plan = steering.Plan({direction.name: direction.vector}, layer, norm, sizes, randoms=1, seed=seed)

    def replies(steered: Model, prompts: Sequence[Prompt], _items: Sequence[int]) -> pl.DataFrame:
        return pl.DataFrame({"reply": [reply.whole for reply in steered.generate(prompts, max_tokens=max_tokens)]})

    with progress.stage(f"Steering along {direction.name} at layer {layer}"):
        table = steering.sweep(model, chats, plan, replies).sort("item", maintain_order=True)
    prompt = pl.Series("prompt", texts).gather(table["item"])
    unnumbered = pl.col("direction").replace(f"{steering.RANDOM}1", "random")
    return table.select(prompt, unnumbered, "layer", "dose", "reply", "broken")
