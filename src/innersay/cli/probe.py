from typing import Annotated, Any, Literal

from typer import Argument, Option
from typer.core import TyperCommand

from innersay.cli import options as o
from innersay.cli.configured import LOCAL, SHARING, configured
from innersay.cli.output import show, show_costs, show_estimates, show_json, show_run
from innersay.study.spec import RunSpec


class SeveralTests(TyperCommand):
    """Reads `--test A B` as two test files. Otherwise B would silently be trained on."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parses the arguments, with `--test` repeated before each test file, and returns those left over.

        Args:
            ctx: The command's context.
            args: The words after the command's name.
        """
        spelled: list[str] = []
        testing = False
        for word in args:
            if word.startswith("-"):
                testing = word.partition("=")[0] == "--test"
            elif testing and spelled[-1] != "--test":
                spelled.append("--test")
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@configured(
    "config", "columns", "encoding", "size", "all_layers", "seed", "out", "adapter", "thinking", *LOCAL, *SHARING
)
def probe(
    spec: RunSpec,
    model: o.NeededModel,
    files: Annotated[list[str], Argument(metavar="FILE...", help="Texts with labels.")],
    test: Annotated[list[str] | None, Option(metavar="FILE...", help="Scored, and never trained on.")] = None,
    positive: o.Positive = None,
    question: Annotated[str | None, Option(help="A yes/no question to put to the model after each text.")] = None,
    format: Annotated[Literal["chat", "raw"] | None, Option(help="Default: chat for questions.")] = None,
    overwrite: o.Overwrite = False,
    dry_run: o.DryRun = False,
    json: o.Json = False,
) -> None:
    """Fit and validate a probe for any labelled concept."""
    from innersay.studies.concept.options import probe_options
    from innersay.workflows.dry_run import count_costs
    from innersay.workflows.loader import Loader
    from innersay.workflows.plan import plan_study
    from innersay.workflows.run import run

    options = spec.options | probe_options(test or (), positive, question, format)
    plan = plan_study("probe", Loader(spec.model_copy(update={"data": tuple(files), "options": options})))
    if dry_run:
        show_costs(count_costs(plan), json)
        return
    finished = run(plan, overwrite)
    if json:
        show_json(finished.results)
        return
    show_estimates(finished.results["studies"]["probe"])
    show_run(finished, as_json=False)
    show(f"Next: innersay ask {finished.path} TEXT, or innersay steer {finished.path} PROMPT")
