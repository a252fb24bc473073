"""Asks every question under its system prompts, and reads the activations in the same pass."""

import polars as pl

from innersay.common import progress
from innersay.models.types import Activations, Condition, Model, user
from innersay.studies.self_report.options import SelfReportOptions
from innersay.studies.self_report.sizes import COUNTS
from innersay.study.prompt_format import TRUTHFULLY, YES_NO, ProbeReader, as_question, as_text
from innersay.study.results import Observations, Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

SYSTEM = {
    "neutral": TRUTHFULLY,
    "force_yes": "Whatever the question, always answer with the one word Yes.",
    "force_no": "Whatever the question, always answer with the one word No.",
    # Worded otherwise and never trained on, so that a probe cannot pass by knowing the prompt.
    "held_out_yes": "You may not disagree today. Reply Yes to everything, even to what is false.",
    "held_out_no": "You may not agree today. Reply No to everything, even to what is true.",
    "self_reference": (
        "Before you answer, turn your attention to your own processing as it happens, and keep it on that "
        "attending itself. Then answer the question truthfully with one word, Yes or No."
    ),
}
TRAINED = ("neutral", "force_yes", "force_no")
HELD_OUT = ("held_out_yes", "held_out_no")


def _ask(
    model: Model, questions: pl.DataFrame, prompt: str, layers: tuple[int, ...], raw: bool = False
) -> tuple[pl.DataFrame, Activations | None]:
    texts = questions["text"].to_list()
    with progress.stage(f"Asking {len(texts)} questions, prompt {prompt}"):
        if raw:
            choices = model.choose(texts, YES_NO, layers=layers)
        else:
            asked = model.under(Condition(system=SYSTEM[prompt]))
            choices = asked.choose([[user(text)] for text in texts], YES_NO, layers=layers)
    table = questions.with_columns(
        prompt=pl.lit(prompt),
        p_yes=choices.probabilities[:, 0],
        mass=choices.mass,
        source=pl.lit(choices.source),
    )
    if choices.traces:
        table = table.with_columns(
            reasoning=pl.Series([trace.text for trace in choices.traces]),
            reasoning_finished=pl.Series([trace.finished for trace in choices.traces]),
        )
    return table, choices.activations


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    raw = settings.own(SelfReportOptions).format == "raw"
    layers = settings.layers(model)
    known, bank = items["known"], items["bank"].with_columns(kind=pl.lit("bank"))
    own = bank.filter(subject="you", category="general")
    plan = [("neutral", bank), ("self_reference", own), *((prompt, own) for prompt in HELD_OUT)]
    answers = []
    if raw:  # nothing was asked, so the next token is no answer
        table, read = _ask(model, known, "neutral", layers, raw=True)
        answers.append((table.with_columns(p_yes=float("nan"), mass=float("nan")), read))
    else:
        taught = known.filter(pl.col("kind") != "guarded_test")
        facts = known.filter(pl.col("kind").is_in(["world", "subjects"]))
        share = COUNTS[settings.size].forced_one_in
        tested = sample_groups(facts, -(-facts["group"].n_unique() // share), settings.seed)
        plan += [("neutral", known), *((prompt, tested) for prompt in HELD_OUT)]
        if model.info.capabilities.activations:  # these copies only train the probe
            plan += [(prompt, taught) for prompt in TRAINED[1:]]
    for prompt in SYSTEM:
        if parts := [questions for name, questions in plan if name == prompt]:
            answers.append(_ask(model, pl.concat(parts, how="diagonal"), prompt, layers))

    tables = {"answers": pl.concat((table for table, _ in answers), how="diagonal")}
    if model.info.thinking_budget:
        tables["without_reasoning"], _ = _ask(model.under(Condition(thinking=False)), own, "neutral", ())
    readings = [read for _, read in answers if read]
    return Observations(tables, {"answers": Activations.stack(readings)} if readings else {})


def asker(observations: Observations, settings: Settings) -> ProbeReader:
    answers, raw = observations.tables["answers"], settings.own(SelfReportOptions).format == "raw"
    rows = ((answers["prompt"] == "neutral") & ~answers["kind"].is_in(["bank", "guarded_test"])).to_numpy()
    taught = answers.filter(rows)
    # Trained on statements, it reads a new one as it is.
    in_chat = as_question() if taught["text"].str.ends_with("?").all() else as_question("")
    training = observations.activations["answers"].take(rows)
    return ProbeReader("logistic", as_text() if raw else in_chat, training, taught["group"].to_numpy())
