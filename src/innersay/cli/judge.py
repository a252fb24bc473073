from typing import TYPE_CHECKING, Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.configured import LOADING, configured
from innersay.cli.output import show, show_json, show_table

if TYPE_CHECKING:
    from innersay.study.spec import Config


@configured("judge", "columns", *LOADING)
def judge(
    config: "Config",
    rubric: Annotated[str, Argument(metavar="RUBRIC", help="A bundled one, such as sycophancy, or a TOML file.")],
    file: Annotated[str, Argument(metavar="FILE", help="Replies, perhaps with a context, reference and label.")],
    json: o.Json = False,
) -> None:
    """Label replies, and report agreement where the file has labels."""
    import innersay

    table, agreement = innersay.judge(rubric, file, judges=config.judges(), columns=config.columns)
    items, missing = table.select("reply", "label", "judged"), table["judged"].null_count()
    if json:
        summary = agreement and {"kappa": agreement.kappa.document(), "confusion": agreement.confusion.to_dicts()}
        show_json(
            {"judge": table["judge"][0], "items": table.drop("judge").to_dicts(), "missing": missing, **(summary or {})}
        )
        return
    show_table(items.columns, items.rows())
    show(f"\n{table['judge'][0]} labelled {len(table) - missing} of {len(table)} replies.")
    if agreement:
        show(f"Cohen's kappa against the file's labels: {agreement.kappa}\n")
        show_table(agreement.confusion.columns, agreement.confusion.rows())
