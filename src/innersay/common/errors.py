"""Errors that are reported in one message, without a traceback."""


class InputError(Exception):
    """The input is at fault. The message names the cause and the remedy; the command line exits with 2."""


class CapReached(InputError):
    """No more requests may be sent. That ends a budgeted run as the end of its time does."""


class Unwritable(InputError):
    """A model's chat template cannot write a conversation. A scan goes on without that one."""


class ServerError(Exception):
    """A hosted model's server kept failing. The command line exits with 1."""


class StudyError(Exception):
    """Studies of an audit failed. The command line exits with 2 if the input is at fault for all, else with 1.

    Attributes:
        failures: What each failed study raised, by its name.
    """

    def __init__(self, failures: dict[str, Exception], report: str | None) -> None:
        self.failures = failures
        causes = dict.fromkeys(_cause(error) for error in failures.values())
        sentences = [f"{', '.join(failures)} did not finish.", *causes]
        if report:
            sentences.append(f"The other studies are in {report}, and the same command adds what is missing.")
        super().__init__(" ".join(sentences))


def is_expected(error: Exception) -> bool:
    """Returns whether an error's message is meant for the user, so that no traceback is needed.

    Args:
        error: What was raised.
    """
    return isinstance(error, InputError | ServerError)


def _cause(error: Exception) -> str:
    return str(error) if is_expected(error) else f"{error!r}."
