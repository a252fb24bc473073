from typing import Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.configured import EVERY_FLAG, configured
from innersay.cli.plans import carry_out
from innersay.study.spec import RunSpec


@configured(*EVERY_FLAG)
def run(
    spec: RunSpec,
    study: Annotated[str, Argument(metavar="STUDY", help="One of those listed below.")],
    model: o.ModelName = None,
    overwrite: o.Overwrite = False,
    dry_run: o.DryRun = False,
    json: o.Json = False,
) -> None:
    """Run one study and write its report."""
    from innersay.workflows.loader import Loader
    from innersay.workflows.plan import plan_study

    carry_out(plan_study(study, Loader(spec)), overwrite, dry_run, json)
