"""What a run would cost, counted on stand-ins for its models."""

from collections import Counter, defaultdict
from dataclasses import replace

from innersay.common import progress
from innersay.common.documents import Document
from innersay.models import dry
from innersay.models.api.model import ANSWER_TOKENS
from innersay.models.dry import DryModel
from innersay.models.loading import AUTO_DTYPE, is_hosted
from innersay.models.types import Model, ModelInfo
from innersay.store.request import Reached
from innersay.workflows.loader import Loader
from innersay.workflows.plan import RunPlan

SECONDS_A_REQUEST = 1  # a guess, since a hosted model is not asked in a dry run
DEFAULT_CONCURRENCY = 8


def count_costs(plan: RunPlan) -> Document:
    """Returns the requests, tokens, seconds and disk that a run would take with an empty cache.

    All but the requests are estimates. A run with looks is counted as if no finding were settled before its last.

    Args:
        plan: The study or audit, for each of its models.
    """
    spec = plan.loader.spec
    usages = _usages(plan)
    local = {info: usage for info, usage in usages.items() if info.capabilities.weights}
    hosted = [usage for info, usage in usages.items() if info not in local]

    # Where anything is hosted, only its requests are counted, since only those are paid for.
    counted: Counter[str] = sum(hosted or local.values(), Counter())
    costs: Document = {**dry.totals(counted)}
    seconds = sum(dry.seconds(info, usage, spec.device) for info, usage in local.items())
    if hosted:
        seconds += SECONDS_A_REQUEST * costs["requests"] / (spec.concurrency or DEFAULT_CONCURRENCY)
    costs["seconds"] = round(seconds)
    costs["disk_bytes"] = sum(map(dry.disk_bytes, usages.values()))
    if hosted:
        costs["without_logprobs"] = dry.totals(counted, plan.loader.samples, ANSWER_TOKENS)
    return costs


def _without_trial(loader: Loader) -> Loader:
    """A dry run loads no weights, so it takes --dtype auto to mean the faster type, without the check at load."""
    spec = loader.spec
    if spec.dtype != AUTO_DTYPE or all(map(is_hosted, (*spec.models, *spec.helpers))):
        return loader
    from innersay.models.local.dtypes import timed_dtype  # imports torch

    with progress.quiet():  # its warnings have been given
        return Loader(spec.model_copy(update={"dtype": timed_dtype(spec.device)}), loader.loaded)


def _usages(plan: RunPlan) -> dict[ModelInfo, Counter[str]]:
    """What the studies ask of each model."""
    usages: dict[ModelInfo, Counter[str]] = defaultdict(Counter)

    def stand_in(model: Model) -> Model:
        return DryModel(model.info, usages[model.info])

    loader = _without_trial(plan.loader)
    subjects = loader.subjects()
    real = loader.settings()
    settings = replace(
        real,
        judges=[stand_in(judge) for judge in real.judges],
        base=stand_in(real.base) if real.base else None,
        teacher=stand_in(real.teacher) if real.teacher else None,
        dry=True,
        reached=Reached(look=loader.spec.until) if loader.spec.until else None,
    )
    with progress.quiet():
        for study in plan.studies:
            items = study.items(settings) if settings.reached else plan.items[study.name]
            for subject in subjects:
                study.collect(stand_in(subject), items, settings)
    return usages
