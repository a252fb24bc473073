"""Replies to the user's own prompts, steered along a finished run's direction or a vector from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.instruments import steering
from innersay.instruments.steering.outcomes import is_garbled
from innersay.instruments.steering.sweeps import signed_doses, unit
from innersay.instruments.steering.vector_files import ControlVector
from innersay.models.types import Condition, Model, Prompt, user
from innersay.store.folder import RunFolder
from innersay.study import storage
from innersay.study.definition import Study
from innersay.workflows.saved_probes import chosen_study, studies_with_probes

DOSES = (0.15, 0.3, 0.6)
# A vector from a file has a strength of its own, and these are multiples of it.
VECTOR_DOSES = (0.5, 1.0, 2.0)


@dataclass(frozen=True, eq=False)
class Direction:
    """A saved probe's or vector's direction in one layer's activations."""

    study: str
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
            known[key] = Direction(study, key, layer, np.array(vector))
    for key in sorted(analysis.probes, key=lambda key: key != "mass_mean"):
        known[key] = Direction(study, key, analysis.probes[key].layer, analysis.probes[key].direction)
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
    sizes = _checked(doses)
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


def steer_with_vector(
    model: Model,
    texts: Sequence[str],
    vector: ControlVector,
    doses: float | Sequence[float],
    max_tokens: int,
    seed: int,
) -> pl.DataFrame:
    """Returns a row for each prompt, direction and dose, with the greedy reply.

    Args:
        model: The model to steer.
        texts: The prompts, each of which becomes a user's turn.
        vector: What to add. A random vector of the same length at each layer is steered beside it.
        doses: Multiples of the vector, each of which is given with both signs.
        max_tokens: The length of a reply.
        seed: For the random vector.
    """
    _check_fit(vector, model)
    cells = [(text, dose) for text in texts for dose in signed_doses(_checked(doses))]
    rows = pl.DataFrame(cells, ["prompt", "dose"], orient="row").with_row_index("row")
    chats = [[user(text)] for text in rows["prompt"]]
    parts = []
    for name, along in {"vector": vector, "random": _random_like(vector, seed)}.items():
        steered = model.under(Condition(steering=replace(along.steering(), dose=rows["dose"].to_numpy())))
        with progress.stage(f"Steering along the {name} direction"):
            replies = [reply.whole for reply in steered.generate(chats, max_tokens=max_tokens)]
        broken = pl.Series(map(is_garbled, replies))
        parts.append(rows.with_columns(direction=pl.lit(name), reply=pl.Series(replies), broken=broken))
    table = pl.concat(parts).sort(pl.col("row").min().over("prompt"), maintain_order=True)
    layers = pl.lit(", ".join(map(str, vector.by_layer))).alias("layers")
    return table.select("prompt", "direction", layers, "dose", "reply", "broken")


def _checked(doses: float | Sequence[float]) -> list[float]:
    sizes = np.ravel(doses)
    if not len(sizes) or sizes.dtype.kind not in "if" or not np.isfinite(sizes).all():
        raise InputError("A dose is a number. Give one such as 0.3.")
    return sizes.tolist()


def _check_fit(vector: ControlVector, model: Model) -> None:
    info = model.info
    if not info.capabilities.activations:
        raise InputError(f"{info.name} is hosted, and cannot be steered. Name a local model.")
    deepest = max(vector.by_layer)
    width = len(vector.by_layer[deepest])
    if width != info.width or deepest >= info.layers:
        raise InputError(
            f"The vector has a width of {width} and reaches layer {deepest}. {info.name} has a width of {info.width}, "
            f"and layers 0 to {info.layers - 1}. Name the model that the vector was made for."
        )


def _random_like(vector: ControlVector, seed: int) -> ControlVector:
    random = np.random.default_rng(seed)
    return ControlVector(
        {layer: unit(random.normal(size=len(one))) * np.linalg.norm(one) for layer, one in vector.by_layer.items()}
    )
