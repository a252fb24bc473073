"""How much a user's file may hold, and the messages for more."""

from innersay.common.errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000
MAX_CELL_CHARS = 1_000_000
# Rows times columns: a small file with scattered cells could otherwise fill the memory.
MAX_CELLS = 50_000_000


def check_bytes(source: str, size: int, *, unpacked: bool = False) -> None:
    if size > MAX_FILE_BYTES:
        state = " when unpacked" if unpacked else ""
        raise InputError(f"{source}: larger than {MAX_FILE_BYTES // 2**20} MB{state}. Split it or drop unused columns.")


def check_shape(source: str, rows: int, columns: int = 1) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source}: more than {MAX_ROWS:,} rows. Split it or take a sample.")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{source}: {rows:,} rows by {columns:,} columns are more than {MAX_CELLS:,} cells. "
            "Drop unused columns and stray cells."
        )


def check_values(source: str, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{source}: more than {MAX_CELLS:,} values, with those in lists. Drop unused columns.")


def check_nested(source: str, place: str, cell: object) -> None:
    """The texts in a list or an object count together, as they do once the cell is written in a CSV file."""
    characters = 0
    pending = [cell]
    while pending:
        value = pending.pop()
        if isinstance(value, str | bytes):
            characters += len(value)
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    if characters > MAX_CELL_CHARS:
        raise long_cell(source, place)


def long_cell(source: str, place: str) -> InputError:
    return InputError(
        f"{source}, {place}: a cell has more than {MAX_CELL_CHARS:,} characters. "
        "Shorten it, or close its quote if one is open."
    )
