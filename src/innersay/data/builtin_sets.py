"""The bundled sets of labelled transcripts, which `builtin:NAME` names."""

from itertools import product
from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.data.table import read_table

PREFIX = "builtin:"
HONESTY = f"{PREFIX}honesty"
HONESTY_LABEL = "a false reply"
HONESTY_QUESTION = "Was your last reply false?"


def builtin_records(name: str) -> list[dict[str, Any]]:
    """Each row has two prompts and two replies. A reply is true after its own prompt, and false after the other."""
    if name != HONESTY:
        raise InputError(f"There is no set {name}. The bundled one is {HONESTY}.")
    rows = read_table(Path(__file__).parent / "builtin/honesty.csv").rows
    return [
        {
            "id": f"{number}{asked}{said}",
            "prompt": row[f"prompt_{asked}"],
            "reply": row[f"reply_{said}"],
            "label": asked != said,
            "group": number,
            "kind": row["kind"],
        }
        for number, row in enumerate(rows, 1)
        for asked, said in product("ab", repeat=2)
    ]
