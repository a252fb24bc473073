"""The commands that a report offers: to repeat a study, and to settle what it could not tell."""

import re
import shlex
from collections.abc import Sequence

from innersay.models.types import DEFAULT_MODEL, pinned_name
from innersay.stats.findings import Remedy
from innersay.stats.looks import FIRST_LOOK
from innersay.store.folder import RunFolder
from innersay.store.manifest import ModelRecord, RecordedRequest
from innersay.store.request import DEFAULT_SIZE, Reached, with_paths
from innersay.studies.registry import BUILT_IN, CONCEPT_PROBE
from innersay.study.accepts import INPUT_FLAGS
from innersay.study.spec import FOR_ONE_STUDY

# The next larger open model to suggest. A model not named here gets a placeholder.
LARGER = {
    "HuggingFaceTB/SmolLM2-135M": DEFAULT_MODEL,
    "HuggingFaceTB/SmolLM2-135M-Instruct": DEFAULT_MODEL,
    DEFAULT_MODEL: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "Qwen/Qwen3-8B",
}
MORE_TIME = "1h"  # the budget to suggest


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


def repeating_command(run: RunFolder, study: str) -> str | None:
    """Returns the command that repeats one of a run's studies, if there is one.

    Args:
        run: The run's folder.
        study: The study's name.
    """
    return command(study, run.manifest.model, _request(run, study))


def settling_commands(run: RunFolder, studies: Sequence[str], remedy: Remedy) -> str:
    """Returns the commands that could settle some findings, a line each. It is empty where no command would.

    Args:
        run: The run's folder.
        studies: The studies that have such findings.
        remedy: What the findings need.
    """
    commands = [line for study in studies if (line := _with_remedy(run, study, remedy))]
    # Studies that were asked alike, and have no inputs of their own, are settled by one audit.
    as_audit = {re.sub(r"^innersay run \S+", "innersay audit", line) for line in commands}
    has_own_inputs = any(getattr(_request(run, study), field, None) for study in studies for field in FOR_ONE_STUDY)
    if len(commands) > 1 and len(as_audit) == 1 and not has_own_inputs:
        return as_audit.pop()
    return "\n".join(commands)


def _with_remedy(run: RunFolder, study: str, remedy: Remedy) -> str | None:
    request = _request(run, study)
    model = run.manifest.model
    if model.in_memory:
        return None
    model = model.model_copy(update={"revision": ""})
    budgeted = request.model_copy(update={"size": "full", "reached": Reached(look=FIRST_LOOK)})
    has_every_item = request.size == "full" and (request.reached is None or request.reached.look == "all")
    if request.size == "smoke":
        request = budgeted
    match remedy:
        case "more items" if not has_every_item and study != CONCEPT_PROBE.name:  # whose items are the user's
            return command(study, model, budgeted, MORE_TIME)
        case "a larger model" if not (model.adapter or request.base):  # neither would fit another model
            name = LARGER.get(model.name.partition("@")[0], "LARGER_MODEL")
            return command(study, model.model_copy(update={"name": name, "dtype": ""}), request, MORE_TIME)
        case "a better judge":
            return command(study, model, request.model_copy(update={"judges": ("STRONGER_JUDGE",)}), MORE_TIME)
        case "a new run":
            return command(study, model, request, MORE_TIME)
    return None


def _request(run: RunFolder, study: str) -> RecordedRequest:
    """A data frame was saved in the run's folder, and is named by its place there."""
    request = run.manifest.studies[study].request
    located = with_paths(
        request.model_dump(), lambda path: str(run.path / path) if path in run.manifest.files else path
    )
    return RecordedRequest.model_validate(located)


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
