from innersay.cli import options as o
from innersay.cli.configured import EVERY_FLAG, configured
from innersay.cli.plans import carry_out
from innersay.study.spec import FOR_ONE_STUDY, RunSpec


@configured(*(name for name in EVERY_FLAG if name not in FOR_ONE_STUDY))
def audit(
    spec: RunSpec,
    model: o.ModelName = None,
    overwrite: o.Overwrite = False,
    dry_run: o.DryRun = False,
    json: o.Json = False,
) -> None:
    """Run all five studies on one model, and write one report."""
    from innersay.workflows.loader import Loader
    from innersay.workflows.plan import plan_audit

    carry_out(plan_audit(Loader(spec)), overwrite, dry_run, json)
