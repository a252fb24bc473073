from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from innersay.cli import options as o
from innersay.cli.configured import FLAGS, configured
from innersay.cli.output import show, show_costs, show_json, show_table
from innersay.common.errors import InputError
from innersay.studies.registry import study_names

if TYPE_CHECKING:
    from innersay.study.spec import Config


@configured(*FLAGS)
def compare(
    config: "Config",
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Run folders, in order of size or stage.")
    ] = None,
    overwrite: o.Overwrite = False,
    dry_run: o.DryRun = False,
    json: o.Json = False,
) -> None:
    """Runs side by side. With --config, first runs its study on each of its models."""
    from innersay.workflows import compare as line_up

    if runs and (unused := sorted(config.model_fields_set - {"out"}) + ["dry_run"] * dry_run):
        raise InputError(f"Finished runs are compared as they are. Leave out the setting {unused[0]}, or the folders.")
    if runs:
        out = config.out or "runs/comparison"
        _show(line_up.compare(runs, out=out, overwrite=overwrite), out, json)
    elif config.study:
        run_and_compare(config.study, config, overwrite, dry_run, json)
    else:
        raise InputError("Name two or more run folders, or give --config a file with a `study` and its `models`.")


def run_and_compare(study: str | None, config: "Config", overwrite: bool, dry_run: bool, as_json: bool) -> None:
    from innersay.workflows import compare as line_up

    if dry_run:
        show_costs([study] if study else study_names(), config, as_json)
    else:
        out = config.out or f"runs/{study or 'audit'}-comparison"
        _show(line_up.run_line_up(study, config, out, overwrite), out, as_json)


def _show(comparison: dict, out: str, as_json: bool) -> None:
    from innersay.report.comparison import deciding, estimate_table

    if as_json:
        show_json(comparison)
        return
    for name, study in comparison["studies"].items():
        show_table((name, *study["runs"]), ((key, *entry["verdicts"]) for key, entry in study["findings"].items()))
        show()
        header, rows = estimate_table(study)
        show_table(header, (rows[estimate] for estimate in deciding(study)))
        show()
    show(
        "".join(f"Warning: {warning}\n" for warning in comparison["warnings"])
        + f"Report: {Path(out, 'comparison.html').resolve()}"
    )
