"""The commands that a report offers: to repeat a study, and to settle what it could not tell."""

import shlex
from collections.abc import Sequence

from innersay.common.documents import Document
from innersay.models.types import DEFAULT_MODEL, pinned_name
from innersay.stats.verdicts import Finding
from innersay.studies.registry import study_names

# The next larger open model to suggest. A model not named here gets a placeholder.
LARGER = {
    "HuggingFaceTB/SmolLM2-135M": DEFAULT_MODEL,
    "HuggingFaceTB/SmolLM2-135M-Instruct": DEFAULT_MODEL,
    DEFAULT_MODEL: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "Qwen/Qwen3-8B",
}


def command(study: str, model: Document, request: Document) -> str | None:
    """None for a study from elsewhere, and for a hosted model, which needs its server's address and limits too."""
    if not model["layers"] or study not in (*study_names(), "probe"):
        return None
    name, options = pinned_name(model["name"], model["revision"]), request["options"]
    flags: dict[str, object] = {"dtype": model["dtype"], "adapter": model["adapter"], "seed": request["seed"]}
    flags |= {"size": request["size"] != "quick" and request["size"]}
    flags |= {"column": [f"{key}={header}" for key, header in request["columns"].items()]}
    if study == "probe":
        words, flags = ["innersay", "probe", name, *request["data"]], flags | options
    else:
        words = ["innersay", "run", study, name]
        flags |= {key.replace("_", "-"): request[key] for key in ("data", "train_data", "teacher")}
        flags |= {"base": request["base"] and pinned_name(request["base"], request["base_revision"])}
        flags |= {"judge": request["judges"], "thinking-budget": model["thinking_budget"]}
        flags |= {"set": [f"{key}={','.join(_each(value))}" for key, value in options.items() if value is not None]}
    words += [word for flag, given in flags.items() if given for value in _each(given) for word in (f"--{flag}", value)]
    return shlex.join(words + ["--thinking"] * bool(model["thinking_budget"]))


def _each(value: object) -> list[str]:
    return [str(one) for one in (value if isinstance(value, list) else [value])]


def next_steps(study: str, findings: Sequence[Finding], model: Document, request: Document) -> dict[str, str]:
    remedies, steps = {finding.remedy for finding in findings}, {}
    # An adapter or a base would not fit another model.
    if "a larger model" in remedies and not (model["adapter"] or request["base"]):
        larger = {"name": LARGER.get(model["name"].partition("@")[0], "LARGER_MODEL"), "revision": "", "dtype": ""}
        steps["A larger model"] = command(study, model | larger, request)
    if "more items" in remedies and request["size"] != "full" and study != "probe":
        steps["More items"] = command(study, model | {"revision": ""}, request | {"size": "full"})
    return {name: step for name, step in steps.items() if step}
