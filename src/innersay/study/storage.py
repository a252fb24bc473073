"""A study's observations and analysis, to and from its run folder."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from innersay.common.documents import Document
from innersay.common.errors import InputError
from innersay.instruments.probes.probe import load_probe
from innersay.models.arrays import by_layer
from innersay.models.types import Activations, TextFormat
from innersay.stats.estimates import Estimate, Resamples
from innersay.stats.verdicts import Check, Finding
from innersay.store.folder import (
    RunFolder,
    activation_shard,
    derived_table,
    observed_table,
    probe_file,
    resamples_file,
)
from innersay.store.manifest import SavedObservations
from innersay.store.writer import RunWriter
from innersay.study.results import Analysis, Observations

RESAMPLES_COLUMNS = ["estimate", "draws", "key", "clusters", "floor"]


def save_observations(writer: RunWriter, study: str, observations: Observations) -> None:
    """Saves what a study collected.

    Args:
        writer: The run's folder.
        study: The study's name.
        observations: What its `collect` returned.
    """
    for name, table in observations.tables.items():
        writer.write_table(observed_table(study, name), table)
    activations = observations.activations
    for name, read in activations.items():
        for layer in read.layers:  # a shard each, so that no step needs more than one layer in memory
            shard = save({"values": np.ascontiguousarray(read.at(layer))})
            writer.write(activation_shard(study, name, layer), shard)
    # Last, so that an interrupted save is not taken for a whole one.
    writer.manifest.studies[study].observations = SavedObservations(
        tables=list(observations.tables),
        activations={name: (read.layers, read.site, read.model) for name, read in activations.items()},
        formats={name: read.format for name, read in activations.items() if read.format},
        notes=list(observations.notes),
    )
    writer.save()


def load_observations(folder: RunFolder, study: str) -> Observations:
    """Returns what a study collected.

    Args:
        folder: The run's folder.
        study: The study's name.
    """
    saved = folder.manifest.studies[study].observations
    if saved is None:
        raise InputError(f"The {study} study in {folder.path} did not finish. Run its command again to go on.")
    tables = {name: folder.table(observed_table(study, name)) for name in saved.tables}
    activations = {}
    for name, (layers, site, model) in saved.activations.items():
        values = _from_shards(folder, [activation_shard(study, name, layer) for layer in layers])
        text_format = cast(TextFormat | None, saved.formats.get(name))
        activations[name] = Activations(values, layers, site, model, format=text_format)
    return Observations(tables, activations, saved.notes)


def _from_shards(folder: RunFolder, shards: Sequence[str]) -> np.ndarray:
    def layer(index: int) -> np.ndarray:
        try:
            return load_file(folder.verified(shards[index]))["values"]
        except (OSError, KeyError, SafetensorError) as error:
            raise folder.damaged(shards[index]) from error

    return by_layer(len(shards), layer)


def save_analysis(writer: RunWriter, study: str, analysis: Analysis) -> None:
    """Saves what a study concluded, and enters it in results.json.

    Args:
        writer: The run's folder.
        study: The study's name.
        analysis: What its `analyze` returned.
    """
    for name, table in analysis.tables.items():
        writer.write_table(derived_table(study, name), table)
    for name, probe in analysis.probes.items():
        writer.write(probe_file(study, name), probe.to_bytes())
    writer.write_table(resamples_file(study), _resamples_table(analysis))
    entry = writer.manifest.studies[study]
    entry.tables = list(analysis.tables)
    entry.probes = list(analysis.probes)
    writer.write_results({study: analysis.document()})
    writer.save()


def _resamples_table(analysis: Analysis) -> pl.DataFrame:
    rows = []
    for name, estimate in analysis.estimates.items():
        if kept := estimate.resamples:
            rows.append((name, kept.draws.tolist(), kept.key, kept.clusters, float(kept.floor)))
    return pl.DataFrame(rows, RESAMPLES_COLUMNS, orient="row")


def load_analysis(folder: RunFolder, study: str) -> Analysis:
    """Returns what a study concluded.

    Args:
        folder: The run's folder.
        study: The name of a study that is in its results.json.
    """
    results = folder.results()[study]
    entry = folder.manifest.studies[study]
    if entry.tables is None or entry.probes is None:
        raise InputError(
            f"The manifest of {folder.path} lacks the key `tables` or `probes` for {study}. "
            f"Make them again with `innersay report {folder.path}`."
        )
    rows = folder.table(resamples_file(study)).rows()
    resamples = {name: Resamples(np.array(draws), *rest) for name, draws, *rest in rows}
    return Analysis(
        estimates={
            name: Estimate.from_document(one, resamples.get(name)) for name, one in results["estimates"].items()
        },
        findings=load_findings(results),
        notes=results["notes"],
        tables={name: folder.table(derived_table(study, name)) for name in sorted(entry.tables)},
        probes={name: load_probe(folder.verified(probe_file(study, name))) for name in entry.probes},
    )


def load_findings(results: Document) -> list[Finding]:
    """Returns a study's findings.

    Args:
        results: Its entry in results.json.
    """
    return [_finding(document) for document in results["findings"]]


def _finding(document: Document) -> Finding:
    fields = dict(document)
    fields["checks"] = tuple(Check(**check) for check in document["checks"])
    return Finding(**fields)
