from typing import Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.output import show, show_estimates, show_findings, show_json


def analyze(
    kind: Annotated[str, Argument(metavar="KIND", help="delegate, second-chance or roleplay.")],
    file: Annotated[str, Argument(metavar="FILE", help="A table with one row a question or score.")],
    column: o.Columns = None,
    encoding: o.Encoding = None,
    seed: o.Seed = None,
    json: o.Json = False,
) -> None:
    """The statistics for a table that was made elsewhere."""
    import innersay

    results = innersay.analyze(kind, file, columns=o.pairs("--column", column), seed=seed or 0, encoding=encoding)
    if json:
        show_json(results)
        return
    entry = results["studies"][kind]
    show_estimates(entry)
    show_findings(results)
    show()
    for note in entry["notes"]:
        show(note)
    checks = [check for finding in entry["findings"] for check in finding["checks"]]
    for detail in dict.fromkeys(check["detail"] for check in checks if check["passed"] is None):
        show(f"Unchecked: {detail}")
