"""From the keywords of a Python call to a `RunSpec`. Models that are loaded already are set apart from it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from innersay.common.errors import InputError
from innersay.data.frames import is_frame
from innersay.data.paths import as_path, as_paths
from innersay.models.in_memory import check_two_models
from innersay.models.loading import ModelLike, as_it_is_now
from innersay.models.types import Model
from innersay.store.manifest import IN_MEMORY
from innersay.study.spec import Hosting, ModelLoading, Sharing, make_spec
from innersay.workflows.loader import Loaded, Loader


def _loaded(model: ModelLike | None) -> Model | None:
    return None if model is None or isinstance(model, str | PathLike) else as_it_is_now(model)


def _name(model: ModelLike, loaded: Model | None) -> str:
    return loaded.info.name if loaded else str(model)


def _helper_name(model: ModelLike, loaded: Model | None) -> str:
    """A run records only the names of its helpers, and that of one in memory must not lead to other weights."""
    is_in_memory = loaded and loaded.info.revision.startswith(IN_MEMORY)
    return f"{_name(model, loaded)} (in memory)" if is_in_memory else _name(model, loaded)


def listed(given: Any) -> Sequence[Any]:
    """Returns one value as a list of one, and several as they are.

    Args:
        given: A keyword's value.
    """
    return given if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def loader_for(model: ModelLike, keywords: Mapping[str, Any], tuned: ModelLike | None = None) -> Loader:
    """Returns the loader of the run that a Python call describes. Its `spec` is the run's `RunSpec`.

    Args:
        model: The model under study: a loaded one, a name or a path.
        keywords: Fields of `RunSpec`. Paths may be `Path`s, and models may be loaded. None is the default.
        tuned: For a diff, the model's fine-tune.
    """
    if model is None:
        raise InputError("The model is None. Pass a name, a folder, or what `innersay.load` returns.")
    if "models" in keywords:
        raise InputError("There is no setting 'models' here. Pass one model, and compare the runs afterwards.")
    values = {name: value for name, value in keywords.items() if value is not None}
    check_two_models(model, tuned)
    judges = listed(values.get("judges", ()))
    loaded = Loaded(
        subject=_loaded(model),
        judges={place: one for place, judge in enumerate(judges) if (one := _loaded(judge))},
        base=_loaded(values.get("base")),
        teacher=_loaded(values.get("teacher")),
        tuned=_loaded(tuned),
    )
    values["models"] = [_name(model, loaded.subject)]
    if tuned is not None:
        values["models"].append(_name(tuned, loaded.tuned))
    values["judges"] = [_helper_name(judge, loaded.judges.get(place)) for place, judge in enumerate(judges)]
    for name in values.keys() & {"base", "teacher"}:
        values[name] = _helper_name(values[name], getattr(loaded, name))
    for name in values.keys() & {"data", "train_data"}:
        values[name] = as_paths(values[name])
    if isinstance(values.get("options"), Mapping):
        values["options"] = {name: as_path(one) if is_frame(one) else one for name, one in values["options"].items()}
    for name in values.keys() & {"out", "adapter"}:
        values[name] = str(values[name]) if isinstance(values[name], PathLike) else values[name]
    spec = make_spec(values)
    loading = [*spec.given(ModelLoading), *spec.given(Sharing), *spec.given(Hosting)]
    if loaded.subject and loading:
        raise InputError(f"The model is loaded already, so {loading[0]} cannot apply. Give it to `innersay.load`.")
    return Loader(spec, loaded)
