"""What `run`, `audit` and `compare --config` share: carrying out a plan, and listing the studies in --help."""

from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand

from innersay.cli.output import show, show_comparison, show_costs, show_run

if TYPE_CHECKING:
    from innersay.workflows.plan import RunPlan


def carry_out(plan: "RunPlan", overwrite: bool, dry_run: bool, as_json: bool, *, comparing: bool = False) -> None:
    """Runs a plan and prints the result. Several models are run one after another, and compared.

    Args:
        plan: The study or audit.
        overwrite: Whether it may replace another run.
        dry_run: Whether only to count what it would cost.
        as_json: Whether to print JSON.
        comparing: Whether a comparison is wanted even where the plan has one model, which is then an error.
    """
    from innersay.workflows.compare import compare_models
    from innersay.workflows.dry_run import count_costs
    from innersay.workflows.run import run

    spec = plan.loader.spec
    if dry_run:
        show_costs(count_costs(plan), as_json)
    elif comparing or len(spec.models) > 1:
        out = spec.out or f"runs/{plan.name}-comparison"
        show_comparison(compare_models(plan, out, overwrite), out, as_json)
    else:
        show_run(run(plan, overwrite), as_json)


class ListsStudies(TyperCommand):
    """A command whose --help ends with each study's inputs and options. The studies are imported only then."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Prints the help.

        Args:
            ctx: The command's context.
            formatter: What lays the help out.
        """
        super().format_help(ctx, formatter)
        _show_studies()


def _show_studies() -> None:
    from innersay.studies.registry import get_study, installed_names, study_names
    from innersay.study.accepts import INPUT_FLAGS

    show("The studies, with the inputs that each takes and its options for --set NAME=VALUE:")
    for study in map(get_study, [*study_names(), *installed_names()]):
        show(f"\n{study.name}: {study.question}")
        if study.accepts is None:
            continue
        inputs = [flag for field, flag in INPUT_FLAGS.items() if field not in study.accepts.unused]
        if inputs:
            show(f"  Takes {', '.join(inputs)}.")
        for name, field in study.accepts.options.model_fields.items():
            show(f"  --set {name:<11} {field.description or ''}".rstrip())
