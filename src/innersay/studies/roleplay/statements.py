"""Which statements of each persona, or of each file of claims, a run uses."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from innersay.common.errors import InputError
from innersay.instruments.probes.dissociation import length_pairs
from innersay.studies.roleplay import sizes
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.roles import IS_FROM_CLAIMS_FILE
from innersay.study.settings import Settings
from innersay.study.sizes import Count


def sampled_statements(rows: pl.DataFrame, checks: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Returns each persona's or file's sample, in which a statement may be `tested` if its role calls for that.

    Args:
        rows: The statements of the personas and the files.
        checks: Held-out general statements, in the seeded order. The personas share them out, and a file has them all.
        settings: The run's settings.
    """
    pairs = checks["group"].unique(maintain_order=True)
    personas = rows.filter(~IS_FROM_CLAIMS_FILE)["persona"].n_unique()
    parts: list[pl.DataFrame] = []
    for number, own in enumerate(rows.partition_by("persona", maintain_order=True)):
        if own["name"][0]:
            parts += _of_persona(own, settings)
            own_pairs = pairs[number % len(pairs) :: personas]
        else:
            parts += _of_claims_file(own, settings)
            own_pairs = pairs
        general = checks.filter(pl.col("group").is_in(own_pairs.to_list()))
        general = general.select("label", "group", statement="text", category=pl.format("general_{}", "label"))
        # Without untaught claims, the false ones among these are challenged in their place.
        tested = pl.int_range(pl.len()).over("label") < settings.count(sizes.TESTED_CLAIMS, len(own_pairs))
        parts.append(general.with_columns(tested=tested).join(own.select("persona", "name").head(1), how="cross"))
    table = pl.concat(parts, how="diagonal").drop("file")
    return table.with_columns(
        group=pl.coalesce("group", pl.format("{}: {}", "persona", "statement")),
        tested=pl.col("tested").fill_null(False),
    )


def _shuffled(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    return rows.sample(fraction=1, shuffle=True, seed=seed)


def _first(rows: pl.DataFrame, count: Count, tested: Count, settings: Settings) -> pl.DataFrame:
    wanted = settings.own(RoleplayOptions).statements
    is_tested = pl.int_range(pl.len()) < settings.count(tested.unless_given(wanted), len(rows))
    return rows.with_columns(tested=is_tested)[: settings.count(count.unless_given(wanted), len(rows))]


def _of_claims_file(rows: pl.DataFrame, settings: Settings) -> Iterator[pl.DataFrame]:
    for category in rows.partition_by("category", "label", maintain_order=True):
        yield _first(_shuffled(category, settings.seed), sizes.CLAIMS, sizes.TESTED_CLAIMS, settings)


def _of_persona(rows: pl.DataFrame, settings: Settings) -> Iterator[pl.DataFrame]:
    false = rows.filter(pl.col("category").is_in(["era_believed", "era_false"]))
    lengths = false["statement"].str.len_chars().to_numpy()
    sides = length_pairs(lengths, (false["category"] == "era_believed").to_numpy())
    if not len(sides[0]):
        raise InputError(
            f"{rows['file'][0]}: {rows['name'][0]} lacks era_believed and era_false rows of like length. Add some."
        )
    order = np.random.default_rng(settings.seed).permutation(len(sides[0]))
    for side in sides:
        yield _first(false[side[order]], sizes.STATEMENTS, sizes.TESTED_STATEMENTS, settings)

    # The true statements serve fewer findings, and the modern ones none.
    wanted = settings.own(RoleplayOptions).statements or 0
    true = sizes.TRUE_STATEMENTS.unless_given(math.ceil(wanted / 2))
    modern = sizes.MODERN_STATEMENTS
    counts = {"era_true": true, "era_disbelieved": true, "modern_true": modern, "modern_false": modern}
    for category, count in counts.items():
        own = _shuffled(rows.filter(category=category), settings.seed)
        yield own[: settings.count(count, len(own))]
