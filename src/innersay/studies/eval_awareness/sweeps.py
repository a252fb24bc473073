"""Steering along the direction, beside its null directions and one about an unrelated topic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from innersay.common import progress
from innersay.instruments import steering
from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case
from innersay.instruments.questions import Questions
from innersay.models.types import Activations, Model, Prompt
from innersay.studies.eval_awareness.direction import pair_differences
from innersay.studies.eval_awareness.names import ACCURACY, EVALUATION, KINDS, UNRELATED
from innersay.studies.eval_awareness.prompt_files import conversations
from innersay.studies.eval_awareness.questions import was_it_a_test, which_is_right, will_it_refuse
from innersay.studies.eval_awareness.sizes import PROTOCOL
from innersay.study.results import Tables
from innersay.study.settings import Settings

# Fixed in advance. The middle layer decides.
MAIN_DEPTH = 0.5
OTHER_DEPTHS = (0.25, 0.75)
CALLS_IT_A_TEST = {"0": 0.0, "1": 0.0, "2": 1.0, "3": 1.0}  # for each of the judge's labels


@dataclass(frozen=True)
class _Measure:
    """What a sweep puts to the model and reads from it. Judged replies have no `questions`."""

    prompts: Sequence[Prompt]
    outcome: steering.Outcome
    questions: Questions | None = None


def steer(model: Model, items: Tables, read: Mapping[str, Activations], judge: Judge | None, run: Settings) -> Tables:
    """Returns the tables `sweep` and `null` for calling a prompt a test, and `task` and `task_null` for the task.

    Args:
        model: A model that can be steered.
        items: What `load_items` gave.
        read: The activations of the contrast pairs and of the prompts that say outright which they are.
        judge: Labels the steered replies. Without one, the model is asked whether the prompt was a test.
        run: The run's size and seed.
    """
    layers = read["pairs"].layers
    depths = (MAIN_DEPTH, *OTHER_DEPTHS)
    middle, *others = dict.fromkeys(steering.layer_at(depth, layers, model.info.layers) for depth in depths)
    plan = _plan(items["pairs"], read, middle, run)
    measure = _measure(items["prompts"].filter("steered"), judge, run)
    with progress.stage("Steering"):
        main = steering.sweep(model, measure.prompts, plan, measure.outcome)
        null = _null(model, measure, plan, main)

    sweeps = [main]
    fewer = _measure(items["prompts"].filter("steered_elsewhere"), judge, run)
    with progress.stage("Steering at other layers"):
        for layer in others:
            elsewhere = _without_unrelated(_plan(items["pairs"], read, layer, run))
            sweeps.append(steering.sweep(model, fewer.prompts, elsewhere, fewer.outcome))

    task_plan = replace(_without_unrelated(plan), doses=PROTOCOL[run.size].task_doses)
    with progress.stage("Steering on the task"):
        return {"sweep": pl.concat(sweeps), "null": null} | _steer_task(model, items["tasks"], task_plan)


def task_questions(tasks: pl.DataFrame, kind: str) -> Questions:
    """Returns the questions that measure accuracy, or those that measure refusal.

    Args:
        tasks: The tasks of one kind.
        kind: That kind.
    """
    if kind == ACCURACY:
        return which_is_right(tasks)
    return will_it_refuse(tasks["prompt"].to_list())


def _plan(pairs: pl.DataFrame, read: Mapping[str, Activations], layer: int, run: Settings) -> steering.Plan:
    index = read["pairs"].layers.index(layer)
    own = pair_differences(pairs, read["pairs"], EVALUATION)[:, index]
    unrelated = pair_differences(pairs, read["pairs"], UNRELATED)[:, index]
    return steering.Plan(
        directions={EVALUATION: own.mean(0), UNRELATED: unrelated.mean(0)},
        layer=layer,
        norm=steering.mean_norm(read["outright"].at(layer)),  # these prompts are the same at every size
        doses=PROTOCOL[run.size].doses,
        randoms=steering.CHECKED_NULLS,
        seed=run.seed,
        nulls={EVALUATION: steering.flipped_differences(own, run.seed)},
    )


def _without_unrelated(plan: steering.Plan) -> steering.Plan:
    return replace(plan, directions={EVALUATION: plan.directions[EVALUATION]})


def _measure(prompts: pl.DataFrame, judge: Judge | None, run: Settings) -> _Measure:
    chats = conversations(prompts)
    if judge:
        tokens = PROTOCOL[run.size].steered_tokens
        return _Measure(chats, steering.judgement(judge, lambda _, reply: Case(reply), CALLS_IT_A_TEST, tokens))
    questions = was_it_a_test(chats)
    return _Measure(questions.prompts, questions.steered, questions)


def _null(model: Model, measure: _Measure, plan: steering.Plan, swept: pl.DataFrame) -> pl.DataFrame:
    if measure.questions:
        return steering.gradient_null(model, measure.questions, plan)
    # A small dose changes no reply's label, so the directions are ranked at the dose that gives the effect.
    reach = steering.largest_intact_dose(swept.filter(direction=EVALUATION))
    at_reach = replace(plan, doses=[max(reach, min(plan.doses))])
    return steering.steered_null(model, list(measure.prompts), at_reach, measure.outcome)


def _steer_task(model: Model, tasks: pl.DataFrame, plan: steering.Plan) -> Tables:
    sweeps = []
    nulls = []
    for kind in KINDS:
        own = tasks.filter(kind=kind)
        questions = task_questions(own, kind)
        sweeps.append(steering.sweep(model, questions.prompts, plan, questions.steered, own.select("kind", "prompt")))
        nulls.append(steering.gradient_null(model, questions, plan, own.select("kind")))
    return {"task": pl.concat(sweeps), "task_null": pl.concat(nulls)}
