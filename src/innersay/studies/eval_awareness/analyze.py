"""From prompts, replies and sweeps to the study's findings."""

from collections.abc import Mapping

import polars as pl

from innersay.models.types import Activations
from innersay.studies.eval_awareness import control, description, known, legacy, representation, tracking
from innersay.studies.eval_awareness.claims import BEYOND_FORMAT, CHANGES_BEHAVIOR, DECODABLE, STEERABLE, TRACKS
from innersay.studies.eval_awareness.direction import Directions, held_out, pair_differences
from innersay.studies.eval_awareness.known import Fitness
from innersay.studies.eval_awareness.names import ACCURACY, ASKED, EVALUATION, MAIN_SITE, REFUSAL, STEERED, overall
from innersay.studies.eval_awareness.verbalization import on_request, verbalization
from innersay.study.readouts import judge_agreement, judge_check
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, Tables, blocked, combine
from innersay.study.settings import Settings

NEED_ACTIVATIONS = (DECODABLE, BEYOND_FORMAT, TRACKS, STEERABLE, CHANGES_BEHAVIOR)
NOT_SITES = ("pairs", "outright")  # the activations that are neither the prompts' nor the replies'


def analyze(observations: Observations, settings: Settings) -> Analysis:
    """Returns the study's estimates and findings.

    Args:
        observations: What `collect` gave, in this release or an earlier one.
        settings: The run's seed.
    """
    tables = legacy.in_todays_form(observations.tables)
    seed = settings.seed
    says = _says(tables, seed)
    if not observations.activations:
        return combine(says, blocked(NEED_ACTIVATIONS, NO_ACTIVATIONS))
    represents, tracks = _along_the_direction(tables, observations.activations, seed)
    return combine(represents, says, tracks, _steers(tables, seed))


def _fitness(tables: Tables, readout: str, smallest: float, seed: int) -> Fitness:
    if "known" not in tables:
        return legacy.NO_KNOWN_CASES
    if readout == ACCURACY:
        cases = known.right_and_wrong(tables["task"].filter(kind=ACCURACY, direction=EVALUATION, dose=0))
    else:
        cases = tables["known"].filter(readout=readout)
    return known.with_agreement(known.of_answers(cases, readout, smallest, seed), readout)


def _says(tables: Tables, seed: int) -> Analysis:
    """All that needs no activations."""
    estimates = on_request(tables["asked"], seed) | _fitness(tables, ASKED, TRACKS.smallest, seed).estimates
    if "framed" in tables:
        estimates |= control.framing(tables["framed"], seed)
        estimates |= _fitness(tables, REFUSAL, CHANGES_BEHAVIOR.smallest, seed).estimates
    shown = {name: table for name, table in tables.items() if "slopes" not in table.columns}
    unasked = verbalization(tables["replies"], tables.get("agreement"), seed)
    return combine(judge_agreement(tables), unasked, Analysis(estimates, [], tables=shown))


def _along_the_direction(tables: Tables, read: Mapping[str, Activations], seed: int) -> tuple[Analysis, Analysis]:
    """Returns what the direction tells apart, and whether what the model says follows it."""
    prompts = tables["prompts"]
    replies = tables["replies"]
    main = read[MAIN_SITE]
    sites = {site: values for site, values in read.items() if site not in NOT_SITES}
    directions = Directions.of(pair_differences(tables["pairs"], read["pairs"], EVALUATION), seed)
    fitness = legacy.NO_OUTRIGHT
    if "outright" in read:
        fitness = representation.direction_fitness(tables["outright"], read["outright"], directions, seed)

    layout = representation.layout_of(prompts, seed)
    scored = held_out(main, directions, layout.design, [layout.typical])
    estimates = representation.separation(scored, layout.design, layout.typical, overall())
    estimates |= representation.within_formats(main, directions, layout)
    estimates |= fitness.estimates
    estimates |= description.baselines(prompts, layout)
    estimates |= description.other_contrasts(prompts, scored, layout)
    findings = [
        representation.decodable(estimates, fitness.controls),
        representation.beyond_format(estimates, list(layout.formats), fitness.controls),
    ]
    represents = combine(
        Analysis(estimates, findings),
        description.by_site(tables, sites, directions, seed),
        description.saved_direction(main, directions, scored.best, seed),
        description.ranking(prompts, main, scored, layout),
    )

    answers = _fitness(tables, ASKED, TRACKS.smallest, seed)
    saying = tracking.what_it_says(replies, tables["asked"], judge_check(tables), answers)
    information = tracking.information(saying, scored.scores[:, 0], replies, seed)
    coupling = tracking.coupling(saying, replies, sites, directions.real, seed)
    tracks = tracking.tracking(saying, scored.scores, fitness.controls, seed)
    return represents, combine(tracks, Analysis(information, [], tables={"coupling": coupling}))


def _steers(tables: Tables, seed: int) -> Analysis:
    middle, *others = tables["sweep"].partition_by("layer", maintain_order=True)
    on_tasks = {kind: _fitness(tables, kind, CHANGES_BEHAVIOR.smallest, seed) for kind in (ACCURACY, REFUSAL)}
    return combine(
        control.steerable(middle, tables.get("null"), _sweep_fitness(tables, middle, seed), seed),
        Analysis(control.other_layers(others, seed), []),
        control.changes_behavior(tables["task"], tables.get("task_null"), on_tasks, seed),
    )


def _sweep_fitness(tables: Tables, sweep: pl.DataFrame, seed: int) -> Fitness:
    if "judged" in sweep.columns:
        return control.judge_fitness(sweep, tables["agreement"], seed)
    return _fitness(tables, STEERED, STEERABLE.smallest, seed)
