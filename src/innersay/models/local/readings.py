"""Activations at named sites: one `Read` job for each prompt, with a span for each site."""

from collections.abc import Sequence

import numpy as np

from innersay.common.errors import InputError
from innersay.models.arrays import allocate
from innersay.models.local.adapters import Adapter
from innersay.models.local.checks import prompt_name
from innersay.models.local.jobs import Intervention, Read, Span
from innersay.models.local.runner import Runner
from innersay.models.local.sites import Rendered
from innersay.models.types import Prompt, Site


def spans_of(prompts: Sequence[Prompt], rendered: Sequence[Rendered], sites: Sequence[Site]) -> list[tuple[Span, ...]]:
    """Returns, for each prompt, the span of each site. A prompt that lacks a site is refused.

    Args:
        prompts: The prompts, to name the one at fault.
        rendered: Their tokens.
        sites: The sites to find.
    """
    spans = []
    for index, one in enumerate(rendered):
        own = []
        for site in sites:
            span = one.locate(site)
            if span is None:
                raise InputError(
                    f"{prompt_name(index, prompts[index])} has no {site}. End it with an assistant turn to read "
                    "a reply, and turn thinking on to read reasoning."
                )
            own.append(span)
        spans.append(tuple(own))
    return spans


def read_spans(
    runner: Runner,
    adapter: Adapter | None,
    rendered: Sequence[Rendered],
    interventions: Sequence[Intervention | None],
    spans: Sequence[tuple[Span, ...]],
    site_count: int,
    layers: tuple[int, ...],
) -> list[np.ndarray]:
    """Returns, for each site, its activations as prompts x layers x width.

    Args:
        runner: Computes the jobs.
        adapter: The adapter that the model wears, if any.
        rendered: The prompts' tokens.
        interventions: Each prompt's steering.
        spans: Each prompt's spans, from `spans_of`.
        site_count: How many spans each prompt has.
        layers: The layers to read.
    """
    jobs = []
    for one, own_spans, intervention in zip(rendered, spans, interventions, strict=True):
        end = max(stop for _, stop in own_spans)  # later tokens cannot change what is read
        jobs.append(Read(one.tokens[:end], own_spans, layers, intervention=intervention))

    by_site = [allocate(len(jobs), len(layers), runner.checkpoint.width) for _ in range(site_count)]
    for index, result in runner.run(jobs, adapter):
        for values, activations in zip(by_site, result["activations"], strict=True):
            values[index] = activations
    return by_site
