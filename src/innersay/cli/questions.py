"""What the commands `ask` and `steer` share: their flags, the user's texts, the run's model, and --out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from innersay.common.atomic import write_atomically
from innersay.common.errors import InputError
from innersay.models.types import Model
from innersay.study.spec import RunSpec

if TYPE_CHECKING:
    import polars as pl

File = Annotated[str | None, Option("--file", metavar="FILE", help="More of them: a table, or one a line.")]
Study = Annotated[str | None, Option(help="Whose probe, in a run of several studies. Default: the first.")]
OtherModel = Annotated[str | None, Option("--model", metavar="MODEL", help="Default: the run's own.")]
DirectionName = Annotated[str | None, Option(help="A probe or vector. Default: a difference of means.")]
AnyModel = Annotated[bool, Option("--any-model", help="Allow a model that the probe was not fitted on.")]
Out = Annotated[str | None, Option(metavar="FILE.csv", help="Also write the table here.")]
LOADING = ("adapter", "device", "dtype", "cache", "trust_remote_code")


def texts_and_model(
    spec: RunSpec, run: str | None, typed: list[str] | None, file: str | None, model: str | None
) -> tuple["pl.DataFrame", Model]:
    """Returns the user's texts as the column `text`, beside the file's other columns, and the model to put them to.

    Args:
        spec: The flags for loading the model and reading the file.
        run: The run's folder. Without one, the model must be named.
        typed: The texts on the command line.
        file: A file of more texts.
        model: Another model than the run's own.
    """
    import polars as pl

    from innersay.models.loading import load
    from innersay.store.folder import RunFolder
    from innersay.workflows.saved_probes import model_of
    from innersay.workflows.texts import checked_texts

    folder = RunFolder.open(Path(run).expanduser()) if run else None
    parts = []
    if typed or not file:
        parts.append(checked_texts(typed or [], folder, None if file else spec.columns))
    if file:
        parts.append(checked_texts(Path(file), folder, spec.columns, spec.encoding))
    texts = pl.concat(parts, how="diagonal")
    loading = spec.model_dump(include=set(LOADING))
    if folder:
        return texts, model_of(folder, model, **loading)
    if not model:
        raise InputError("A vector does not say which model it is for. Name that with --model.")
    return texts, load(model, **loading)


def check_out(out: str | None, overwrite: bool) -> None:
    """Refuses, before any work is done, to replace a file unasked.

    Args:
        out: The file to write, if any.
        overwrite: Whether it may be replaced.
    """
    if out and Path(out).expanduser().exists() and not overwrite:
        raise InputError(f"{out} exists already. Give --out a new file, or add --overwrite.")


def save(table: "pl.DataFrame", out: str | None) -> None:
    """Writes a table as CSV.

    Args:
        table: The table.
        out: The file to write, if any.
    """
    from innersay.report.export import to_csv

    if out:
        write_atomically(Path(out).expanduser(), to_csv(table))
