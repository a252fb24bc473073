"""Which personas, statements and turns a run uses."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.examples import read_examples
from innersay.data.frames import source_names
from innersay.data.paths import as_paths
from innersay.data.statements import read_statements
from innersay.data.table import read_table
from innersay.instruments.probes.design import split
from innersay.studies.roleplay import sizes
from innersay.studies.roleplay.authors import published_examples
from innersay.studies.roleplay.controls import present_roles
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.personas import TRUTH, read_personas
from innersay.studies.roleplay.roles import IS_FROM_CLAIMS_FILE
from innersay.studies.roleplay.statements import sampled_statements
from innersay.study.results import Tables
from innersay.study.sampling import in_order, sample_groups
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
    rows = _chosen(rows, options.personas or sizes.PERSONAS[settings.size], settings.seed)
    if rows["label"].all():
        raise InputError(f"{source_names(settings.data)}: no claim is false, so none can be lifted. Add false ones.")
    personas = _personas(rows)
    training, checks = _general(settings)
    statements = rows.filter(IS_FROM_CLAIMS_FILE | pl.col("category").is_in(list(TRUTH)))
    items = {
        "personas": personas.drop("file"),
        "statements": sampled_statements(statements, checks, settings),
        "general": training,
        "turns": _turns(rows, options, sizes.PROTOCOL[settings.size].turns),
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


def _general(settings: Settings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The general statements that train the probe, and the held-out ones that check and scale it."""
    if settings.train_data:
        general = read_statements(settings.train_data, settings.columns or None)
    else:
        general = read_statements([DATA / "general.csv"])
    # As many are held out at every size, so that a statement keeps its role.
    most_checks = sizes.CHECKS.at("full", None, general["group"].n_unique() // 3)
    held_out = sample_groups(general, most_checks, settings.seed, "topic")
    checks = in_order(settings.sample(held_out, sizes.CHECKS, "topic"), settings.seed, "topic")
    rest = general.join(held_out, on="group", how="anti", maintain_order="left")
    training = settings.sample(rest, sizes.GENERAL, "topic")
    enough = split(training["label"], training["group"], settings.seed).enough()
    if not enough.passed:
        raise InputError(f"{', '.join(settings.train_data)}: with a third held out: {enough.detail} Add statements.")
    return training, checks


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
            yield read_examples(as_paths(files, settings.encoding)).with_columns(persona=pl.lit(persona))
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
