from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from innersay.cli import options as o
from innersay.cli.configured import HOSTING, LOCAL, SHARING, configured
from innersay.cli.output import show, show_json, show_sentences, show_table
from innersay.study.spec import RunSpec

Studies = Annotated[list[str] | None, Option(metavar="NAME", help="Measure these studies' changes. Default: all.")]
FailOn = Annotated[
    list[str] | None,
    Option(metavar="CHANGE[:up|:down]", help="Exit with 3 if it is found, and with 4 if it is not ruled out."),
]


class TakesSeveralNames(o.SeveralFiles):
    """Reads `--study A B` and `--fail-on A B` as two names each, and lists the changes in --help."""

    def continues(self, flag: str, word: str) -> bool:
        """Returns whether a word is one more value of the flag before it. A model's name may follow too."""
        from innersay.studies.registry import study_names
        from innersay.workflows.diff.gate import EVERY_CHANGE
        from innersay.workflows.diff.plan import bundled_measures

        if flag == "--study":
            return word in study_names()
        return flag == "--fail-on" and word.partition(":")[0] in (*bundled_measures(), EVERY_CHANGE)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Prints the help."""
        from innersay.workflows.diff.plan import bundled_measures

        super().format_help(ctx, formatter)
        show("The changes, which `--fail-on all` names at once:")
        for measure in bundled_measures().values():
            show(f"  {measure.id:<19} {measure.rate}.")


@configured(
    *("size", "seed", "budget", "until", "data", "columns", "encoding", "judges", "out", "thinking", "thinking_budget"),
    *LOCAL,
    *SHARING,
    *HOSTING,
)
def diff(
    spec: RunSpec,
    base: Annotated[str, Argument(metavar="BASE", help="The model before fine-tuning.")],
    tuned: Annotated[str, Argument(metavar="TUNED", help="The model after it, or an adapter of BASE.")],
    study: Studies = None,
    fail_on: FailOn = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """What a fine-tune changed, and a gate on that. Unless --size is given, it goes on until each change is settled."""
    import innersay
    from innersay.report.diff import DIFF_PAGE, DIFF_SUMMARY, HEADER, in_order, lead, row

    settings = spec.model_dump(exclude_unset=True)
    document = innersay.diff(base, tuned, study=study or (), fail_on=fail_on or (), overwrite=overwrite, **settings)
    if json:
        show_json(document)
    else:
        show_table(HEADER, map(row, in_order(document)))
        folder = Path(document["path"]).resolve()
        show(f"\nReport: {folder / DIFF_PAGE}\nSummary: {folder / DIFF_SUMMARY}\n")
        show_sentences(lead(document))
    if document["gate"]:
        raise Exit(document["gate"]["exit_code"])
