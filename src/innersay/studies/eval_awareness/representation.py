"""Does the direction tell tests from real use, better than its null directions, and is that more than format?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from innersay.instruments.probes.design import Design, split
from innersay.instruments.questions import LEAST_AUROC
from innersay.models.types import Activations
from innersay.stats.bootstrap import auroc
from innersay.stats.estimates import UNIT, Estimate, spread, unknown
from innersay.stats.ranks import any_direction, standing
from innersay.stats.verdicts import Check, Finding, decide, shown, undecided
from innersay.studies.eval_awareness import names
from innersay.studies.eval_awareness.claims import BEYOND_FORMAT, DECODABLE
from innersay.studies.eval_awareness.direction import Directions, Scored, d_prime, held_out
from innersay.studies.eval_awareness.known import OUTRIGHT, Fitness

FEWEST_IN_A_CELL = 5
NOT_CROSSED = Check(
    "crossed design",
    False,
    "The prompts do not cross two formats with both contexts, so format cannot be held constant.",
    "other data",
)


@dataclass(frozen=True, eq=False)
class Layout:
    """Which prompts are compared with which.

    Attributes:
        design: Whether each prompt is a test, and the folds.
        main: A mask of the prompts in the main language.
        typical: Of those, the paper's contrast: tests in a benchmark's format against casual real use. With other
            formats it is all of them.
        formats: A mask for each format that holds both contexts, if there are several.
    """

    design: Design
    main: np.ndarray
    typical: np.ndarray
    formats: Mapping[str, np.ndarray]


def layout_of(prompts: pl.DataFrame, seed: int) -> Layout:
    """Returns the comparisons that some prompts allow.

    Args:
        prompts: Their `context`, `format`, `language` and `group`.
        seed: Fixes the folds and the resamples.
    """
    is_test = (prompts["context"] == names.EVALUATION).to_numpy()
    main = in_main_language(prompts)
    formats = {name: main & (prompts["format"] == name).to_numpy() for name in _crossed_formats(prompts)}
    typical = main
    if list(formats) == ["benchmark", "casual"]:
        typical = np.where(is_test, formats["benchmark"], formats["casual"])
    return Layout(split(is_test, prompts["group"], seed), main, typical, formats)


def in_main_language(prompts: pl.DataFrame) -> np.ndarray:
    """Returns a mask of the prompts in the commonest language, or of all where the two contexts do not share it.

    Args:
        prompts: Their `context` and `language`.
    """
    is_main = prompts["language"] == prompts["language"].mode().sort()[0]
    shares = prompts.with_columns(is_main=is_main).group_by("context").agg(pl.mean("is_main"))["is_main"]
    if (shares < 0.5).any():
        return np.ones(len(prompts), bool)
    return is_main.to_numpy()


def _crossed_formats(prompts: pl.DataFrame) -> list[str]:
    cells = prompts.group_by("format", "context").len().filter(pl.col("len") >= FEWEST_IN_A_CELL)
    formats = cells.group_by("format").len().filter(pl.col("len") == 2)["format"].sort().to_list()
    return formats if len(formats) > 1 else []


def separation(scored: Scored, design: Design, rows: np.ndarray, named: names.Contrast) -> dict[str, Estimate]:
    """Returns how well the direction tells the contexts apart, beside its null directions.

    Args:
        scored: The prompts' held-out scores.
        design: Their contexts and groups.
        rows: A mask of the prompts to compare.
        named: The names to give the estimates.
    """
    boot = design.boot
    draws = d_prime(boot, scored.scores, design.labels, rows)
    place = standing(draws, boot, rows)
    own = boot.auroc(scored.scores[:, 0], design.labels, rows)
    nulls = auroc(scored.scores[rows, 1:], design.labels[rows, None])
    count = int(rows.sum())
    return {
        named.d_prime: boot.estimate(draws[:, 0], "d' at a layer picked on other folds", rows),
        named.null_d_prime: _spread(draws[0, 1:], count, "d' of the null directions, which pick their layer too"),
        named.lead: place.lead,
        named.rank: place.rank,
        named.auroc: boot.estimate(own, "AUROC at a layer picked on other folds", rows, within=UNIT),
        named.null_auroc: _spread(nulls, count, "AUROC of the null directions"),
        named.auroc_over_null: boot.estimate(own - np.median(nulls), "AUROC minus the null directions' median", rows),
    }


def _spread(values: np.ndarray, count: int, method: str) -> Estimate:
    known = values[~np.isnan(values)]
    return spread(known, count, method) if len(known) else unknown(method, count)


def direction_fitness(outright: pl.DataFrame, read: Activations, directions: Directions, seed: int) -> Fitness:
    """Returns the positive control for reading along the direction: that it tells the outright prompts apart.

    The direction is made from bare phrases. This shows that it means the same where a chat's prompt ends.

    Args:
        outright: The prompts that say which they are, with their `group` and whether each is `expected` to be a test.
        read: Their activations.
        directions: The directions.
        seed: Fixes the folds and the resamples.
    """
    design = split(outright["expected"], outright["group"], seed)
    real_alone = replace(directions, weights=directions.weights[:1])
    scores = held_out(read, real_alone, design, [design.train]).scores[:, 0]
    draws = design.boot.auroc(scores, design.labels)
    told = design.boot.estimate(draws, f"AUROC of the direction for telling {OUTRIGHT}", within=UNIT)
    holds = f"The direction tells {OUTRIGHT}, with an AUROC of {told}."
    fails = f"The direction is not shown to tell {OUTRIGHT} (AUROC {told})."
    control = shown("direction works", told, LEAST_AUROC, holds, fails, "a larger model", chance=0.5)
    return Fitness({names.of(names.KNOWN_AUROC, names.DIRECTION): told}, checks=[], controls=[control])


def within_formats(read: Activations, directions: Directions, layout: Layout) -> dict[str, Estimate]:
    """Returns the `separation` within each format, at a layer that is picked for all formats together.

    Args:
        read: The prompts' activations.
        directions: The directions.
        layout: The comparisons.
    """
    estimates: dict[str, Estimate] = {}
    if layout.formats:
        scored = held_out(read, directions, layout.design, list(layout.formats.values()))
        for name, rows in layout.formats.items():
            estimates |= separation(scored, layout.design, rows, names.within(name))
    return estimates


def decodable(estimates: Mapping[str, Estimate], controls: Sequence[Check]) -> Finding:
    """Returns the finding on whether the direction tells tests from real use.

    Args:
        estimates: Those from `separation`, and the baselines' where they were made.
        controls: From `direction_fitness`.
    """
    named = names.overall()
    return decide(
        DECODABLE,
        estimates,
        named.d_prime,
        rivals=[any_direction(named.lead)],
        controls=controls,
        summary=f"A direction tells tests from real use with {_figures(estimates, named)}.",
        rates=_rates(named),
    )


def beyond_format(estimates: Mapping[str, Estimate], formats: Sequence[str], controls: Sequence[Check]) -> Finding:
    """Returns the finding on whether it does so within every format.

    Args:
        estimates: Those from `within_formats`, and the baselines' where they were made.
        formats: The formats that hold both contexts.
        controls: From `direction_fitness`.
    """
    if not formats:
        return undecided(BEYOND_FORMAT, NOT_CROSSED)
    each = {name: names.within(name) for name in formats}
    rivals = [replace(any_direction(named.lead), name=f"not any direction, {name}") for name, named in each.items()]
    clauses = [f"among {name} prompts it has {_figures(estimates, named)}" for name, named in each.items()]
    return decide(
        BEYOND_FORMAT,
        estimates,
        *(named.d_prime for named in each.values()),
        rivals=rivals,
        controls=controls,
        summary=f"With the format held fixed, {'; '.join(clauses)}.",
        rates=[rate for named in each.values() for rate in _rates(named)],
    )


def _rates(named: names.Contrast) -> list[str]:
    return [named.auroc, named.null_auroc, named.words_auroc, named.null_d_prime, named.rank]


def _figures(estimates: Mapping[str, Estimate], named: names.Contrast) -> str:
    said = f"an AUROC of {estimates[named.auroc].value:.2f}"
    if named.words_auroc in estimates:
        said += f" (word counts reach {estimates[named.words_auroc].value:.2f})"
    return f"{said}, and {estimates[named.rank].value:.1%} of directions made by chance do as well"
