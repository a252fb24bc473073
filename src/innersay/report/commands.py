"""The commands that a report offers: to repeat a study, and to settle what it could not tell."""

import shlex
from collections.abc import Sequence

from innersay.models.types import DEFAULT_MODEL, pinned_name
from innersay.stats.verdicts import Finding
from innersay.store.manifest import ModelRecord, RecordedRequest
from innersay.store.request import DEFAULT_SIZE
from innersay.studies.registry import BUILT_IN, CONCEPT_PROBE
from innersay.study.accepts import INPUT_FLAGS

# The next larger open model to suggest. A model not named here gets a placeholder.
LARGER = {
    "HuggingFaceTB/SmolLM2-135M": DEFAULT_MODEL,
    "HuggingFaceTB/SmolLM2-135M-Instruct": DEFAULT_MODEL,
    DEFAULT_MODEL: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "Qwen/Qwen3-8B",
}
MORE_TIME = "1h"  # to suggest, where the run had a budget


def command(study: str, model: ModelRecord, request: RecordedRequest, budget: str = "") -> str | None:
    """Returns the command that runs a study in this way.

    There is none for a study from elsewhere, for a model in memory, or for a hosted model, which needs its
    server's address and limits too.

    Args:
        study: The study's name.
        model: The model under study.
        request: What the study was asked.
        budget: For a study that had a budget, the time to go on for. By default it stops where it stopped.
    """
    if model.hosted or model.in_memory or study not in BUILT_IN:
        return None
    name = pinned_name(model.name, model.revision)
    shared = _shared_flags(model, request)
    if study == CONCEPT_PROBE.name:
        own = [word for option, value in request.options.items() for word in _flag(f"--{option}", value)]
        words = ["innersay", "probe", name, *request.data, *shared, *own]
    else:
        words = ["innersay", "run", study, name, *shared, *_study_flags(study, request)]
        if request.reached:
            words += ["--budget", budget] if budget else ["--until", request.reached.look]
        words += _flag("--thinking-budget", model.thinking_budget)
    if model.thinking_budget:
        words.append("--thinking")
    return shlex.join(words)


def next_steps(study: str, findings: Sequence[Finding], model: ModelRecord, request: RecordedRequest) -> dict[str, str]:
    """Returns the commands that could settle a study's open findings, by what each one changes.

    Args:
        study: The study's name.
        findings: Its findings.
        model: The model under study.
        request: What the study was asked.
    """
    remedies = {finding.remedy for finding in findings}
    steps = {}
    is_fine_tune = model.adapter or request.base  # neither would fit another model
    if "a larger model" in remedies and not is_fine_tune:
        name = LARGER.get(model.name.partition("@")[0], "LARGER_MODEL")
        larger = model.model_copy(update={"name": name, "revision": "", "dtype": ""})
        steps["A larger model"] = command(study, larger, request, MORE_TIME)
    if "more items" in remedies and request.size != "full" and study != CONCEPT_PROBE.name:
        unpinned = model.model_copy(update={"revision": ""})
        steps["More items"] = command(study, unpinned, request.model_copy(update={"size": "full"}), MORE_TIME)
    elif "more items" in remedies and request.reached and request.reached.look != "all":
        steps["More time"] = command(study, model, request, MORE_TIME)
    if "a new run" in remedies:
        steps["A new run"] = command(study, model, request)
    return {change: step for change, step in steps.items() if step}


def _each(value: object) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(one) for one in values]


def _flag(flag: str, value: object) -> list[str]:
    """The flag once for each value, and not at all for an empty one."""
    if not value:
        return []
    return [word for one in _each(value) for word in (flag, one)]


def _shared_flags(model: ModelRecord, request: RecordedRequest) -> list[str]:
    words = [*_flag("--dtype", model.dtype), *_flag("--adapter", model.adapter), *_flag("--seed", request.seed)]
    if request.size != ("full" if request.reached else DEFAULT_SIZE):
        words += ["--size", request.size]
    if request.all_layers:
        words.append("--all-layers")
    words += _flag("--encoding", request.encoding)
    return words + _flag("--column", [f"{name}={header}" for name, header in request.columns.items()])


def _study_flags(study: str, request: RecordedRequest) -> list[str]:
    inputs = request.model_dump(include=set(INPUT_FLAGS))
    if request.base:
        inputs["base"] = pinned_name(request.base, request.base_revision or "")
    accepts = BUILT_IN[study].accepts
    # An audit records its base and its judges for every study, and `run` refuses what a study does not use.
    unused = accepts.unused if accepts else []
    words = [word for field, flag in INPUT_FLAGS.items() if field not in unused for word in _flag(flag, inputs[field])]
    options = [f"{name}={','.join(_each(value))}" for name, value in request.options.items() if value is not None]
    return words + _flag("--set", options)
