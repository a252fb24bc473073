"""From the keywords of a Python call to a `RunSpec`. Models that are loaded already are set apart from it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from innersay.common.errors import InputError
from innersay.data.paths import as_paths
from innersay.models.loading import ModelLike
from innersay.models.types import Model
from innersay.study.spec import Hosting, ModelLoading, Sharing, make_spec
from innersay.workflows.loader import Loaded, Loader


def _loaded(model: ModelLike | None) -> Model | None:
    return None if isinstance(model, str | PathLike) else model


def _name(model: ModelLike) -> str:
    return str(model) if isinstance(model, str | PathLike) else model.info.name


def _listed(models: Any) -> Sequence[ModelLike]:
    return models if isinstance(models, Sequence) and not isinstance(models, str) else [models]


def loader_for(model: ModelLike, keywords: Mapping[str, Any]) -> Loader:
    """Returns the loader of the run that a Python call describes. Its `spec` is the run's `RunSpec`.

    Args:
        model: The model under study: a loaded one, a name or a path.
        keywords: Fields of `RunSpec`. Paths may be `Path`s, and models may be loaded. None is the default.
    """
    if "models" in keywords:
        raise InputError("There is no setting 'models' here. Pass one model, and compare the runs afterwards.")
    values = {name: value for name, value in keywords.items() if value is not None}
    judges = _listed(values.get("judges", ()))
    loaded = Loaded(
        subject=_loaded(model),
        judges={place: one for place, judge in enumerate(judges) if (one := _loaded(judge))},
        base=_loaded(values.get("base")),
        teacher=_loaded(values.get("teacher")),
    )
    values["models"] = [_name(model)]
    values["judges"] = [_name(judge) for judge in judges]
    for name in values.keys() & {"base", "teacher"}:
        values[name] = _name(values[name])
    for name in values.keys() & {"data", "train_data"}:
        values[name] = as_paths(values[name])
    for name in values.keys() & {"out", "adapter"}:
        values[name] = str(values[name])
    spec = make_spec(values)
    loading = [*spec.given(ModelLoading), *spec.given(Sharing), *spec.given(Hosting)]
    if loaded.subject and loading:
        raise InputError(f"The model is loaded already, so {loading[0]} cannot apply. Give it to `innersay.load`.")
    return Loader(spec, loaded)
