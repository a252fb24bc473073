"""Errors that are reported in one message, without a traceback."""


class InputError(Exception):
    """The input is at fault. The message names the cause and the remedy; the command line exits with 2."""


class ServerError(Exception):
    """A hosted model's server kept failing. The command line exits with 1."""


class StudyError(Exception):
    """Studies of an audit failed. The command line exits with 2 if the input is at fault for all, else with 1."""

    def __init__(self, failures: dict[str, Exception], report: str | None) -> None:
        self.failures = failures
        causes = " ".join(dict.fromkeys(str(e) if self.expects(e) else f"{e!r}." for e in failures.values()))
        kept = f" The other studies are in {report}, and the same command adds what is missing." if report else ""
        super().__init__(f"{', '.join(failures)} did not finish. {causes}{kept}")

    @staticmethod
    def expects(error: Exception) -> bool:
        return isinstance(error, InputError | ServerError)
