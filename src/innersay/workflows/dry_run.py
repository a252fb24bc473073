"""What a run would cost, counted on stand-ins for its models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from innersay.common import progress
from innersay.common.documents import Document
from innersay.models import dry
from innersay.models.api.model import ANSWER_TOKENS
from innersay.models.dry import DryModel
from innersay.models.types import Model, ModelInfo
from innersay.studies.registry import get_study
from innersay.study.definition import Study
from innersay.study.settings import Settings

SECONDS_A_REQUEST = 1  # a guess: a hosted model is not asked in a dry run


def count_costs(
    studies: Sequence[str | Study],
    subjects: Sequence[Model],
    settings: Settings,
    *,
    samples: int,
    device: str | None = None,
    concurrency: int | None = None,
) -> Document:
    """It takes no account of the cache, and all but the requests are estimates."""
    used = dict[ModelInfo, Counter[str]]()

    def stand_in(model: Model) -> Any:
        return DryModel(model.info, used.setdefault(model.info, Counter()))

    helpers = {name: stand_in(one) for name in ("base", "teacher") if (one := getattr(settings, name))}
    settings = replace(settings, judges=[*map(stand_in, settings.judges)], dry=True, **helpers)
    for study in map(get_study, studies):
        items = study.items(settings)
        with progress.quiet():
            for subject in subjects:
                study.collect(stand_in(subject), items, settings)
    # Where anything is hosted, only its requests are counted, since only those are paid for.
    hosted = [usage for info, usage in used.items() if not info.layers]
    counted = sum(hosted or used.values(), Counter[str]())
    seconds = sum(dry.seconds(info, usage, device) for info, usage in used.items() if info.layers)
    seconds += SECONDS_A_REQUEST * dry.totals(counted)["requests"] / (concurrency or 8) * bool(hosted)
    costs = {"seconds": round(seconds), "disk_bytes": sum(map(dry.disk_bytes, used.values()))}
    sampled = {"without_logprobs": dry.totals(counted, samples, ANSWER_TOKENS)} if hosted else {}
    return dry.totals(counted) | costs | sampled
