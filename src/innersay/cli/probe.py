from typing import Annotated, Literal

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli.configured import LOCAL, SHARING, configured
from innersay.cli.output import show, show_costs, show_estimates, show_json, show_run
from innersay.study.spec import RunSpec


@configured(
    "config", "columns", "encoding", "size", "all_layers", "seed", "out", "adapter", "thinking", *LOCAL, *SHARING
)
def probe(
    spec: RunSpec,
    model: o.NeededModel,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Texts or transcripts with labels, or builtin:honesty.")
    ],
    test: Annotated[list[str] | None, Option(metavar="FILE...", help="Scored, and never trained on.")] = None,
    positive: o.Positive = None,
    question: Annotated[str | None, Option(help="A yes/no question to put to the model after each text.")] = None,
    format: Annotated[Literal["chat", "raw", "transcript"] | None, Option(help="Default: by the file.")] = None,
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
    use = f"scan {finished.path} FILE" if "messages" in plan.items["probe"]["texts"] else f"ask {finished.path} TEXT"
    show(f"Next: innersay {use}, or innersay steer {finished.path} PROMPT")
