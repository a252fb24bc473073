from typing import TYPE_CHECKING, Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.compare import run_and_compare
from innersay.cli.configured import FLAGS, configured
from innersay.cli.output import show_costs, show_run
from innersay.studies.registry import get_study, study_names

if TYPE_CHECKING:
    from innersay.study.spec import Config


@configured(*FLAGS)
def run(
    config: "Config",
    study: Annotated[str, Argument(metavar="STUDY", help=f"One of: {', '.join(study_names())}.")],
    model: o.ModelName = None,
    overwrite: o.Overwrite = False,
    dry_run: o.DryRun = False,
    json: o.Json = False,
) -> None:
    """Run one study and write its report."""
    from innersay.workflows import run as runs

    get_study(study)
    if len(config.models) > 1:
        run_and_compare(study, config, overwrite, dry_run, json)
    elif dry_run:
        show_costs([study], config, json)
    else:
        show_run(runs.run_study(study, config.subject(), config.settings(), config.out, overwrite), json)
