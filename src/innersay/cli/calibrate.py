from typing import Annotated, Any

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json, show_table
from innersay.study.spec import RunSpec

SUBJECTS = ("size", "items", "multiple", "confound", "found", "not_found", "naive_found")
RATES = ("false_found", "naive_false_found", "false_not_found", "coverage", "power")


def _name(rule: dict[str, Any]) -> str:
    return " ".join(filter(None, (rule["study"], rule["finding"], rule["variant"])))


@configured("size", "seed", "workers")
def calibrate(
    spec: RunSpec,
    studies: Annotated[list[str] | None, Argument(metavar="[STUDY]...", help="Default: all.")] = None,
    seeds: Annotated[int, Option(min=1, help="Simulated subjects of each kind.")] = 200,
    looks: Annotated[bool, Option("--looks", help="Run each subject as --budget does, until it is settled.")] = False,
    json: o.Json = False,
) -> None:
    """Error rates of the verdicts, on simulated subjects whose truth is known."""
    import innersay

    rates = innersay.calibrate(
        studies or (), size=spec.size, seeds=seeds, seed=spec.seed, workers=spec.workers, looks=looks
    )
    if json:
        show_json(rates)
        return
    subjects = [(rule, subject) for rule in rates["rules"] for subject in rule["subjects"]]
    show_table(("rule", *SUBJECTS), [(_name(rule), *(one[key] for key in SUBJECTS)) for rule, one in subjects])
    show()
    columns = (*RATES, "items_saved" if looks else "items_to_decide")
    show_table(("rule", *columns), [(_name(rule), *(rule[key] for key in columns)) for rule in rates["rules"]])
    show("\n`multiple` is the planted effect over the smallest effect of interest. Power is for 2, at the full size.")
    show("A false rate is that of the worst kind of subject.")
    if looks:
        show("`items_saved` is the mean share of the full size's items that a rule did not need.")
    else:
        show("With `items_to_decide`, a rule finds that effect and rules out an absent one, each four times in five.")
