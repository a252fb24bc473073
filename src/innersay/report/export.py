"""Tables for a spreadsheet."""

import polars as pl

# A spreadsheet runs a cell that starts so. It also splits at a semicolon or a tab in many locales, hence the quotes.
_FORMULA = r"^(\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20]|[\t\r])"


def to_csv(table: pl.DataFrame, header: bool = True) -> str:
    """Returns a table as CSV, in which text that would be taken for a formula has a leading apostrophe.

    Args:
        table: The table. A list of texts becomes one cell.
        header: False for rows that go on from others.
    """
    flat = table.with_columns(pl.col(pl.List(pl.String)).list.join(" | "))
    safe = flat.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
    return safe.fill_nan(None).write_csv(include_bom=header, include_header=header, quote_style="non_numeric")
