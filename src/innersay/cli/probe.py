from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option
from typer.core import TyperCommand

from innersay.cli import options as o
from innersay.cli.configured import LOCAL, SHARING, configured
from innersay.cli.output import show, show_costs, show_estimates, show_run

if TYPE_CHECKING:
    from innersay.study.spec import Config


class SeveralTests(TyperCommand):
    """Reads `--test A B` as two test files. Otherwise B would silently be trained on."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled, testing = list[str](), False
        for word in args:
            if word.startswith("-"):
                testing = word.partition("=")[0] == "--test"
            elif testing and spelled[-1] != "--test":
                spelled.append("--test")
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@configured("config", "columns", "size", "seed", "out", "adapter", "thinking", *LOCAL, *SHARING)
def probe(
    config: "Config",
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
    from innersay.workflows import run as runs

    options = probe_options(test or (), positive, question, format)
    config = config.model_copy(update={"data": tuple(files), "options": options})
    if dry_run:
        show_costs(["probe"], config, json)
        return
    run = runs.run_study("probe", config.subject(), config.settings(), config.out, overwrite)
    if not json:
        show_estimates(run.results["studies"]["probe"])
    show_run(run, json)
    if not json:
        show(f"Next: innersay ask {run.path} TEXT, or innersay steer {run.path} PROMPT")
