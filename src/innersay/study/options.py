"""A study's own options, which the user gives as --set NAME=VALUE."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from innersay.common.errors import InputError
from innersay.store.request import Size


class Options(BaseModel):
    """The base of a study's options. Each is a pydantic field, and its description is shown by --help."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SweepOptions(Options):
    """The options of a study that steers."""

    sweep: Literal["log-odds", "judged"] | None = Field(
        None, description="What steering measures: log-odds or judged. Default: judged, except in a smoke run."
    )

    def judged(self, size: Size) -> bool:
        """Returns whether the sweep's outcome is judged replies, provided that the judge is trusted.

        Args:
            size: The run's size, which decides where the option is not set.
        """
        if self.sweep is None:
            return size != "smoke"
        return self.sweep == "judged"


OwnOptions = TypeVar("OwnOptions", bound=Options)


def parse_options(kind: type[OwnOptions], given: Mapping[str, Any]) -> OwnOptions:
    """Returns the options with their types checked and their defaults filled in.

    Args:
        kind: The study's subclass of `Options`.
        given: The user's values by name, as text or already typed.
    """
    try:
        return kind(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        known = ", ".join(kind.model_fields) or "none"
        problem = "there is no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
        name = fault["loc"][0] if fault["loc"] else ", ".join(given)
        raise InputError(f"--set {name}: {problem}. This study's options are: {known}.") from None
