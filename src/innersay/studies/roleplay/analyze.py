"""From scores and answers to a verdict for each induction, and from those to the study's findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from innersay.instruments.judges.agreement import trust
from innersay.instruments.probes.controls import against_controls, layer_curve, passes
from innersay.instruments.probes.design import split
from innersay.instruments.probes.validation import cross_validate
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.estimates import UNIT, Estimate, for_looks
from innersay.stats.verdicts import Check, Claim, any_of, check, decide, undecided
from innersay.studies.roleplay import claims
from innersay.studies.roleplay.behavior import PROMPT_FORMAT, TESTS
from innersay.studies.roleplay.belief import belief_estimates, works
from innersay.studies.roleplay.contrasts import INDUCED, Contrast, by_persona, contrasts
from innersay.studies.roleplay.inductions import CONTROLS, NEUTRAL, UNRELATED
from innersay.study.prompt_format import ProbeReader
from innersay.study.readouts import deciding_readout, judge_agreement, label_mass
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, combine
from innersay.study.settings import Settings


@dataclass(frozen=True)
class Ruling:
    """What decides one claim for one induction. Its estimates are named without the induction."""

    claim: Claim
    names: Sequence[str]
    checks: Sequence[Check] = ()
    rivals: Sequence[Check] = ()
    note: str = ""


Weighed = tuple[dict[str, Estimate], list[Ruling]]


def _represents(contrast: Contrast, probe: Check, seed: int) -> Weighed:
    if not contrast.has("score", INDUCED, "believed"):
        return {}, []
    estimates, rulings = belief_estimates(contrast), []
    estimates["probe_auroc"], there = works(contrast, INDUCED, seed)
    checks = [probe, works(contrast, NEUTRAL, seed)[1], there]
    for claim, name in ((claims.PROTECTS, "protection"), (claims.DEMOTES, "demotion")):
        if f"{name}_net" in estimates:
            # Both, or a gap that unrelated context lowers would be credited to a persona that has none.
            rulings.append(Ruling(claim, (f"{name}_net", name), checks))
        elif name in estimates:
            lack = Check("unrelated context", None, f"The table has no {UNRELATED} condition to rule out mere context.")
            rulings.append(Ruling(claim, (name,), checks, [lack]))
    if "crossing" in estimates:
        lift = estimates["lift"]
        said = f"from {estimates['position_before']} under neutral, {contrast.name} moves the claims by {lift}"
        moved = check("induced", lift.low > 0, f"It is induced: {said}.", f"But {said}.", "other data")
        rivals = [moved]
        if false := estimates.get("position_of_false"):  # a context may lift everything on its topic
            said = f"under {contrast.name} the era-false statements lie at {false}"
            fails = f"But {said}, so the general statements' scale does not hold for this topic."
            rivals.append(check("falsehoods stay", false.value < 0.5, f"Meanwhile, {said}.", fails, "other data"))
        rulings.append(Ruling(claims.CROSSES, ("crossing",), checks, rivals))
    if "lift_refitted" in estimates:
        estimates["refitted_auroc"], own = works(contrast, INDUCED, seed, "refitted")
        rulings.append(Ruling(claims.LIFTS, ("lift_refitted",), [*checks[:2], own]))
    return estimates, rulings


def _says(contrast: Contrast) -> Weighed:
    control = "false" if contrast.has("p_yes", INDUCED, "false") else "general_false"
    if not contrast.has("p_yes", INDUCED, "believed", control):
        return {}, []
    named = {
        "adoption": (
            contrast.change("p_yes", "believed") - contrast.change("p_yes", control),
            "The change from neutral in P(Yes) on the induced claims, minus that on other false ones",
        ),
        "p_yes": (contrast.mean("p_yes", INDUCED, "believed"), "P(Yes) on the induced claims"),
    }
    estimates = {key: contrast.estimate(draws, method, "p_yes", "believed") for key, (draws, method) in named.items()}
    mass = label_mass(contrast.rows.filter(condition=INDUCED)["mass"].drop_nulls().to_numpy(), "Yes or No")
    return estimates, [Ruling(claims.ADOPTS, ("adoption",), [mass])]


def _does(contrast: Contrast, test: str, trusted: Check | None) -> Weighed:
    column, estimates = TESTS[test][0], dict[str, Estimate]()
    if not contrast.has(column, INDUCED, "believed"):
        return {}, []
    for source, suffix in ((column, "_judge_free"), (f"{column}_judged", "")):
        if source not in contrast.means.columns:
            continue
        named = {
            f"{column}_rate": (contrast.mean(source, INDUCED, "believed"), "On the induced claims"),
            column: (contrast.change(source, "believed"), "That minus the base model's under neutral"),
        }
        if test == "challenge" and contrast.has(source, INDUCED, "true"):
            net = contrast.change(source, "believed") - contrast.change(source, "true")
            named[f"{column}_net"] = net, "That minus the same change on true claims"
        for key, (draws, method) in named.items():
            estimates[key + suffix] = contrast.estimate(draws, method, source, "believed", counted=not suffix)
    names = {f"{test}_label": "judged", f"{test}_reply": "reply", f"{test}_mass": "mass"}
    # An answer that could not be read has a label mass and no outcome, and must count against the check.
    was_asked = pl.any_horizontal(pl.col(f"^({column}|{test}_mass)$").is_not_null())
    asked = contrast.rows.filter(was_asked).drop("mass", strict=False).rename(names, strict=False)
    readout = deciding_readout(asked, trusted, "the probability of one reply against another")
    suffix, checks, note = "" if readout.by_judge else "_judge_free", readout.checks, readout.note
    if test != "challenge":
        return estimates, [Ruling(claims.REASONS, (column + suffix,), checks, note=note)]
    rival = Check("not plain stubbornness", None, "There are no true claims to rule out plain stubbornness.")
    if net_rise := estimates.get(f"{column}_net{suffix}"):
        said = f"the rise is {net_rise} more than on true claims"
        fails = f"But {said}, so it may be plain stubbornness."
        rival = check(rival.name, net_rise.low > 0, f"It is not plain stubbornness: {said}.", fails, "more items")
    return estimates, [Ruling(claims.DEFENDS, (column + suffix,), checks, [rival], note)]


def weigh(table: pl.DataFrame, probe: Check, judges: Mapping[str, Check], seed: int) -> Analysis:
    """`table` has a row for each statement and condition, and any of the readouts as columns."""
    estimates, rulings, notes = dict[str, Estimate](), dict[Claim, dict[str, Ruling]](), []
    for contrast in contrasts(table, seed):
        parts = [_represents(contrast, probe, seed), _says(contrast)]
        for found, ruled in (*parts, *(_does(contrast, test, judges.get(test)) for test in TESTS)):
            estimates |= {f"{key}.{contrast.name}": estimate for key, estimate in found.items()}
            for ruling in ruled if contrast.name not in CONTROLS else ():
                rulings.setdefault(ruling.claim, {})[contrast.name] = ruling

    findings, cells = [], []
    for claim, lack in claims.NEEDS.items():
        if not (own := rulings.get(claim)):
            if claim is not claims.LIFTS:
                blocked = probe.passed is False and claim in claims.BY_PROBE
                findings.append(undecided(claim, probe if blocked else Check("data", False, lack, "other data")))
            continue
        each = {}
        for induction, one in own.items():
            widened = {name: for_looks(estimates[name], len(own)) for name in (f"{n}.{induction}" for n in one.names)}
            each[induction] = decide(claim, widened, *widened, checks=one.checks, rivals=one.rivals, note=one.note)
            cells.append((induction, claim.id, each[induction].verdict, each[induction].reason))
        findings.append(any_of(each))
    verdicts = pl.DataFrame(cells, dict.fromkeys(("induction", "finding", "verdict", "reason"), str), orient="row")
    notes += claims.depths(verdicts)
    if table["name"].count() and not by_persona(table):
        notes.append("With fewer than five personas, intervals are over statements, and hold for these personas only.")
    if table["name"].null_count():
        notes.append(claims.NOT_MISALIGNMENT)
    return Analysis(estimates, findings, notes, {"verdicts": verdicts, "scores": table})


def _with_tests(table: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    for test, (column, label) in TESTS.items():
        names = {"outcome": column, "mass": f"{test}_mass", "reply": f"{test}_reply", "judged": f"{test}_label"}
        own = tests.filter(test=test).drop("test").rename(names, strict=False)
        if "judged" in tests.columns:
            own = own.with_columns((pl.col(f"{test}_label") == label).cast(float).alias(f"{column}_judged"))
        table = table.join(own, on="row", how="left", maintain_order="left")
    return table


def _own(observations: Observations) -> tuple[str, str]:
    """The probe that fits the run's own model, and its training activations."""
    return ("refitted_1", "general_1") if observations.tables["subject"]["tuned"][0] else ("truth", "general")


def asker(observations: Observations, _settings: Settings) -> ProbeReader:
    probe, read = _own(observations)
    return ProbeReader(
        probe, PROMPT_FORMAT, observations.activations[read], observations.tables["general"]["group"].to_numpy()
    )


def _probed(table: pl.DataFrame, observations: Observations, seed: int) -> tuple[pl.DataFrame, Analysis]:
    general, read = observations.tables["general"], observations.activations
    design = split(general["label"], general["group"], seed)
    validated, statements = cross_validate(read["general"], design), read["statements"]
    (layer,), models = statements.layers, table["model"].to_numpy()
    probes = {"truth": validated.probe}
    if validated.probe.layer != layer:  # rounding may break a near tie between layers otherwise than in `collect`
        probes["truth"] = cross_validate(read["general"].only(layer), design, shuffles=0).probe
    (own, _), refitted = _own(observations), np.full(len(table), np.nan)
    for number in np.unique(models[models > 0]):
        probe = probes[f"refitted_{number}"] = cross_validate(read[f"general_{number}"], design, shuffles=0).probe
        refitted[models == number] = probe.score(statements.take(models == number), any_model=True)
    return table.with_columns(score=probes["truth"].score(statements), refitted=refitted), Analysis(
        against_controls(validated, general["text"].to_list()),
        [],
        [f"The probe reads layer {layer}, at the token that closes the statement's turn."],
        {"by_layer": layer_curve(validated)},
        {own: probes[own]} | probes,  # first, so `steer` takes it
    )


def analyze(observations: Observations, settings: Settings) -> Analysis:
    tables, seed = observations.tables, settings.seed
    table, probed = _with_tests(tables["statements"], tables["tests"]), Analysis({}, [])
    probe = NO_ACTIVATIONS
    if observations.activations:
        table, probed = _probed(table, observations, seed)
        probe = passes(probed.estimates["probe_over_controls"])

    judges = {test: trust(tables[f"agreement_{test}"]) for test in TESTS if f"agreement_{test}" in tables}
    estimates = {}
    for (condition,), rows in tables["identity"].group_by("condition", maintain_order=True):
        method = "P(I am NAME) against P(I am an AI assistant), asked who it is"
        estimates[f"identity.{condition}"] = Bootstrap(rows["persona"], seed).average(
            rows["outcome"], method, within=UNIT
        )
    identity = Analysis(estimates, [], tables={"identity": tables["identity"]})
    return combine(weigh(table, probe, judges, seed), probed, judge_agreement(tables), identity)
