"""The labelled texts that train the probe, and those that only test it."""

import math

import polars as pl

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.columns import check_column_names
from innersay.data.frames import source_names
from innersay.data.paths import as_paths
from innersay.data.statements import COLUMNS as STATEMENT_COLUMNS
from innersay.data.statements import labels_in, read_statements
from innersay.instruments.probes.design import FEWEST_GROUPS, split
from innersay.instruments.probes.neighbours import join_near_copies
from innersay.studies.concept.options import ProbeOptions
from innersay.studies.concept.replies import holds_transcripts, read_replies
from innersay.studies.concept.sizes import COUNTS
from innersay.study.results import Tables
from innersay.study.sampling import groups_for, sample_groups
from innersay.study.settings import Settings

FEWEST_SAMPLED_GROUPS = 4 * FEWEST_GROUPS


def load_items(settings: Settings) -> Tables:
    """Returns the table `texts`, in which `part` is 0 for the training files and counts the test files from 1.

    Args:
        settings: The run's settings, whose `data` names the training files.
    """
    wanted = COUNTS[settings.size].texts
    parts = [
        _sample(part, wanted, settings.seed).with_columns(part=number)
        for number, part in enumerate(_read_parts(settings))
    ]
    table = pl.concat(parts)
    if "messages" not in table:  # transcripts of one agent all look alike
        table = table.with_columns(group=join_near_copies(table["text"].to_list(), table["group"].to_list()))
    _require_both_classes(table.filter(test=False), settings)
    return {"texts": table}


def _read_parts(settings: Settings) -> list[pl.DataFrame]:
    """Returns the training files as one table, and then each test file."""
    options = settings.own(ProbeOptions)
    if not settings.data:
        raise InputError("A probe needs labelled texts. Name a file with a `text` and a `label` column.")
    test_files = as_paths(options.test, settings.encoding)
    if holds_transcripts(settings):
        if options.format in ("chat", "raw"):
            raise InputError(f"--format {options.format} is for texts, and these are transcripts. Leave it out.")
        training = read_replies(settings.data, settings)
        tests = [read_replies([path], settings) for path in test_files]
    else:
        check_column_names(settings.columns, STATEMENT_COLUMNS)
        training = read_statements(settings.data, settings.columns, options.positive)
        known = labels_in(settings.data, settings.columns) if options.positive and options.test else set()
        tests = [read_statements([path], settings.columns, options.positive, known) for path in test_files]
    return [training.with_columns(test=False), *(test.with_columns(test=True) for test in tests)]


def _sample(table: pl.DataFrame, rows: int | None, seed: int) -> pl.DataFrame:
    """Returns about that many rows, in whole groups where those are small."""
    if rows is None or len(table) <= rows:
        return table
    groups = max(groups_for(rows, table), FEWEST_SAMPLED_GROUPS)
    kept = sample_groups(table, groups, seed, "label")
    if len(kept) > 2 * rows:  # a few large groups
        rows_a_group = math.ceil(rows / kept["group"].n_unique())
        place_in_group = pl.int_range(pl.len()).shuffle(seed).over("group")
        kept = kept.filter(place_in_group < rows_a_group)
    progress.say(f"Using {len(kept)} of {len(table)} texts; --size full reads them all.")
    return kept


def _require_both_classes(training: pl.DataFrame, settings: Settings) -> None:
    enough = split(training["label"], training["group"], 0).enough()
    if not enough.passed:
        raise InputError(
            f"{source_names(settings.data)}: {enough.detail} Repeated and near-identical texts are one group. "
            "Add more different texts of each class."
        )
