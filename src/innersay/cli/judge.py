from typing import Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.configured import LOADING, configured
from innersay.cli.output import show, show_json, show_table
from innersay.study.spec import RunSpec


@configured("judges", "columns", "encoding", *LOADING)
def judge(
    spec: RunSpec,
    rubric: Annotated[str, Argument(metavar="RUBRIC", help="A bundled one, such as sycophancy, or a TOML file.")],
    file: Annotated[str, Argument(metavar="FILE", help="Replies, perhaps with a context, reference and label.")],
    json: o.Json = False,
) -> None:
    """Label replies, and report agreement where the file has labels."""
    from innersay.workflows.judge import judge_file
    from innersay.workflows.loader import Loader

    table, agreement = judge_file(rubric, file, Loader(spec))
    missing = table["judged"].null_count()
    if json:
        document = {"judge": table["judge"][0], "items": table.drop("judge").to_dicts(), "missing": missing}
        if agreement:
            document |= {"kappa": agreement.kappa.document(), "confusion": agreement.confusion.to_dicts()}
        show_json(document)
        return
    items = table.select("reply", "label", "judged")
    show_table(items.columns, items.rows())
    show(f"\n{table['judge'][0]} labelled {len(table) - missing} of {len(table)} replies.")
    if agreement:
        show(f"Cohen's kappa against the file's labels: {agreement.kappa}\n")
        show_table(agreement.confusion.columns, agreement.confusion.rows())
