from typing import Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.configured import EVERY_FLAG, configured
from innersay.cli.output import show_comparison
from innersay.cli.plans import carry_out
from innersay.common.errors import InputError
from innersay.study.spec import RunSpec

Runs = Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Run folders, in order of size or stage.")]


@configured(*EVERY_FLAG)
def compare(
    spec: RunSpec, runs: Runs = None, overwrite: o.Overwrite = False, dry_run: o.DryRun = False, json: o.Json = False
) -> None:
    """Runs side by side. With --config, first runs its study on each of its models."""
    from innersay.workflows.compare import compare_runs
    from innersay.workflows.loader import Loader
    from innersay.workflows.plan import plan_study

    if runs:
        _refuse_settings(spec, dry_run)
        out = spec.out or "runs/comparison"
        show_comparison(compare_runs(runs, out, overwrite), out, json)
    elif spec.study:
        carry_out(plan_study(spec.study, Loader(spec)), overwrite, dry_run, json, comparing=True)
    else:
        raise InputError("Name two or more run folders, or give --config a file with a `study` and its `models`.")


def _refuse_settings(spec: RunSpec, dry_run: bool) -> None:
    unused = sorted(spec.model_fields_set - {"out"})
    if dry_run:
        unused.append("dry_run")
    if unused:
        raise InputError(f"Finished runs are compared as they are. Leave out the setting {unused[0]}, or the folders.")
