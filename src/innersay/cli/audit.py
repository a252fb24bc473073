from typing import TYPE_CHECKING

from innersay.cli import options as o
from innersay.cli.compare import run_and_compare
from innersay.cli.configured import FLAGS, configured
from innersay.cli.output import show_costs, show_run
from innersay.common.errors import InputError
from innersay.studies.registry import study_names

if TYPE_CHECKING:
    from innersay.study.spec import Config

ONE_STUDYS = ("data", "train_data", "columns", "options", "teacher")


@configured(*(name for name in FLAGS if name not in ONE_STUDYS))
def audit(
    config: "Config",
    model: o.ModelName = None,
    overwrite: o.Overwrite = False,
    dry_run: o.DryRun = False,
    json: o.Json = False,
) -> None:
    """Run all five studies on one model, and write one report."""
    from innersay.workflows import run as runs

    if own := [name for name in (*ONE_STUDYS, "study") if getattr(config, name)]:
        raise InputError(f"An audit takes no `{own[0]}`, which belongs to one study. Give it to `innersay run STUDY`.")
    if len(config.models) > 1:
        run_and_compare(None, config, overwrite, dry_run, json)
    elif dry_run:
        show_costs(study_names(), config, json)
    else:
        show_run(runs.run_audit(config.subject(), config.settings(), config.out, overwrite), json)
