from typing import Annotated

import typer

from innersay.cli import options as o
from innersay.cli.configured import LOADING, configured
from innersay.cli.output import show, show_json, show_table
from innersay.study.spec import RunSpec

app = typer.Typer(help="Check your own files, or have a model write more items.", no_args_is_help=True)
SHOWN = 20


@app.command("show")
def show_items(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file to read.")],
    kind: Annotated[
        str,
        typer.Option(help="statements, bank, questions, conversations, prompts, personas, examples or transcripts."),
    ] = "statements",
    positive: o.Positive = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    json: o.Json = False,
) -> None:
    """Print how a file is understood."""
    import innersay

    items = innersay.read_items(file, kind, columns=o.pairs("--column", column), positive=positive, encoding=encoding)
    if json:
        show_json({"items": items.to_dicts()})
        return
    show_table(items.columns, items.head(SHOWN).rows())
    if len(items) > SHOWN:
        show(f"\n{len(items)} items, the first {SHOWN} shown; --json prints all.")
    else:
        show(f"\n{len(items)} items.")


@app.command()
@configured("seed", *LOADING)
def make(
    spec: RunSpec,
    study: Annotated[str, typer.Argument(metavar="STUDY", help="The study that the items are for.")],
    out: Annotated[str, typer.Option(metavar="FILE.jsonl", help="Where to write the items.")],
    model: o.ModelName = None,
    count: Annotated[int, typer.Option(min=1, help="How many items.")] = 20,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Have a model write more items for a study. Their form is checked; check their truth yourself."""
    from innersay.workflows.items import make_items
    from innersay.workflows.loader import Loader

    written, dropped = make_items(study, out, count, Loader(spec), overwrite)
    if json:
        show_json({"path": out, "written": written, "dropped": dropped})
    else:
        show(f"Wrote {written} of {count} items to {out}. They are model-written and model-labelled: read them.")
        show_table(("dropped because", "replies"), dropped.items())
