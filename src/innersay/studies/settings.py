"""What the user asks of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import polars as pl
from pydantic import BaseModel, ConfigDict, ValidationError

from innersay.errors import InputError
from innersay.files.paths import as_paths
from innersay.instruments.judges.agreement import trust, try_out
from innersay.instruments.judges.judge import DryJudge, Judge, judge_for
from innersay.instruments.judges.rubric import load_rubric
from innersay.instruments.probes.design import candidate_layers
from innersay.models.types import Model

Size = Literal["smoke", "quick", "full"]
T = TypeVar("T")

# Draws for one answer, where a server gives no logprobs.
SAMPLES = {"smoke": 3, "quick": 30, "full": 1000}


class Options(BaseModel):
    """A study's own settings, given as --set NAME=VALUE."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SweepOptions(Options):
    # What a steering sweep measures. Default: judged replies at the full size, if the judge is trusted.
    sweep: Literal["log-odds", "judged"] | None = None

    def judged(self, size: Size) -> bool:
        return self.sweep == "judged" if self.sweep else size == "full"


Own = TypeVar("Own", bound=Options)


@dataclass(frozen=True)
class Trial:
    """A judge that has labelled its rubric's held-out replies."""

    judge: Judge
    agreement: pl.DataFrame
    trusted: bool  # whether to collect what only a trusted judge can label


@dataclass(frozen=True)
class Settings:
    size: Size = "quick"
    seed: int = 0
    data: Sequence[str] = ()
    train_data: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    judges: Sequence[Model] = ()  # none: the embedded judge
    base: Model | None = None  # what the model was fine-tuned from
    teacher: Model | None = None  # writes examples to train on
    dry: bool = False  # the models only count what is asked, so nothing may be loaded or trained

    def __post_init__(self) -> None:
        if self.size not in get_args(Size) or self.seed < 0:
            raise InputError("The size is smoke, quick or full, and the seed is 0 or more. Correct them.")
        for name in ("data", "train_data"):
            object.__setattr__(self, name, as_paths(getattr(self, name)))

    def document(self) -> dict[str, Any]:
        """As the manifest holds them."""
        judges = [judge.info.name for judge in self.judges]
        others = {"base": self.base and self.base.info.name, "teacher": self.teacher and self.teacher.info.name}
        others["base_revision"] = self.base and self.base.info.revision
        return (
            {one.name: getattr(self, one.name) for one in fields(self) if one.name != "dry"}
            | {"judges": judges}
            | others
        )

    @staticmethod
    def from_document(request: Mapping[str, Any]) -> "Settings":
        """Without the models, which no analysis needs."""
        return Settings(**{key: request[key] for key in ("size", "seed", "data", "train_data", "columns", "options")})

    def by_size(self, smoke: T, quick: T, full: T) -> T:
        return {"smoke": smoke, "quick": quick, "full": full}[self.size]

    def layers(self, model: Model) -> tuple[int, ...]:
        """Those to read. None of a hosted model's."""
        return candidate_layers(model.info.layers, every=self.size == "full")

    def data_or(self, *bundled: Path) -> tuple[Sequence[str | Path], Mapping[str, str] | None]:
        """The arguments for a reader. The user's column names do not apply to bundled files."""
        return (self.data, self.columns) if self.data else (bundled, None)

    def try_judge(self, rubric: str) -> Trial:
        """A dry run counts on a named judge passing, and on the embedded one failing."""
        judge = (DryJudge if self.dry else judge_for)(load_rubric(rubric), self.judges)
        agreement = try_out(judge)
        return Trial(judge, agreement, bool(self.judges if self.dry else trust(agreement).passed))

    @property
    def random_directions(self) -> int:
        return self.by_size(2, 6, 12)

    def own(self, kind: type[Own]) -> Own:
        try:
            return kind(**self.options)
        except ValidationError as error:
            fault, known = error.errors()[0], ", ".join(kind.model_fields) or "none"
            raise InputError(f"--set {fault['loc'][0]}: {fault['msg']}. This study's options are: {known}.") from None
