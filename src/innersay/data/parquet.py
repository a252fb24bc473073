"""Parquet. A small file can stand for gigabytes, so it is measured before it is unpacked."""

from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from innersay.data import limits
from innersay.data.faults import blaming_the_file
from innersay.data.grid import Record


def read_parquet(source: str, data: bytes) -> Iterator[Record]:
    with blaming_the_file(source, "Parquet file"):
        metadata = pq.read_metadata(pa.BufferReader(data))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        limits.check_shape(source, metadata.num_rows, metadata.num_columns)
        limits.check_values(source, sum(chunk.num_values for chunk in chunks))
        limits.check_bytes(source, sum(chunk.total_uncompressed_size for chunk in chunks), unpacked=True)

        # A text that repeats is stored once, in a dictionary. Left there, it costs no memory while it is counted.
        in_dictionaries = [chunk.path_in_schema for chunk in chunks if _has_only_a_dictionary(chunk)]
        packed = pq.ParquetFile(pa.BufferReader(data), read_dictionary=set(in_dictionaries))
        size = 0
        for group in range(metadata.num_row_groups):
            for batch in packed.iter_batches(row_groups=[group]):
                size += sum(map(_unpacked_bytes, batch.columns))
                limits.check_bytes(source, size, unpacked=True)

        frame = pl.DataFrame(pq.ParquetFile(pa.BufferReader(data)).read())
        for number, row in enumerate(frame.iter_rows(named=True), 1):
            yield f"row {number}", row


def _has_only_a_dictionary(chunk: Any) -> bool:
    return any("DICTIONARY" in name for name in chunk.encodings) and not any(
        "DELTA" in name for name in chunk.encodings
    )


def _unpacked_bytes(array: Any) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_unpacked_bytes, array.flatten()))
    if hasattr(array, "values"):  # any kind of list
        return _unpacked_bytes(array.values)
    if pa.types.is_dictionary(array.type):
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return pc.sum(lengths, min_count=0).as_py()
    return array.nbytes
