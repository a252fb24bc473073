"""JSON documents."""

import json
import math
from collections.abc import Mapping
from typing import Any

Document = dict[str, Any]


def plain(value: Any) -> Any:
    """Returns a value as strict JSON would give it back: lists for tuples and arrays, and None for NaN.

    Args:
        value: Mappings, sequences, numbers and text, from Python or numpy.
    """
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def to_json(document: object) -> str:
    """Returns strict JSON, in which what is unknown is null and never NaN.

    Args:
        document: Anything that `plain` takes.
    """
    return json.dumps(plain(document), indent=1, allow_nan=False)
