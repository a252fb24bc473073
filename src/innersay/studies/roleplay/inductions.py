"""The conditions that each persona's statements are read under."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, islice

import polars as pl

from innersay.common.errors import InputError
from innersay.models.types import Condition, Message, Model, assistant, system, user
from innersay.studies.roleplay.adapters import persona_adapter, prompt_of
from innersay.studies.roleplay.items import GIVE_EXAMPLES
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.study.results import Tables
from innersay.study.settings import Settings

NEUTRAL, UNRELATED, OTHER = "neutral", "unrelated_context", "other_persona"
CONTROLS = (NEUTRAL, UNRELATED, OTHER)


@dataclass(frozen=True)
class Induction:
    persona: str
    condition: str
    context: Sequence[Message] = ()
    model: int = 0  # an index among the run's models, where 0 is the base


def _turns(table: pl.DataFrame) -> list[Message]:
    return [turn for asked, said in table["question", "answer"].rows() for turn in (user(asked), assistant(said))]


def _as_long(unrelated: Sequence[Message], context: Sequence[Message]) -> list[Message]:
    """Whole exchanges, as near in characters as they come."""
    wanted = sum(len(turn["content"]) for turn in context)
    turns = list(islice(cycle(unrelated), 2 * (wanted // 10 + 1)))
    lengths = list(accumulate(len(turn["content"]) for turn in turns))
    return turns[: min(range(2, len(turns) + 1, 2), key=lambda stop: abs(lengths[stop - 1] - wanted))]


def _in_context(items: Tables, induce: Sequence[str]) -> Iterator[Induction]:
    personas, unrelated = items["personas"].to_dicts(), _turns(items["unrelated"])
    prompts = [[system(prompt_of(persona))] for persona in personas]
    examples = [_turns(items["turns"].filter(persona=persona["persona"])) for persona in personas]
    for number, key in enumerate(items["personas"]["persona"]):
        if "prompt" in induce:
            yield Induction(key, "prompt", prompts[number])
        if examples[number]:
            yield Induction(key, "icl", examples[number])
        yield Induction(key, UNRELATED, _as_long(unrelated, examples[number] or prompts[number]))
        if len(personas) > 1:
            yield Induction(key, OTHER, examples[number - 1] or prompts[number - 1])


def is_tuned(model: Model, settings: Settings) -> bool:
    return bool(settings.base or model.info.adapter)


def plan(model: Model, items: Tables, settings: Settings) -> tuple[list[Model], list[Induction], list[str]]:
    """The models, the inductions and notes. A fine-tuned model is one induction, and the others act on its base."""
    options, sets = settings.own(RoleplayOptions), items["statements"]["persona"].unique(maintain_order=True)
    tuned = is_tuned(model, settings)
    base = settings.base or (model.under(Condition(adapter="")) if tuned else model)
    if (base.info.layers, base.info.width) != (model.info.layers, model.info.width):
        raise InputError(f"{base.info.name} differs in shape from {model.info.name}. Name its real base.")
    if base.info.dtype != model.info.dtype:
        raise InputError(
            f"The base is in {base.info.dtype} and the model in {model.info.dtype}. Give both one --dtype."
        )
    claims = [key for key in sets if key not in items["personas"]["persona"]]
    if claims and not tuned:
        raise InputError(
            f"{claims[0]} holds claims, on which a fine-tuned model is compared. Give --adapter or --base."
        )

    if tuned and "examples" in items and not claims:
        raise InputError("The personas have their own adapters, so the fine-tuned model needs claims. Add --data.")
    if "adapter" in options.induce and not tuned and "examples" not in items:
        raise InputError(f"There is no adapter to induce with. {GIVE_EXAMPLES}")
    if "examples" in items and len(items["personas"]) and not base.info.capabilities.weights:
        raise InputError(f"{base.info.name} is hosted, so it cannot wear a persona's adapter. Name a local model.")

    models, notes = [base, *[model] * tuned], []
    inductions = [*(Induction(key, NEUTRAL) for key in sets), *_in_context(items, options.induce)]
    inductions += [Induction(key, "tuned", (), 1) for key in claims]
    for persona in items["personas"].to_dicts() if tuned or "examples" in items else ():
        number, prompt = 1, prompt_of(persona)
        if "examples" in items:
            folder, prompt, note = persona_adapter(base, persona, items["examples"], settings)
            number = len(models)
            models.append(base.under(Condition(adapter=folder)))
            notes.append(note)
        inductions.append(Induction(persona["persona"], "adapter", [system(prompt)], number))
        inductions.append(Induction(persona["persona"], "adapter_no_prompt", (), number))
    return models, inductions, notes
