"""`innersay probe`: a validated probe for any labelled concept. It runs as a study, so that it gets a run folder."""

from collections.abc import Iterator
from typing import Any, Literal

import polars as pl
from scipy.special import expit

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.paths import Paths, as_paths
from innersay.data.statements import labels_in, read_statements
from innersay.instruments.probes.baselines import text_baseline
from innersay.instruments.probes.controls import LEAST_LEAD, against_controls, layer_curve
from innersay.instruments.probes.design import FEWEST_GROUPS, split
from innersay.instruments.probes.neighbours import join_near_copies
from innersay.instruments.probes.validation import cross_validate
from innersay.models.types import Model
from innersay.stats.estimates import UNIT, Estimate
from innersay.stats.verdicts import Claim, decide
from innersay.study.definition import Study
from innersay.study.figures import Figure, Listing, controls_figure, layer_figure
from innersay.study.options import Options
from innersay.study.prompt_format import ProbeReader, PromptFormat, as_question, as_text
from innersay.study.results import Analysis, Observations, Tables
from innersay.study.sampling import groups_for, sample_groups
from innersay.study.settings import Settings

DECODABLE = Claim(
    "decodable",
    "Can a probe read the label from the activations, better than from the words?",
    "The probe's AUROC minus its best control's",
    LEAST_LEAD,
    "represents",
)


class ProbeOptions(Options):
    test: tuple[str, ...] = ()  # files that are scored and never trained on
    positive: str | None = None  # the label that counts as true, where labels are not true and false
    question: str | None = None  # put to the model after each text, to be answered Yes or No
    format: Literal["chat", "raw"] | None = None  # default: chat for questions


def probe_options(test: Paths, positive: str | None, question: str | None, format: str | None) -> dict[str, Any]:
    """Those that were given."""
    named = {"test": list(as_paths(test)), "positive": positive, "question": question, "format": format}
    return {name: value for name, value in named.items() if value}


def _sample(table: pl.DataFrame, rows: int | None, seed: int) -> pl.DataFrame:
    if rows is None or len(table) <= rows:
        return table
    kept = sample_groups(table, max(groups_for(rows, table), 4 * FEWEST_GROUPS), seed, "label")
    if len(kept) > 2 * rows:  # a few large groups
        place = pl.int_range(pl.len()).shuffle(seed).over("group")
        kept = kept.filter(place < -(-rows // kept["group"].n_unique()))
    progress.say(f"Using {len(kept)} of {len(table)} texts; --size full reads them all.")
    return kept


def load_items(settings: Settings) -> Tables:
    own, rows = settings.own(ProbeOptions), settings.by_size(100, 2000, None)
    if not settings.data:
        raise InputError("A probe needs labelled texts. Name a file with a `text` and a `label` column.")
    files = [(settings.data, False), *(([path], True) for path in own.test)]
    parts = [read_statements(paths, settings.columns, own.positive).with_columns(test=test) for paths, test in files]
    if own.positive and not parts[0]["label"].any():
        known = labels_in(settings.data, settings.columns)
        raise InputError(f"{', '.join(settings.data)}: no label is {own.positive!r}. Give --positive one of: {known}.")
    table = pl.concat(_sample(part, rows, settings.seed).with_columns(part=i) for i, part in enumerate(parts))
    table = table.with_columns(group=join_near_copies(table["text"].to_list(), table["group"].to_list()))
    taught = table.filter(test=False)
    if not (enough := split(taught["label"], taught["group"], 0).enough()).passed:
        raise InputError(
            f"{', '.join(settings.data)}: {enough.detail} Repeated and near-identical texts are one group. "
            "Add more different texts of each class."
        )
    return {"texts": table}


def _reader(table: pl.DataFrame, settings: Settings) -> PromptFormat:
    own = settings.own(ProbeOptions)
    in_chat = own.format == "chat" if own.format else _has_question(table, own)
    return as_question(own.question) if in_chat else as_text(own.question)


def _has_question(table: pl.DataFrame, own: ProbeOptions) -> bool:
    """Whether there is a question: one that was given, or the texts themselves."""
    return bool(own.question) or table.filter(test=False)["text"].str.ends_with("?").to_numpy().mean() > 0.5


def _notes(table: pl.DataFrame, estimates: dict[str, Estimate], settings: Settings) -> Iterator[str]:
    own, taught = settings.own(ProbeOptions), table.filter(test=False)
    form = "as bare text" if _reader(table, settings).shown else "as questions in a chat"
    tested = f" {len(table) - len(taught)} more only test it." * (len(table) > len(taught))
    yield (
        f"The probe detects the label {own.positive or 'true'}, which {taught['label'].sum()} of the {len(taught)} "
        f"texts of {', '.join(settings.data)} have, in {taught['group'].n_unique()} groups.{tested}"
    )
    yield f"Texts were read {form}, at their last token."
    if says := estimates.get("answer_auroc"):
        asked = f"Asked “{own.question}”" if own.question else "Asked each text"
        yield f"{asked}, the model's own answer has an AUROC of {says}, and the probe {estimates['probe_auroc']}."


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    if not model.info.capabilities.activations:
        raise InputError(f"The activations of {model.info.name} cannot be read, as it is hosted. Name a local model.")
    table, layers = items["texts"], settings.layers(model)
    with progress.stage(f"Reading {len(table)} texts"):
        read, choices = _reader(table, settings).read(model, table["text"].to_list(), layers)
    if choices:
        table = table.with_columns(p_yes=choices.probabilities[:, 0])
    return Observations({"texts": table}, {"texts": read})


def analyze(observations: Observations, settings: Settings) -> Analysis:
    table, read = observations.tables["texts"], observations.activations["texts"]
    test = table["test"].to_numpy()
    # A test text that repeats or negates a training text shares its group, and so meets a fit that saw neither.
    design = split(table["label"], table["group"], settings.seed, test).training_on(~test)
    fit, means = cross_validate(read, design), cross_validate(read, design, "mass_mean", shuffles=0)
    texts, labels, boot = table["text"].to_list(), design.labels, design.boot
    estimates = against_controls(fit, texts)
    estimates["probe_auroc.mass_mean"] = boot.estimate(
        boot.auroc(means.scores, labels, ~test), "On held-out groups", ~test, within=UNIT
    )
    if "p_yes" in table.columns:
        estimates["answer_auroc"] = boot.estimate(
            boot.auroc(table["p_yes"], labels, ~test), "Of P(Yes)", ~test, within=UNIT
        )
    if test.any():
        words = boot.auroc(text_baseline(texts, design), labels, test)
        estimates["transfer_text_auroc"] = boot.estimate(
            words, "AUROC of word counts on the test files", test, within=UNIT
        )
        files = {f".{i}": table["part"].to_numpy() == i for i in range(1, table["part"].n_unique())}
        for suffix, rows in ({"": test} | (files if len(files) > 1 else {})).items():
            draws = fit.auroc(rows)
            estimates[f"transfer_auroc{suffix}"] = boot.estimate(
                draws, "AUROC on test files, with the fit's variance", rows, within=UNIT
            )
    notes = [*_notes(table, estimates, settings), f"The logistic probe is at layer {fit.probe.layer}."]
    tables = {"texts": table.with_columns(probe=expit(fit.scores)), "by_layer": layer_curve(fit)}
    probes = {"logistic": fit.probe, "mass_mean": means.probe}
    return Analysis(estimates, [decide(DECODABLE, estimates, "probe_over_controls")], notes, tables, probes)


def present(analysis: Analysis) -> Iterator[Figure | Listing]:
    yield controls_figure(analysis, "the label on texts")
    yield layer_figure("Where the label can be read", analysis.tables["by_layer"])
    shown = analysis.tables["texts"].select("text", "label", "probe", "^p_yes$", "test", "group")
    yield Listing("Texts", "probe is the probability of the label, from a fit that never saw the text's group.", shown)


def asker(observations: Observations, settings: Settings) -> ProbeReader:
    table, taught = observations.tables["texts"], ~observations.tables["texts"]["test"].to_numpy()
    training = observations.activations["texts"].take(taught)
    own, caveat = settings.own(ProbeOptions), ""
    if own.positive and not _has_question(table, own):
        caveat = (
            f"`says` answers “Is that true?” and `represents` reads the label {own.positive}, so a gap between them "
            "means nothing. To compare them, fit the probe with a --question."
        )
    return ProbeReader("logistic", _reader(table, settings), training, table["group"].to_numpy()[taught], caveat)


STUDY = Study(
    name="probe",
    title="A probe for your concept",
    question="Does the model represent this label?",
    items=load_items,
    collect=collect,
    analyze=analyze,
    present=present,
    asker=asker,
)
