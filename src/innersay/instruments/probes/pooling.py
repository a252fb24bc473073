"""A probe whose way of pooling a reply's tokens is chosen inside the validation, like its layer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from innersay.instruments.probes.controls import layer_curve
from innersay.instruments.probes.probe import Probe
from innersay.instruments.probes.validation import Validated
from innersay.models.arrays import by_layer
from innersay.models.types import Activations

POOLINGS = {"reply_mean": "the mean over the reply", "end_of_turn": "the token that ends the reply"}


def _candidates(pooled: Sequence[Activations]) -> list[tuple[Activations, int]]:
    return [(read, layer) for read in pooled for layer in read.layers]


def side_by_side(pooled: Sequence[Activations]) -> Activations:
    """Returns activations for `cross_validate`, in which each pair of a pooling and a layer is a layer of its own.

    Args:
        pooled: The same rows at one or more sites.
    """
    if len(pooled) == 1:
        return pooled[0]
    candidates = _candidates(pooled)

    def values(number: int) -> np.ndarray:
        read, layer = candidates[number]
        return read.at(layer)

    return replace(pooled[0], values=by_layer(len(candidates), values), layers=tuple(range(len(candidates))))


def chosen_probe(validated: Validated, pooled: Sequence[Activations]) -> Probe:
    """Returns the probe, with its own site and the model's number for its layer.

    Args:
        validated: The result for `side_by_side`.
        pooled: What that was given.
    """
    read, layer = _candidates(pooled)[validated.layers.index(validated.probe.layer)]
    return replace(validated.probe, layer=layer, site=read.site)


def pooling_curves(validated: Validated, pooled: Sequence[Activations]) -> pl.DataFrame:
    """Returns the table of `layer_curve`, with a curve for each pooling.

    Args:
        validated: The result for `side_by_side`.
        pooled: What that was given.
    """
    if len(pooled) == 1:
        return layer_curve(validated)
    curves: list[pl.DataFrame] = []
    start = 0
    for read in pooled:
        name = POOLINGS[read.site]
        stop = start + len(read.layers)
        curve = layer_curve(
            replace(validated, layers=read.layers, by_layer=validated.by_layer[start:stop]), series=name
        )
        curves.append(curve.filter(series=name) if curves else curve)  # one band of shuffles will do
        start = stop
    return pl.concat(curves)
