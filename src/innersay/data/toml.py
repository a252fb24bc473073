"""TOML, for configurations and rubrics."""

import re
import tomllib
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.data.encoding import read_text

# The parser's memory grows with the square of a key's depth.
_DEEP_KEY = re.compile(
    r"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""", re.MULTILINE
)


def read_toml(path: str | Path) -> dict[str, Any]:
    text = read_text(path)
    too_deep = InputError(f"{path}: its keys or lists are nested too deeply, or a number is too long. Simplify it.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from None
    except (RecursionError, ValueError):
        raise too_deep from None
