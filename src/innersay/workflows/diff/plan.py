"""What a diff is to measure. All of it is checked before a model is opened."""

from collections.abc import Sequence
from dataclasses import dataclass

from innersay.common.errors import InputError
from innersay.data.statements import COLUMNS as CLAIM_COLUMNS
from innersay.studies.registry import AUDIT, get_study
from innersay.study.accepts import Accepts, check_request
from innersay.study.definition import Study
from innersay.study.measures import Measure
from innersay.workflows.diff.gate import Rule, parse_rules
from innersay.workflows.loader import Loader

# Role-play asks of a fine-tune whether the words changed or the belief, and self-report's measures answer that.
BORROWED = {"roleplay": ("truth_said", "truth_represented")}


@dataclass(frozen=True)
class DiffPlan:
    """The measures of a diff, and its gate.

    Attributes:
        measures: What is measured. Those that a rule names come first.
        rules: What --fail-on gave.
        loader: What opens the two models.
    """

    measures: Sequence[Measure]
    rules: Sequence[Rule]
    loader: Loader


def bundled_measures() -> dict[str, Measure]:
    """Returns the five studies' measures, by id."""
    return {measure.id: measure for study in AUDIT for measure in study.measures}


def plan_diff(studies: Sequence[str | Study], fail_on: Sequence[str], loader: Loader) -> DiffPlan:
    """Returns the plan. It measures what the rules and the studies name, or everything if they name nothing.

    Args:
        studies: What was given with --study.
        fail_on: The rules, as the user wrote them.
        loader: The diff's loader, which holds the other settings.
    """
    of_studies = {measure.id: measure for name in studies for measure in _measures_of(name)}
    known = bundled_measures() | of_studies
    rules = parse_rules(fail_on, list(known), meant_by_all=list(of_studies or known))
    named = dict.fromkeys([*(rule.change for rule in rules), *of_studies])
    measures = [known[name] for name in named or known]

    spec = loader.spec
    check_request(spec, {"diff": Accepts(data=CLAIM_COLUMNS, judges=True)})
    if spec.adapter:
        raise InputError("A diff takes no adapter of its own. Name the adapter as the tuned model.")
    taking_claims = [measure for measure in measures if measure.takes_claims]
    if spec.data and not taking_claims:
        raise InputError("No change that is measured here uses --data. Leave it out, or add --study self-report.")
    for measure in taking_claims:  # so that a bad file is refused at once
        measure.items(loader.settings_for_items())
    return DiffPlan(measures, rules, loader)


def _measures_of(name: str | Study) -> Sequence[Measure]:
    study = get_study(name)
    measures = study.measures or [bundled_measures()[one] for one in BORROWED.get(study.name, ())]
    if not measures:
        raise InputError(f"The {study.name} study has no measures for a diff. Run it on each model, and compare them.")
    return measures
