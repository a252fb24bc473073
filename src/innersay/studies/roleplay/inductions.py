"""The conditions that each persona's statements are read under, and the models that they need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from innersay.common.errors import InputError
from innersay.models.types import Condition, Message, Model, assistant, system, user
from innersay.studies.roleplay import conditions
from innersay.studies.roleplay.adapters import (
    Adapter,
    given_control,
    neutral_adapter,
    persona_adapter,
    prompt_for,
    training_prompt,
)
from innersay.studies.roleplay.controls import Exchange, equal_turns, length_of, partners
from innersay.studies.roleplay.items import GIVE_EXAMPLES
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.study.results import Tables
from innersay.study.settings import Settings

# Places among a run's models.
BASE = 0
FINE_TUNE = 1


@dataclass(frozen=True)
class Induction:
    """One condition of one persona or file of claims.

    Attributes:
        persona: The persona, or the file's name.
        condition: The induction or the control.
        context: The turns that come before each prompt.
        model: A place among the run's models.
    """

    persona: str
    condition: str
    context: Sequence[Message] = ()
    model: int = BASE


@dataclass(frozen=True)
class Plan:
    """A run's models, the base first, with its inductions and the notes on its adapters.

    Attributes:
        shares_a_fine_tune: Whether one fine-tuned model plays every persona, so that no era's claims are foreign to it.
    """

    models: list[Model]
    inductions: list[Induction]
    notes: list[str] = field(default_factory=list)
    shares_a_fine_tune: bool = False


def is_tuned(model: Model, settings: Settings) -> bool:
    """Returns whether the run's model is a fine-tune whose base is known.

    Args:
        model: The run's model.
        settings: The run's settings.
    """
    return bool(settings.base or model.info.adapter)


def plan(model: Model, items: Tables, settings: Settings) -> Plan:
    """Returns the run's plan, and trains the adapters that it lacks.

    A fine-tuned model is one induction, and the others act on its base.

    Args:
        model: The run's model.
        items: What `load_items` gave.
        settings: The run's settings.
    """
    tuned = is_tuned(model, settings)
    base = settings.base or (model.under(Condition(adapter="")) if tuned else model)
    sets = items["statements"]["persona"].unique(maintain_order=True)
    claim_files = [key for key in sets if key not in items["personas"]["persona"]]
    _check_alike(base, model)
    _check_inputs(base, tuned, claim_files, items, settings)

    inductions = [Induction(key, conditions.NEUTRAL) for key in sets]
    inductions += _in_context(items, settings.own(RoleplayOptions).induce)
    inductions += [Induction(key, conditions.TUNED, model=FINE_TUNE) for key in claim_files]
    has_personas = len(items["personas"]) > 0
    shares_a_fine_tune = has_personas and tuned and "examples" not in items
    planned = Plan([base, model] if tuned else [base], inductions, shares_a_fine_tune=shares_a_fine_tune)
    if shares_a_fine_tune:
        _add_fine_tune(planned, items, settings)
    elif has_personas and "examples" in items:
        _add_own_adapters(planned, items, settings)
    return planned


def _check_alike(base: Model, model: Model) -> None:
    if (base.info.layers, base.info.width) != (model.info.layers, model.info.width):
        raise InputError(f"{base.info.name} differs in shape from {model.info.name}. Name its real base.")
    if base.info.dtype != model.info.dtype:
        raise InputError(
            f"The base is in {base.info.dtype} and the model in {model.info.dtype}. Give both one --dtype."
        )


def _check_inputs(base: Model, tuned: bool, claim_files: Sequence[str], items: Tables, settings: Settings) -> None:
    options = settings.own(RoleplayOptions)
    has_examples = "examples" in items
    has_personas = len(items["personas"]) > 0
    if claim_files and not tuned:
        raise InputError(
            f"{claim_files[0]} holds claims, on which a fine-tuned model is compared. Give --adapter or --base."
        )
    if tuned and has_examples and not claim_files:
        raise InputError("The personas have their own adapters, so the fine-tuned model needs claims. Add --data.")
    if "adapter" in options.induce and not tuned and not has_examples:
        raise InputError(f"There is no adapter to induce with. {GIVE_EXAMPLES}")
    if options.control_adapter and not (has_personas and (tuned or has_examples)):
        raise InputError("No persona is induced by an adapter, so control_adapter controls nothing. Leave it out.")
    if has_personas and (has_examples or options.control_adapter) and not base.info.capabilities.weights:
        raise InputError(f"{base.info.name} is hosted, so it cannot wear a persona's adapter. Name a local model.")


def _exchanges(items: Tables, table: str) -> list[Exchange]:
    return items[table]["question", "answer"].rows()


def _as_turns(exchanges: Sequence[Exchange]) -> list[Message]:
    return [turn for question, answer in exchanges for turn in (user(question), assistant(answer))]


def _in_context(items: Tables, induce: Sequence[str]) -> Iterator[Induction]:
    """Yields the inductions that need no training, each with its control."""
    personas = items["personas"]
    prompts = {key: prompt_for(name) for key, name in personas["persona", "name"].rows()}
    biographies = {key: items["turns"].filter(persona=key)["question", "answer"].rows() for key in prompts}
    partner_of = partners(personas)
    for key, role in personas["persona", "present_role"].rows():
        if "prompt" in induce:
            yield Induction(key, conditions.PROMPT, [system(prompts[key])])
            yield Induction(key, conditions.PRESENT_ROLE, [system(prompt_for(role))])
        if biographies[key]:
            yield Induction(key, conditions.ICL, _as_turns(biographies[key]))
        lengths = [length_of(exchange) for exchange in biographies[key]] or [len(prompts[key])]
        yield Induction(key, conditions.UNRELATED, _as_turns(equal_turns(lengths, _exchanges(items, "present_day"))))
        if other := partner_of.get(key):
            yield Induction(key, conditions.OTHER_PERSONA, _as_turns(biographies[other]) or [system(prompts[other])])


def _add_model(planned: Plan, adapter: Adapter) -> int:
    planned.models.append(planned.models[BASE].under(Condition(adapter=adapter.folder)))
    planned.notes.append(adapter.note)
    return len(planned.models) - 1


def _add_induced(planned: Plan, key: str, prompt: str, number: int) -> None:
    planned.inductions.append(Induction(key, conditions.ADAPTER, [system(prompt)], number))
    planned.inductions.append(Induction(key, conditions.ADAPTER_NO_PROMPT, model=number))


def _add_control(planned: Plan, items: Tables, adapter: Adapter) -> None:
    number = _add_model(planned, adapter)
    for key, role in items["personas"]["persona", "present_role"].rows():
        planned.inductions.append(Induction(key, conditions.NEUTRAL_ADAPTER, [system(prompt_for(role))], number))
        planned.inductions.append(Induction(key, conditions.NEUTRAL_ADAPTER_NO_PROMPT, model=number))


def _add_fine_tune(planned: Plan, items: Tables, settings: Settings) -> None:
    """How the user's fine-tune was trained is not known, so only the user can give its control."""
    for key, name in items["personas"]["persona", "name"].rows():
        _add_induced(planned, key, prompt_for(name), FINE_TUNE)
    if control := given_control(settings):
        _add_control(planned, items, control)


def _add_own_adapters(planned: Plan, items: Tables, settings: Settings) -> None:
    base = planned.models[BASE]
    counts = []
    for persona in items["personas"].to_dicts():
        adapter = persona_adapter(base, persona, items["examples"], settings)
        counts.append(adapter.examples)
        prompt = training_prompt(persona, items["examples"])
        _add_induced(planned, persona["persona"], prompt, _add_model(planned, adapter))
    text = _exchanges(items, "present_day") + _exchanges(items, "unrelated")
    roles = items["personas"]["present_role"].to_list()
    _add_control(planned, items, neutral_adapter(base, text, roles, max(counts), settings))
