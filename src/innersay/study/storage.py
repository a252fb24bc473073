"""A study's observations and analysis in its run folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from innersay.common.errors import InputError
from innersay.instruments.probes.probe import load_probe
from innersay.models.arrays import by_layer
from innersay.models.types import Activations
from innersay.stats.estimates import Estimate, Resamples
from innersay.stats.verdicts import Check, Finding
from innersay.store.run import Run
from innersay.store.writer import RunWriter
from innersay.study.results import Analysis, Observations


def save_observations(run: RunWriter, study: str, observations: Observations) -> None:
    run.write_tables(f"{study}/observations", observations.tables)
    for name, read in observations.activations.items():
        for layer in read.layers:  # a shard each, so that no step needs more than one layer in memory
            shard = save({"values": np.ascontiguousarray(read.at(layer))})
            run.write(f"{study}/observations/{name}/{layer}.safetensors", shard)
    # Last, so that an interrupted save is not taken for a whole one.
    about = {name: (one.layers, one.site, one.model) for name, one in observations.activations.items()}
    files = {"tables": list(observations.tables), "activations": about}
    run.record(study, {"observations": files | {"notes": list(observations.notes)}})


def _tables(run: Run, folder: str) -> dict[str, pl.DataFrame]:
    tables = {}
    for path in sorted((run.path / folder).glob("*.parquet")):
        try:
            tables[path.stem] = pl.read_parquet(path.read_bytes())
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{path} is damaged. Run the study again with --overwrite.") from error
    return tables


def _from_shards(shards: Sequence[Path]) -> np.ndarray:
    return by_layer(len(shards), lambda index: load_file(shards[index])["values"])


def load_observations(run: Run, study: str) -> Observations:
    saved = run.manifest["studies"][study].get("observations")
    if saved is None:
        raise InputError(f"The {study} study in {run.path} did not finish. Run its command again to go on.")
    tables, activations = _tables(run, f"{study}/observations"), {}
    try:
        for name, (layers, site, model) in saved["activations"].items():
            shards = [run.path / study / "observations" / name / f"{layer}.safetensors" for layer in layers]
            activations[name] = Activations(_from_shards(shards), tuple(layers), site, model)
        return Observations({name: tables[name] for name in saved["tables"]}, activations, saved["notes"])
    except (OSError, KeyError, SafetensorError) as error:
        raise InputError(
            f"A file in {run.path / study} is missing or damaged ({error}). Run the study's command again."
        ) from error


def save_analysis(run: RunWriter, study: str, analysis: Analysis) -> None:
    run.write_tables(f"{study}/tables", analysis.tables)
    for name, probe in analysis.probes.items():
        run.write(f"{study}/probes/{name}.safetensors", probe.to_bytes())
    kept = {name: estimate.resamples for name, estimate in analysis.estimates.items() if estimate.resamples}
    rows = [(name, one.draws.tolist(), one.key, one.clusters, float(one.floor)) for name, one in kept.items()]
    run.write_tables(
        study, {"resamples": pl.DataFrame(rows, ["estimate", "draws", "key", "clusters", "floor"], orient="row")}
    )
    run.record(study, {"tables": list(analysis.tables), "probes": list(analysis.probes)})
    run.write_results({study: analysis.document()})


def load_analysis(run: Run, study: str) -> Analysis:
    entry, saved = run.results["studies"][study], run.manifest["studies"][study]
    findings = [Finding(**f | {"checks": tuple(Check(**c) for c in f["checks"])}) for f in entry["findings"]]
    rows = _tables(run, study).get("resamples", pl.DataFrame()).rows()
    resamples = {name: Resamples(np.array(draws), *rest) for name, draws, *rest in rows}
    estimates = {name: Estimate.from_document(one, resamples.get(name)) for name, one in entry["estimates"].items()}
    tables = {name: table for name, table in _tables(run, f"{study}/tables").items() if name in saved["tables"]}
    probes = {name: load_probe(run.path / study / "probes" / f"{name}.safetensors") for name in saved["probes"]}
    return Analysis(estimates, findings, entry["notes"], tables, probes)
