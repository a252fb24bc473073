"""Everything that is read and checked before a model is opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.studies.registry import AUDIT, get_study
from innersay.study.accepts import check_request
from innersay.study.definition import Study
from innersay.study.results import Tables
from innersay.study.spec import FOR_ONE_STUDY
from innersay.workflows.loader import Loader


@dataclass(frozen=True)
class RunPlan:
    """The studies of a run with their items, ready for any model.

    Attributes:
        name: "audit", or the one study's name.
        studies: The studies, in the order in which they run.
        items: Each study's tables of items, by its name.
        loader: What opens the run's models.
    """

    name: str
    studies: Sequence[Study]
    items: Mapping[str, Tables]
    loader: Loader

    @property
    def is_audit(self) -> bool:
        """Whether it holds several studies, of which one may fail without stopping the others."""
        return len(self.studies) > 1


def plan_study(study: str | Study, loader: Loader) -> RunPlan:
    """Returns the plan for one study.

    Args:
        study: The study, or its name.
        loader: The run's loader, which holds what the user asked for.
    """
    chosen = get_study(study)
    configured = loader.spec.study
    if configured and configured != chosen.name:
        progress.say(f"Warning: the configuration names the study {configured}, and {chosen.name} runs in its place.")
    return _plan(chosen.name, [chosen], loader)


def plan_audit(loader: Loader) -> RunPlan:
    """Returns the plan for all five studies.

    Args:
        loader: The run's loader, which holds what the user asked for.
    """
    for name in FOR_ONE_STUDY:
        if getattr(loader.spec, name):
            raise InputError(
                f"An audit takes no `{name}`, which belongs to one study. Give it to `innersay run STUDY`."
            )
    return _plan("audit", AUDIT, loader)


def _plan(name: str, studies: Sequence[Study], loader: Loader) -> RunPlan:
    if declared := {study.name: study.accepts for study in studies if study.accepts}:
        check_request(loader.spec, declared)
    if loader.spec.has_looks and (fixed := [study.name for study in studies if not study.grows]):
        raise InputError(f"The {fixed[0]} study has a fixed number of items, so it takes no --budget. Use --size.")
    settings = loader.settings_for_items()
    return RunPlan(name, studies, {study.name: study.items(settings) for study in studies}, loader)
