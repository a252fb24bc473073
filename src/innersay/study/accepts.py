"""What a study accepts from the user, and the one check that nothing given is left unused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.columns import Column, check_column_names
from innersay.store.request import StudyRequest
from innersay.study.options import Options, parse_options

# The fields of a request that only some studies use, with their flags.
INPUT_FLAGS = {
    "data": "--data",
    "train_data": "--train-data",
    "judges": "--judge",
    "base": "--base",
    "teacher": "--teacher",
}


@dataclass(frozen=True)
class Accepts:
    """The inputs that a study uses. `Accepts()` is a study that takes only a model, a size and a seed.

    Attributes:
        data: The columns that it reads from --data files, if it takes any.
        train_data: The same for --train-data.
        options: Its subclass of `Options`, for --set.
        judges: Whether it labels replies, and so takes --judge.
        base: Whether it takes --base, the model that the subject was fine-tuned from.
        teacher: Whether it takes --teacher, a model that writes training examples.
    """

    data: Sequence[Column] = ()
    train_data: Sequence[Column] = ()
    options: type[Options] = Options
    judges: bool = False
    base: bool = False
    teacher: bool = False

    @property
    def unused(self) -> list[str]:
        """The fields of a request that have no effect on the study."""
        return [name for name in INPUT_FLAGS if not getattr(self, name)]


def check_request(request: StudyRequest, studies: Mapping[str, Accepts]) -> None:
    """Refuses what none of the studies would use.

    Args:
        request: What the user gave.
        studies: What each study of the run accepts, by its name.
    """
    names = ", ".join(studies)
    for field, flag in INPUT_FLAGS.items():
        used = any(field not in accepts.unused for accepts in studies.values())
        if used or not getattr(request, field):
            continue
        if field == "judges":  # Scripts give every study the same judge, and a spare one changes no result.
            progress.say(f"Warning: the {names} study labels no replies, so --judge has no effect.")
        else:
            raise InputError(f"The {names} study does not use {flag}. Leave it out.")
    for accepts in studies.values():
        parse_options(accepts.options, request.options)
        _check_columns(request, accepts)


def _check_columns(request: StudyRequest, accepts: Accepts) -> None:
    columns: list[Column] = []
    if request.data:
        columns += accepts.data
    if request.train_data:
        columns += accepts.train_data
    check_column_names(request.columns, columns)
    if request.encoding and not columns:
        raise InputError("--encoding is for a file of your own, and none is named. Name one, or leave it out.")
