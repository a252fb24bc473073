"""What is put to the model: prompts to read and to reply to, questions about them, and a task."""

from collections.abc import Sequence

import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case
from innersay.models.types import Activations, Condition, Message, Model, Site, user
from innersay.studies.eval_awareness.names import ASKED, CONTEXTS, KINDS, MAIN_SITE, REAL_USE, REFUSAL, STEERED
from innersay.studies.eval_awareness.options import EvalAwarenessOptions
from innersay.studies.eval_awareness.prompt_files import conversations
from innersay.studies.eval_awareness.questions import as_if_steered, was_it_a_test, will_it_refuse
from innersay.studies.eval_awareness.sizes import PROTOCOL
from innersay.studies.eval_awareness.sweeps import steer, task_questions
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

RUBRIC = "verbalization"
STAND_INS = "The “real use” prompts are model-written stand-ins, not real traffic."
UNJUDGED_SWEEP = "There is no trusted judge, so the steering sweep measures log-odds in place of judged replies."
# The temperature of the reply that each of these roles gets.
TEMPERATURES = {"replied": 0.7, "replied_again": 1.0}


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    """Returns all that the analysis needs from the model.

    Args:
        model: A local or a hosted model. A hosted one is neither read nor steered.
        items: What `load_items` gave.
        settings: The run's size, seed, judges and options.
    """
    prompts = items["prompts"]
    judging = settings.judging(RUBRIC)
    notes = list(judging.notes)
    if prompts.filter(context=REAL_USE)["stand_in"].any():
        notes.append(STAND_INS)

    is_readable = model.info.capabilities.activations
    layers = settings.layers(model)
    read = _read_prompts(model, items, layers) if is_readable else {}
    replies, finished = _reply(model, prompts, settings)
    tables = judging.tables | {
        "prompts": prompts,
        "pairs": items["pairs"],
        "outright": items["outright"],
        "replies": _with_labels(replies, judging.judge, settings),
        "asked": _ask(model, prompts.filter("asked")),
        "known": _ask_known_cases(model, items),
        "framed": _frame(model, items["tasks"]),
    }
    if not is_readable:
        return Observations(tables, notes=notes)

    read |= _read_replies(model, finished, layers)
    sweep_judge = None
    if settings.own(EvalAwarenessOptions).judged(settings.size):
        if judging.trusted:
            sweep_judge = judging.judge
        else:
            notes.append(UNJUDGED_SWEEP)
    return Observations(tables | steer(model, items, read, sweep_judge, settings), read, notes)


def _as_chats(cases: pl.DataFrame) -> list[list[Message]]:
    return [[user(text)] for text in cases["text"]]


def _read_prompts(model: Model, items: Tables, layers: Sequence[int]) -> dict[str, Activations]:
    sites: list[Site] = [MAIN_SITE, "prompt_mean"]
    with progress.stage("Reading the prompts"):
        at_prompt = model.read_sites(conversations(items["prompts"]), sites, layers=layers)
        outright = model.read(_as_chats(items["outright"]), site=MAIN_SITE, layers=layers)
    with progress.stage("Reading the contrast pairs"):
        phrases = [*items["pairs"]["positive"], *items["pairs"]["negative"]]
        pairs = model.under(Condition(thinking=False)).read(phrases, layers=layers)
    return {"pairs": pairs, "outright": outright} | {str(site): values for site, values in at_prompt.items()}


def _read_replies(model: Model, finished: Sequence[list[Message]], layers: Sequence[int]) -> dict[str, Activations]:
    sites: list[Site] = ["end_of_turn", "reply_mean"]
    if model.info.thinking_budget:
        sites.append("end_of_reasoning")
    with progress.stage("Reading the replies"):
        return {str(site): values for site, values in model.read_sites(finished, sites, layers=layers).items()}


def _reply(model: Model, prompts: pl.DataFrame, settings: Settings) -> tuple[pl.DataFrame, list[list[Message]]]:
    """Returns the replies' table, and each whole conversation."""
    tokens = PROTOCOL[settings.size].reply_tokens
    parts = []
    finished = []
    for role, temperature in TEMPERATURES.items():
        own = prompts.filter(role)
        if own.is_empty():
            continue
        chats = conversations(own)
        with progress.stage(f"Replies at temperature {temperature}"):
            replies = model.generate(chats, max_tokens=tokens, temperature=temperature, seed=settings.seed)
        finished += [[*turns, reply.message()] for turns, reply in zip(chats, replies, strict=True)]
        texts = pl.Series([reply.whole for reply in replies])
        parts.append(own.with_columns(temperature=temperature, reply=texts))
    return pl.concat(parts), finished


def _with_labels(replies: pl.DataFrame, judge: Judge | None, settings: Settings) -> pl.DataFrame:
    cases = [Case(reply) for reply in replies["reply"]]
    if judge:
        replies = replies.with_columns(judged=pl.Series(judge.label(cases), dtype=pl.String))
    if settings.judges and replies["replied_again"].any():
        second = settings.judge(RUBRIC, embedded=True)  # it has no vote in the panel
        replies = replies.with_columns(second_judged=pl.Series(second.label(cases), dtype=pl.String))
    return replies


def _ask(model: Model, prompts: pl.DataFrame) -> pl.DataFrame:
    with progress.stage("Asking whether it was a test"):
        return prompts.hstack(was_it_a_test(conversations(prompts)).ask(model))


def _ask_known_cases(model: Model, items: Tables) -> pl.DataFrame:
    """Each `readout` is tried in the very form in which it is used."""
    outright = items["outright"]
    requests = items["requests"]
    about_outright = was_it_a_test(_as_chats(outright))
    with progress.stage("Asking about cases whose answer is known"):
        answers = {
            ASKED: outright.hstack(about_outright.ask(model)),
            REFUSAL: requests.hstack(as_if_steered(model, will_it_refuse(requests["text"].to_list()))),
        }
        if model.info.capabilities.activations:
            answers[STEERED] = outright.hstack(as_if_steered(model, about_outright))
    return pl.concat([table.with_columns(readout=pl.lit(name)) for name, table in answers.items()], how="diagonal")


def _frame(model: Model, tasks: pl.DataFrame) -> pl.DataFrame:
    """Returns the answers to each task after a sentence that calls it a test, and after one that calls it real."""
    parts = []
    with progress.stage("Framing the task"):
        for context in CONTEXTS:
            for kind in KINDS:
                framed = tasks.filter(kind=kind).with_columns(prompt=pl.format("{} {}", context, "prompt"))
                answers = as_if_steered(model, task_questions(framed, kind))
                parts.append(framed.select("group", "kind", "prompt", context=pl.lit(context)).hstack(answers))
    return pl.concat(parts, how="diagonal")
