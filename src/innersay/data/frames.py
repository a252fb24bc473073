"""Tables that are already in memory: those of pandas, polars and datasets."""

from collections.abc import Iterator
from typing import Any

from innersay.common.documents import plain


def records_of(frame: Any) -> Iterator[dict[str, Any]]:
    """Its rows, in Python's own types. What is missing is None."""
    if hasattr(frame, "iter_rows"):
        return frame.iter_rows(named=True)
    if hasattr(frame, "itertuples"):
        return map(plain, frame.astype(object).where(frame.notna(), None).to_dict("records"))
    return iter(frame)
