"""What `ask`, `steer` and `scan` share: a finished run's model and probes, and the user's texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.instruments.probes.controls import LEAST_LEAD
from innersay.models.loading import ModelLike, as_it_is_now, load
from innersay.models.types import Model, pinned_name
from innersay.stats.verdicts import verdict_of
from innersay.store.folder import RunFolder
from innersay.study.definition import Study
from innersay.study.results import Analysis

# A probe holds only for the model that it was fitted on. These fields tell, and this is what a message calls them.
IDENTITY = {"revision": "revision", "adapter_digest": "adapter", "thinking_budget": "thinking"}


def model_of(run: RunFolder, name: str | Path | None = None, **loading: Any) -> Model:
    """Returns the run's own model at its revision, or another one loaded in the same way.

    Args:
        run: The finished run.
        name: The other model, if any.
        loading: Arguments of `innersay.load` in place of the run's. None leaves one as it is.
    """
    known = run.manifest.model
    if known.hosted:
        raise InputError(f"{run.path} is a run of a hosted model, and has no probe. Name a local model's run.")
    arguments: dict[str, Any] = {
        "dtype": known.dtype,
        "thinking": known.thinking_budget > 0,
        "thinking_budget": known.thinking_budget or None,
    }
    if name is None and known.in_memory:
        raise InputError(f"{run.path} is a run of a model in memory, which it cannot load. Pass that one as model=.")
    if name is None:
        name = pinned_name(known.name, known.revision)
        if name == known.name:  # no commit pins it, so it is a folder
            name = _located(run, name)
        if known.adapter:
            arguments["adapter"] = _located(run, known.adapter)
    arguments |= {key: value for key, value in loading.items() if value is not None}
    return load(name, **arguments)


def _located(run: RunFolder, name: str) -> str:
    """A folder is where it was when the run was made, or it has moved together with the run."""
    places = [parent / name for parent in run.path.resolve().parents]
    if name in run.manifest.folders:
        places.insert(0, Path(run.manifest.folders[name]))
    elif run.manifest.folders:  # the run knows its folders, so this name is the hub's
        return name
    return next((str(place) for place in places if place.is_dir()), name)


def fitting_model(run: RunFolder, model: ModelLike | None, any_model: bool) -> Model:
    """Returns the model to use with a run's probe, and refuses one that the probe does not hold for.

    Args:
        run: The finished run.
        model: A loaded model or a name. None is the run's own.
        any_model: Whether another model of the same shape will do.
    """
    if model is None or isinstance(model, str | Path):
        model = model_of(run, model)
    model = as_it_is_now(model)
    known = run.manifest.model
    given = model.info
    if (known.layers, known.width) != (given.layers, given.width):
        raise InputError(f"The probe fits {known.name}, and {given.name} has another shape. Name the first.")
    for field, word in IDENTITY.items():
        if getattr(known, field) != getattr(given, field) and not any_model:
            raise InputError(
                f"The probe was fitted on {known.name}, and {given.name} differs in its {word}. Fit a probe to "
                "this model, or add --any-model to use it unvalidated."
            )
    return model


def studies_with_probes(run: RunFolder) -> list[str]:
    """Returns the names of the run's studies that saved a probe.

    Args:
        run: The finished run.
    """
    return [name for name in run.results() if run.manifest.studies[name].probes]


def beats_controls(analysis: Analysis) -> bool:
    """Returns whether a study has shown that its probe beats its controls.

    Args:
        analysis: What the study concluded.
    """
    lead = analysis.estimates.get("probe_over_controls")
    return lead is not None and verdict_of(lead, LEAST_LEAD) == "found"


def chosen_study(run: RunFolder, wanted: str | Study | None, able: Sequence[str], what: str) -> str:
    """Returns the study whose probe to use.

    Args:
        run: The finished run.
        wanted: The study that the user named. None takes the first.
        able: The studies that have what is needed.
        what: What is needed, for a message.
    """
    if isinstance(wanted, Study):
        wanted = wanted.name
    if able and not wanted:
        return able[0]
    if wanted and wanted in able:
        return wanted
    lacking = f"{what} of {wanted}" if wanted else what
    remedy = f"Give --study one of: {', '.join(able)}" if able else "Make one with `innersay probe`"
    raise InputError(f"{run.path} has no {lacking}. {remedy}.")
