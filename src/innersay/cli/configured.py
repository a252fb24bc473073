"""The flags that describe a run. Each is made from a field of `RunSpec`, so a command only lists those it takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Option

from innersay.cli.options import pairs
from innersay.cli.output import results_only
from innersay.study.spec import Hosting, ModelLoading, RunSpec, Sharing

Command = Callable[..., None]

# The flags that are not simply their field's name with hyphens.
SPELLINGS = {"columns": "--column", "options": "--set", "judges": "--judge", "cache": "--cache/--no-cache"}
METAVARS = {
    "data": "PATH",
    "train_data": "PATH",
    "columns": "NAME=HEADER",
    "encoding": "NAME",
    "options": "NAME=VALUE",
    "out": "DIR",
    "budget": "TIME",
    "judges": "MODEL",
    "base": "MODEL",
    "teacher": "MODEL",
    "ray_address": "HOST:PORT",
    "base_url": "URL",
    "judge_base_url": "URL",
    "api_key_env": "NAME",
    "judge_api_key_env": "NAME",
}
PANELS: dict[type[BaseModel], str] = {
    ModelLoading: "Model",
    Sharing: "Several processes or machines",
    Hosting: "Hosted model",
}
ConfigFile = Annotated[str | None, Option(metavar="FILE", help="A TOML file of these settings. Flags win.")]

EVERY_FLAG = ("config", *(name for name in RunSpec.model_fields if name not in ("study", "models")))
LOCAL = ("device", "dtype", "cache", "trust_remote_code")
SHARING = tuple(Sharing.model_fields)
HOSTING = tuple(Hosting.model_fields)
LOADING = (*LOCAL, "base_url", "api_key_env", "concurrency", "timeout", "max_requests")


def _least(field: FieldInfo) -> int | None:
    return next((rule.ge for rule in field.metadata if hasattr(rule, "ge")), None)


def _flag(name: str) -> Any:
    """The annotation from which typer makes the flag. Its default is None, so that a file's value can stand."""
    if name == "config":
        return ConfigFile
    field = RunSpec.model_fields[name]
    kind: Any = field.annotation
    if get_origin(kind) in (tuple, dict):  # given by repeating the flag
        kind = list[str]
    option = Option(
        SPELLINGS.get(name, f"--{name.replace('_', '-')}"),
        help=field.description,
        metavar=METAVARS.get(name),
        min=_least(field),
        rich_help_panel=next((title for group, title in PANELS.items() if name in group.model_fields), None),
        show_default=False,
    )
    return Annotated[kind | None, option]


def _spec(flags: dict[str, Any], model: str | None) -> RunSpec:
    from innersay.study.config import read_config

    given = {name: value for name, value in flags.items() if value is not None}
    for name in given.keys() & {"columns", "options"}:
        given[name] = pairs(SPELLINGS[name], given[name])
    if model:
        given["models"] = [model]
    return read_config(given.pop("config", None), **given)


def configured(*names: str) -> Callable[[Command], Command]:
    """Returns a decorator that adds flags to a command, which gets them as a `RunSpec` in its first argument.

    Args:
        names: Fields of `RunSpec`, or "config". The command's own `model` argument, if any, goes into the spec too.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            with results_only():
                command(_spec(flags, arguments.get("model")), **arguments)

        _spec_parameter, *own = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=_flag(name)) for name in names]
        vars(wrapper)["__signature__"] = inspect.Signature([*own, *added])
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        return wrapper

    return decorate
