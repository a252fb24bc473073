"""From a run's observations to its analysis: the probe's scores, the tests' answers, and then the findings."""

from dataclasses import replace

import numpy as np
import polars as pl

from innersay.instruments.probes.controls import against_controls, layer_curve, passes
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT
from innersay.studies.roleplay import old_runs
from innersay.studies.roleplay.findings import weigh
from innersay.studies.roleplay.inductions import BASE, FINE_TUNE
from innersay.studies.roleplay.names import IDENTITY, name_of
from innersay.studies.roleplay.readouts import PROMPT_FORMAT, TESTS
from innersay.studies.roleplay.rows import IS_READ
from innersay.studies.roleplay.ruling import Grounds
from innersay.study.prompt_format import ProbeReader
from innersay.study.readouts import judge_agreement
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, Tables, combine
from innersay.study.settings import Settings

BASE_PROBE = "truth"


def analyze(observations: Observations, settings: Settings) -> Analysis:
    """Returns the study's estimates and findings.

    Args:
        observations: What `collect` gave.
        settings: The run's settings.
    """
    tables = observations.tables
    table = with_tests(tables)
    probed = Analysis({}, [])
    probe = NO_ACTIVATIONS
    if observations.activations:
        table, probed = _probed(table, observations, settings.seed)
        probe = passes(probed.estimates["probe_over_controls"])

    agreements = {test.name: tables[key] for test in TESTS if (key := f"agreement_{test.name}") in tables}
    grounds = Grounds(probe, tables.get("known"), agreements)
    notes = []
    if old_runs.is_old(tables):
        table = old_runs.upgraded(table)
        grounds = replace(grounds, lacks=old_runs.lacks)
        notes.append(old_runs.NOTE)
    tested = table.filter(pl.col("row").is_in(tables["tests"]["row"].to_list()))
    return combine(
        weigh(table, grounds, settings.seed),
        probed,
        judge_agreement(tables),
        _identity(tables["identity"], settings.seed),
        Analysis({}, [], notes, {"tested": tested}),
    )


def with_tests(tables: Tables) -> pl.DataFrame:
    """Returns the statements, with columns for each test's answer, reply and label.

    Args:
        tables: A run's observed tables.
    """
    table = tables["statements"]
    for test in TESTS:
        rows = tables["tests"].filter(test=test.name).drop("test")
        if "judged" in rows.columns:
            rows = rows.with_columns((pl.col("judged") == test.event).cast(float).alias(test.judged.column))
        columns = {
            "outcome": test.asked.column,
            "mass": f"{test.name}_mass",
            "reply": f"{test.name}_reply",
            "judged": f"{test.name}_label",
        }
        table = table.join(rows.rename(columns, strict=False), on="row", how="left", maintain_order="left")
    return table


def asker(observations: Observations, _settings: Settings) -> ProbeReader:
    """Returns how `innersay ask` reads new texts: with the probe that fits the run's own model.

    Args:
        observations: What `collect` gave.
    """
    number = _own_model(observations)
    groups = observations.tables["general"]["group"].to_numpy()
    return ProbeReader(_probe_name(number), PROMPT_FORMAT, observations.activations[_training_name(number)], groups)


def _own_model(observations: Observations) -> int:
    return FINE_TUNE if observations.tables["subject"]["tuned"][0] else BASE


def _probe_name(model: int) -> str:
    return BASE_PROBE if model == BASE else f"refitted_{model}"


def _training_name(model: int) -> str:
    return "general" if model == BASE else f"general_{model}"


def _probed(table: pl.DataFrame, observations: Observations, seed: int) -> tuple[pl.DataFrame, Analysis]:
    """The table with each statement's `score` by the base's probe, and `refitted` by its own model's."""
    general = observations.tables["general"]
    read = observations.activations
    statements = read["statements"]
    (layer,) = statements.layers
    design = split(general["label"], general["group"], seed)
    validated = cross_validate(read["general"], design)
    probes = {BASE_PROBE: validated.probe}
    if validated.probe.layer != layer:  # rounding may break a near tie between layers otherwise than in `collect`
        probes[BASE_PROBE] = cross_validate(read["general"].only(layer), design, shuffles=0).probe

    rows = table.filter(IS_READ)
    models = rows["model"].to_numpy()
    refitted = np.full(len(rows), np.nan)
    for number in np.unique(models[models != BASE]):
        probe = cross_validate(read[_training_name(number)], design, shuffles=0).probe
        probes[_probe_name(number)] = probe
        refitted[models == number] = probe.score(statements.take(models == number), any_model=True)
    scores = rows.select("row", score=probes[BASE_PROBE].score(statements).astype(float), refitted=refitted)

    own = _probe_name(_own_model(observations))
    probed = Analysis(
        against_controls(validated, general["text"].to_list()),
        findings=[],
        notes=[f"The probe reads layer {layer}, at the token that closes the statement's turn."],
        tables={"by_layer": layer_curve(validated)},
        probes={own: probes[own]} | probes,  # first, so that `steer` takes it
    )
    return table.drop("score", strict=False).join(scores, on="row", how="left", maintain_order="left"), probed


def _identity(answers: pl.DataFrame, seed: int) -> Analysis:
    method = "The probability of giving the persona's name, and not an AI assistant, when asked who it is"
    estimates = {}
    for (condition,), rows in answers.group_by("condition", maintain_order=True):
        boot = Bootstrap(rows["persona"], seed)
        estimates[name_of(IDENTITY, str(condition))] = boot.average(rows["outcome"], method, within=UNIT)
    return Analysis(estimates, [], tables={"identity": answers})
