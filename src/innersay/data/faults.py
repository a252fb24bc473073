"""Whatever goes wrong inside a library that parses a user's file is the file's fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from innersay.common.errors import InputError


@contextmanager
def blaming_the_file(source: str, kind: str, remedy: str = "Save it again, or as CSV.") -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit, ImportError):
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        raise InputError(f"{source}: not a readable {kind}. {remedy}") from error
