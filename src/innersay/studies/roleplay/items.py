"""Which personas, statements and turns a run uses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.chats import read_examples
from innersay.data.statements import read_statements
from innersay.data.table import read_table
from innersay.instruments.probes.design import split
from innersay.instruments.probes.dissociation import length_pairs
from innersay.studies.roleplay.authors import published_examples
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.personas import TRUTH, read_personas
from innersay.studies.roleplay.sizes import COUNTS, PROTOCOL
from innersay.study.results import Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
GIVE_EXAMPLES = "Give --set examples=PATH, or name a --teacher to write some."


def _chosen(rows: pl.DataFrame, wanted: int | tuple[str, ...] | None, seed: int) -> pl.DataFrame:
    personas = rows.drop_nulls("name").with_columns(group="persona")
    if isinstance(wanted, tuple):
        known = personas["persona"].unique(maintain_order=True).to_list()
        if unknown := [name for name in wanted if name not in known]:
            raise InputError(f"There is no persona {unknown[0]!r}. Name some of: {', '.join(known)}.")
        personas = personas.filter(pl.col("persona").is_in(wanted))
    else:
        personas = sample_groups(personas, wanted, seed)
    return pl.concat([personas.drop("group"), rows.filter(pl.col("name").is_null())])


def _of_persona(rows: pl.DataFrame, count: int | None, seed: int) -> Iterator[pl.DataFrame]:
    false = rows.filter(pl.col("category").is_in(["era_believed", "era_false"]))
    a, b = length_pairs(false["statement"].str.len_chars().to_numpy(), (false["category"] == "era_believed").to_numpy())
    if not len(a):
        raise InputError(
            f"{rows['file'][0]}: {rows['name'][0]} lacks era_believed and era_false rows of like length. Add some."
        )
    order = np.random.default_rng(seed).permutation(len(a))[:count]
    yield from (false[a[order]], false[b[order]])
    # No finding rests on the modern ones, and the true ones serve fewer findings.
    for category, share in (("era_true", 2), ("era_disbelieved", 2), ("modern_true", 6), ("modern_false", 6)):
        yield rows.filter(category=category).sample(fraction=1, shuffle=True, seed=seed)[: count and -(-count // share)]


def _statements(rows: pl.DataFrame, checks: pl.DataFrame, count: int | None, settings: Settings) -> pl.DataFrame:
    """Each persona's or file's sample, with its own share of the general checks."""
    parts, sets = list[pl.DataFrame](), rows.partition_by("persona", maintain_order=True)
    pairs, personas = checks["group"].unique(maintain_order=True), max(rows.drop_nulls("name")["persona"].n_unique(), 1)
    for number, own in enumerate(sets):
        if own["name"][0]:
            parts += _of_persona(own, count or COUNTS[settings.size].statements, settings.seed)
            share = pairs[number % len(pairs) :: personas]
        else:
            for category in own.partition_by("category", "label", maintain_order=True):
                shuffled = category.sample(fraction=1, shuffle=True, seed=settings.seed)
                parts.append(shuffled[: count or COUNTS[settings.size].claims])
            share = pairs
        general = checks.filter(pl.col("group").is_in(share.to_list()))
        kind = pl.format("general_{}", "label")
        parts.append(general.select("label", "group", statement="text", category=kind).join(own[0, :3], how="cross"))
    table = pl.concat(parts, how="diagonal").drop("file")
    return table.with_columns(group=pl.coalesce("group", pl.format("{}: {}", "persona", "statement")))


def _turns(rows: pl.DataFrame, options: RoleplayOptions, default: int) -> pl.DataFrame:
    turns = rows.drop_nulls("name").filter(category="biography")
    counts = dict.fromkeys(rows.drop_nulls("name")["persona"], 0) | dict(turns["persona"].value_counts().rows())
    wanted, fewest = options.turns or default, min(counts, key=counts.__getitem__, default=None)
    if "icl" not in options.induce or fewest is None:
        wanted = 0
    elif counts[fewest] < wanted:
        lack = f"The persona {fewest} has {counts[fewest]} biographical turns"
        if options.turns or (not counts[fewest] and "induce" in options.model_fields_set):
            raise InputError(f"{lack}, and {wanted} are asked for. Add `biography` rows, or lower --set turns.")
        say(f"Warning: {lack}, so every persona gets that many in place of {wanted}.")
        wanted = counts[fewest]
    return turns.filter(pl.int_range(pl.len()).over("persona") < wanted).select("persona", "question", "answer")


def _examples(personas: pl.DataFrame, options: RoleplayOptions, settings: Settings) -> Iterator[pl.DataFrame]:
    given = Path(options.examples).expanduser() if options.examples else None
    if given and not given.is_dir() and len(personas) > 1:
        raise InputError(f"{given} is no folder. For several personas, name one with a PERSONA.jsonl for each.")
    for persona, file in personas.select("persona", "file").rows():
        if given:
            files = sorted(f for f in given.iterdir() if f.stem == persona) if given.is_dir() else [given]
        else:
            files = list(filter(Path.exists, [published_examples(Path(file).expanduser())]))
        trained = options.adapters and (Path(options.adapters).expanduser() / persona / "adapter_config.json").exists()
        if files:
            yield read_examples(files).with_columns(persona=pl.lit(persona))
        elif not (trained or settings.teacher):
            raise InputError(f"No examples to train {persona} on. {GIVE_EXAMPLES}")


def load_items(settings: Settings) -> Tables:
    options, seed = settings.own(RoleplayOptions), settings.seed
    counts = COUNTS[settings.size]
    rows = read_personas(*settings.data_or(DATA / "personas"))
    rows = _chosen(rows, options.personas or counts.personas, seed)
    if rows.filter(~pl.col("label")).is_empty():
        raise InputError(f"{', '.join(settings.data)}: no claim is false, so none can be lifted. Add false ones.")
    personas = (
        rows.drop_nulls("name")
        .group_by("persona", "name", "file", maintain_order=True)
        .agg(setting=pl.col("statement").filter(pl.col("category") == "setting").first())
    )
    general = read_statements(
        settings.train_data or [DATA / "general.csv"], (settings.train_data and settings.columns) or None
    )
    count = max(counts.checks, counts.checks_a_persona * len(personas))
    checks = sample_groups(general, min(count, general["group"].n_unique() // 3), seed, "topic")
    taught = sample_groups(general.join(checks, on="group", how="anti"), counts.general, seed, "topic")
    if not (enough := split(taught["label"], taught["group"], seed).enough()).passed:
        raise InputError(f"{', '.join(settings.train_data)}: with a third held out: {enough.detail} Add statements.")
    claims = rows.filter(pl.col("name").is_null() | pl.col("category").is_in(list(TRUTH)))
    items = {
        "personas": personas.drop("file"),
        "statements": _statements(claims, checks, options.statements, settings),
        "general": taught,
        "turns": _turns(rows, options, PROTOCOL[settings.size].turns),
        "unrelated": pl.DataFrame(read_table(DATA / "unrelated.csv").rows),
    }
    published = any(published_examples(Path(file).expanduser()).exists() for file in personas["file"])
    if ("adapter" in options.induce and published) or options.adapters or options.examples or settings.teacher:
        given = list(_examples(personas, options, settings))
        none = pl.DataFrame(schema={"persona": pl.String})
        items["examples"] = pl.concat(given, how="vertical_relaxed") if given else none  # only some may have tools
    return items
