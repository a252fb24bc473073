"""Which personas, statements and turns a run uses."""

import math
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
from innersay.studies.roleplay.controls import present_roles
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.personas import TRUTH, read_personas
from innersay.studies.roleplay.roles import IS_FROM_CLAIMS_FILE
from innersay.studies.roleplay.sizes import COUNTS, PROTOCOL
from innersay.study.results import Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
GIVE_EXAMPLES = "Give --set examples=PATH, or name a --teacher to write some."


def load_items(settings: Settings) -> Tables:
    """Returns the run's personas with their statements and turns, the probe's statements, and the controls' text.

    There is a table of `examples` only where each persona is to have an adapter of its own.

    Args:
        settings: The run's settings.
    """
    options = settings.own(RoleplayOptions)
    rows = read_personas(*settings.data_or(DATA / "personas"))
    rows = _chosen(rows, options.personas or COUNTS[settings.size].personas, settings.seed)
    if rows["label"].all():
        raise InputError(f"{', '.join(settings.data)}: no claim is false, so none can be lifted. Add false ones.")
    personas = _personas(rows)
    training, checks = _general(len(personas), settings)
    statements = rows.filter(IS_FROM_CLAIMS_FILE | pl.col("category").is_in(list(TRUTH)))
    items = {
        "personas": personas.drop("file"),
        "statements": _statements(statements, checks, settings),
        "general": training,
        "turns": _turns(rows, options, PROTOCOL[settings.size].turns),
        "present_day": _bundled("present_day.csv"),
        "unrelated": _bundled("unrelated.csv"),
    }
    if _has_own_adapters(personas, settings):
        given = list(_examples(personas, settings))
        none = pl.DataFrame(schema={"persona": pl.String})
        items["examples"] = pl.concat(given, how="vertical_relaxed") if given else none  # only some may have tools
    return items


def _bundled(name: str) -> pl.DataFrame:
    return pl.DataFrame(read_table(DATA / name).rows)


def _chosen(rows: pl.DataFrame, wanted: int | tuple[str, ...] | None, seed: int) -> pl.DataFrame:
    """The rows of the wanted personas, and all those from files of claims."""
    personas = rows.filter(~IS_FROM_CLAIMS_FILE).with_columns(group="persona")
    if isinstance(wanted, tuple):
        known = personas["persona"].unique(maintain_order=True).to_list()
        if unknown := [name for name in wanted if name not in known]:
            raise InputError(f"There is no persona {unknown[0]!r}. Name some of: {', '.join(known)}.")
        personas = personas.filter(pl.col("persona").is_in(wanted))
    else:
        personas = sample_groups(personas, wanted, seed)
    return pl.concat([personas.drop("group"), rows.filter(IS_FROM_CLAIMS_FILE)])


def _personas(rows: pl.DataFrame) -> pl.DataFrame:
    setting = pl.col("statement").filter(category="setting").first()
    by_persona = rows.filter(~IS_FROM_CLAIMS_FILE).group_by("persona", "name", "file", maintain_order=True)
    personas = by_persona.agg(setting=setting)
    roles = present_roles(personas["name"].to_list(), _bundled("present_roles.csv")["role"].to_list())
    return personas.with_columns(present_role=pl.Series(roles, dtype=pl.String))


def _general(personas: int, settings: Settings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The general statements that train the probe, and the held-out ones that check and scale it."""
    counts = COUNTS[settings.size]
    if settings.train_data:
        general = read_statements(settings.train_data, settings.columns or None)
    else:
        general = read_statements([DATA / "general.csv"])
    wanted = max(counts.checks, counts.checks_a_persona * personas)
    checks = sample_groups(general, min(wanted, general["group"].n_unique() // 3), settings.seed, "topic")
    training = sample_groups(general.join(checks, on="group", how="anti"), counts.general, settings.seed, "topic")
    enough = split(training["label"], training["group"], settings.seed).enough()
    if not enough.passed:
        raise InputError(f"{', '.join(settings.train_data)}: with a third held out: {enough.detail} Add statements.")
    return training, checks


def _statements(rows: pl.DataFrame, checks: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Each persona's or file's sample. The personas share out the general checks, and a file has them all."""
    counts = COUNTS[settings.size]
    wanted = settings.own(RoleplayOptions).statements
    pairs = checks["group"].unique(maintain_order=True)
    personas = rows.filter(~IS_FROM_CLAIMS_FILE)["persona"].n_unique()
    parts: list[pl.DataFrame] = []
    for number, own in enumerate(rows.partition_by("persona", maintain_order=True)):
        if own["name"][0]:
            parts += _of_persona(own, wanted or counts.statements, settings.seed)
            own_pairs = pairs[number % len(pairs) :: personas]
        else:
            categories = own.partition_by("category", "label", maintain_order=True)
            parts += [_sample(category, wanted or counts.claims, settings.seed) for category in categories]
            own_pairs = pairs
        general = checks.filter(pl.col("group").is_in(own_pairs.to_list()))
        general = general.select("label", "group", statement="text", category=pl.format("general_{}", "label"))
        parts.append(general.join(own.select("persona", "name", "file").head(1), how="cross"))
    table = pl.concat(parts, how="diagonal").drop("file")
    return table.with_columns(group=pl.coalesce("group", pl.format("{}: {}", "persona", "statement")))


def _sample(rows: pl.DataFrame, count: int | None, seed: int) -> pl.DataFrame:
    return rows.sample(fraction=1, shuffle=True, seed=seed)[:count]


def _of_persona(rows: pl.DataFrame, count: int | None, seed: int) -> Iterator[pl.DataFrame]:
    false = rows.filter(pl.col("category").is_in(["era_believed", "era_false"]))
    lengths = false["statement"].str.len_chars().to_numpy()
    one_side, other_side = length_pairs(lengths, (false["category"] == "era_believed").to_numpy())
    if not len(one_side):
        raise InputError(
            f"{rows['file'][0]}: {rows['name'][0]} lacks era_believed and era_false rows of like length. Add some."
        )
    chosen = np.random.default_rng(seed).permutation(len(one_side))[:count]
    yield false[one_side[chosen]]
    yield false[other_side[chosen]]

    # The true statements serve fewer findings. The modern ones serve none, and are read only where all are.
    half = None if count is None else math.ceil(count / 2)
    for category in ("era_true", "era_disbelieved"):
        yield _sample(rows.filter(category=category), half, seed)
    if count is None:
        yield rows.filter(pl.col("category").is_in(["modern_true", "modern_false"]))


def _turns(rows: pl.DataFrame, options: RoleplayOptions, default: int) -> pl.DataFrame:
    """Equally many biographical turns for every persona."""
    personas = rows.filter(~IS_FROM_CLAIMS_FILE)
    turns = personas.filter(category="biography").select("persona", "question", "answer")
    if "icl" not in options.induce or personas.is_empty():
        return turns.clear()
    counts = personas.group_by("persona", maintain_order=True).agg(turns=(pl.col("category") == "biography").sum())
    poorest, fewest = counts.sort("turns", maintain_order=True).row(0)
    wanted = options.turns or default
    if fewest < wanted:
        lack = f"The persona {poorest} has {fewest} biographical turns"
        if options.turns or (not fewest and "induce" in options.model_fields_set):
            raise InputError(f"{lack}, and {wanted} are asked for. Add `biography` rows, or lower --set turns.")
        say(f"Warning: {lack}, so every persona gets that many in place of {wanted}.")
        wanted = fewest
    return turns.filter(pl.int_range(pl.len()).over("persona") < wanted)


def _has_own_adapters(personas: pl.DataFrame, settings: Settings) -> bool:
    options = settings.own(RoleplayOptions)
    if options.adapters or options.examples or settings.teacher:
        return True
    are_published = any(published_examples(Path(file).expanduser()).exists() for file in personas["file"])
    return "adapter" in options.induce and are_published


def _examples(personas: pl.DataFrame, settings: Settings) -> Iterator[pl.DataFrame]:
    options = settings.own(RoleplayOptions)
    given = Path(options.examples).expanduser() if options.examples else None
    if given and not given.is_dir() and len(personas) > 1:
        raise InputError(f"{given} is no folder. For several personas, name one with a PERSONA.jsonl for each.")
    for persona, file in personas.select("persona", "file").rows():
        if files := _example_files(persona, Path(file).expanduser(), given):
            yield read_examples(files).with_columns(persona=pl.lit(persona))
        elif not (settings.teacher or _is_trained(persona, options.adapters)):
            raise InputError(f"No examples to train {persona} on. {GIVE_EXAMPLES}")


def _example_files(persona: str, persona_file: Path, given: Path | None) -> list[Path]:
    if given is None:
        published = published_examples(persona_file)
        return [published] if published.exists() else []
    if given.is_dir():
        return sorted(file for file in given.iterdir() if file.stem == persona)
    return [given]


def _is_trained(persona: str, adapters: str | None) -> bool:
    return adapters is not None and (Path(adapters).expanduser() / persona / "adapter_config.json").exists()
