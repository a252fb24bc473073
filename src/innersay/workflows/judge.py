"""Labels the replies in a file."""

from pathlib import Path

import polars as pl

from innersay.data.columns import check_column_names
from innersay.data.paths import File, with_encoding
from innersay.instruments.judges.agreement import Agreement, confusion, judge_kappa, judged
from innersay.instruments.judges.rubric import COLUMNS, load_rubric, read_cases
from innersay.workflows.loader import Loader


def judge_file(rubric: str | Path, path: File, loader: Loader) -> tuple[pl.DataFrame, Agreement | None]:
    """Returns the file's replies with a `judged` column, and the agreement with its labels if it has any.

    Args:
        rubric: A bundled rubric's name, or the path of another.
        path: The file of replies.
        loader: What opens the judges.
    """
    columns = loader.spec.columns
    check_column_names(columns, COLUMNS)
    cases = read_cases(with_encoding(path, loader.spec.encoding), list(load_rubric(rubric).labels), columns)
    table = judged(loader.settings().judge(rubric), cases)
    if not table["label"].count():
        return table, None
    return table, Agreement(judge_kappa(table), confusion(table))
