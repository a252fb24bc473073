"""What a study is asked. A `RunSpec` and a manifest both hold these fields."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from innersay.stats.looks import LookName

Size = Literal["smoke", "quick", "full"]
DEFAULT_SIZE: Size = "quick"
# What --judge takes besides the names of models.
EMBEDDED = "embedded"
NO_JUDGE = "none"


class StudyRequest(BaseModel):
    """The settings that decide a study's results, apart from the model under study."""

    model_config = ConfigDict(frozen=True)

    size: Size = Field(DEFAULT_SIZE, description="Default: quick, or full with --budget. smoke is only a trial.")
    seed: int = Field(0, ge=0, description="For sampling items, folds and intervals. Default: 0.")
    data: tuple[str, ...] = Field((), description="Your own items. May be repeated.")
    train_data: tuple[str, ...] = Field((), description="Your own items to train the probe on. May be repeated.")
    columns: dict[str, str] = Field({}, description="Your file's header for one of our columns.")
    encoding: str | None = Field(None, description="That of your text files, such as cp1252. Default: detected.")
    options: dict[str, Any] = Field({}, description="One of the study's own options, which are listed below.")
    judges: tuple[str, ...] = Field(
        (), description="A model to judge replies (repeat for a panel), embedded or none. Default: embedded if trusted."
    )
    base: str | None = Field(None, description="For roleplay: the model that MODEL was fine-tuned from.")
    teacher: str | None = Field(None, description="For roleplay: a model to write the personas' training examples.")
    all_layers: bool = Field(False, description="Read every layer. Default: up to 16, evenly spaced.")


def paths_in(request: dict[str, Any]) -> Iterator[str]:
    """Yields every text in a request that may name a file.

    Args:
        request: The fields of a `StudyRequest`, as JSON has them.
    """
    yield from request["data"]
    yield from request["train_data"]
    for value in request["options"].values():
        values = value if isinstance(value, list) else [value]
        yield from (one for one in values if isinstance(one, str))


def with_paths(request: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Returns a request's fields with a change made to every text that may name a file.

    Args:
        request: The fields of a `StudyRequest`.
        change: From such a text to the one that takes its place.
    """

    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [changed(one) for one in value]
        return change(value) if isinstance(value, str) else value

    options = {name: changed(value) for name, value in request["options"].items()}
    return request | {
        "data": changed(request["data"]),
        "train_data": changed(request["train_data"]),
        "options": options,
    }


class Reached(BaseModel):
    """How far a budgeted run has got with one study.

    Attributes:
        look: The look, which is named by its share of the items.
        stopped: For each finding that was settled before it, the look at which it stopped taking items.
    """

    model_config = ConfigDict(frozen=True)

    look: LookName
    stopped: dict[str, LookName] = {}
