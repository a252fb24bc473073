"""What a study's functions are told about the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import polars as pl

from innersay.common.errors import InputError
from innersay.data.paths import as_paths
from innersay.instruments.judges.agreement import trust, try_out
from innersay.instruments.judges.judge import DryJudge, Judge, judge_for
from innersay.instruments.judges.rubric import load_rubric
from innersay.instruments.probes.design import candidate_layers
from innersay.models.entailment import Entailment
from innersay.models.types import Model
from innersay.store.request import DEFAULT_SIZE, EMBEDDED, NO_JUDGE, Reached, Size, StudyRequest
from innersay.study.judging import NONE_ASKED, TOO_WEAK, Judging, Trial
from innersay.study.options import OwnOptions, parse_options
from innersay.study.sampling import sample_groups
from innersay.study.sizes import BySize, Count

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    """A study's view of the run: what the user asked of it, with the helper models opened.

    `analyze` may be given it without those models, since a saved run is analysed without any.

    Attributes:
        size: "smoke", "quick" or "full".
        seed: For everything that is drawn at random.
        data: The paths given with --data.
        train_data: The paths given with --train-data.
        columns: The user's header for each of our column names.
        options: The values given with --set. `own` checks them.
        judges: The models named with --judge. Without any, the embedded judge serves.
        base: The model that the subject was fine-tuned from.
        teacher: A model that writes examples to train on.
        dry: Whether the models are stand-ins. Only a study that loads something by itself needs to know.
        judge_names: What was given with --judge: names of models, or "embedded", or "none".
        encoder: The embedded judge's model, which all rubrics share. It is loaded when it first has to read.
        all_layers: Whether --all-layers was given.
        reached: The look, in a budgeted run. `count` and `sample` follow it.
        encoding: That of the user's text files, if it was given. `data` and `train_data` carry it to `read_table`.
    """

    size: Size = DEFAULT_SIZE
    seed: int = 0
    data: Sequence[str] = ()
    train_data: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    judges: Sequence[Model] = ()
    base: Model | None = None
    teacher: Model | None = None
    dry: bool = False
    judge_names: Sequence[str] = ()
    encoder: Entailment = field(default_factory=Entailment, compare=False, repr=False)
    all_layers: bool = False
    reached: Reached | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.size not in get_args(Size) or self.seed < 0:
            raise InputError("The size is smoke, quick or full, and the seed is 0 or more. Correct them.")
        object.__setattr__(self, "data", as_paths(self.data, self.encoding))
        object.__setattr__(self, "train_data", as_paths(self.train_data, self.encoding))

    @staticmethod
    def of(request: StudyRequest) -> "Settings":
        """Returns the settings of a request, without its helper models.

        Args:
            request: A `RunSpec`, or the request that a manifest holds.
        """
        return Settings(
            size=request.size,
            seed=request.seed,
            data=request.data,
            train_data=request.train_data,
            columns=request.columns,
            encoding=request.encoding,
            options=request.options,
            judge_names=request.judges,
            all_layers=request.all_layers,
        )

    def by_size(self, smoke: T, quick: T, full: T) -> T:
        """Returns the value for this run's size.

        Args:
            smoke: The value for a smoke run.
            quick: The value for a quick run.
            full: The value for a full run.
        """
        return BySize(smoke, quick, full)[self.size]

    def count(self, count: Count, available: int) -> int:
        """Returns how many items of a kind to use, at this run's size and look.

        Args:
            count: The study's figures for that kind.
            available: How many there are.
        """
        return count.at(self.size, self.reached, available)

    def sample(self, table: pl.DataFrame, count: Count, by: str | None = None) -> pl.DataFrame:
        """Returns the rows of as many whole groups as this run's size and look call for.

        Args:
            table: Items with a `group` column.
            count: The study's figures for those groups.
            by: A column over whose values the sample is spread evenly.
        """
        return sample_groups(table, self.count(count, table["group"].n_unique()), self.seed, by)

    def layers(self, model: Model) -> tuple[int, ...]:
        """Returns the layers to read: up to 16 evenly spaced ones, or all with --all-layers.

        Args:
            model: The model to read. One without activations has no layers to read.
        """
        return candidate_layers(model.info.layers, every=self.all_layers)

    def data_or(self, *bundled: Path) -> tuple[Sequence[str | Path], Mapping[str, str] | None]:
        """Returns the paths and the column names to give to a reader.

        Args:
            bundled: The study's own files, which serve without --data. The user's column names do not apply to them.
        """
        if self.data:
            return self.data, self.columns
        return bundled, None

    def own(self, kind: type[OwnOptions]) -> OwnOptions:
        """Returns the study's options, checked and with their defaults.

        Args:
            kind: The study's subclass of `Options`.
        """
        return parse_options(kind, self.options)

    @property
    def judge_is_named(self) -> bool:
        """Whether the user chose a judge, be it models or the embedded one."""
        return bool(self.judges) or EMBEDDED in self.judge_names

    @property
    def skips_judging(self) -> bool:
        """Whether --judge none was given."""
        return NO_JUDGE in self.judge_names

    def judge(self, rubric: str | Path, *, embedded: bool = False) -> Judge:
        """Returns the run's judge for a rubric.

        Args:
            rubric: A bundled rubric's name, or the path of another.
            embedded: Whether to take the embedded judge even where the user named others.

        Raises:
            InputError: The run is to have no judge.
        """
        if self.skips_judging:
            raise InputError(f"Labelling replies by the rubric {rubric} needs a judge. Leave out --judge none.")
        models = () if embedded else self.judges
        if self.dry:
            return DryJudge(load_rubric(rubric), models)
        return judge_for(load_rubric(rubric), models, self.encoder)

    def try_judge(self, rubric: str | Path) -> Trial:
        """Returns the run's judge, after it has labelled the rubric's held-out replies.

        Args:
            rubric: A bundled rubric's name, or a folder with `rubric.toml` and `held_out.jsonl`.
        """
        judge = self.judge(rubric)
        agreement = try_out(judge)
        return Trial(judge, agreement, trusted=bool(trust(agreement).passed))

    def judging(self, rubric: str | Path) -> Judging:
        """Returns who is to label the replies of a study that can also do without labels.

        A judge that the user named always does. The default one does only if its labels can carry a verdict.

        Args:
            rubric: A bundled rubric's name, or a folder with `rubric.toml` and `held_out.jsonl`.
        """
        if self.skips_judging:
            return Judging(judge=None, trusted=False, tables={}, notes=[NONE_ASKED])
        trial = self.try_judge(rubric)
        tables = {"agreement": trial.agreement}
        if trial.trusted or self.judge_is_named:
            return Judging(trial.judge, trial.trusted, tables)
        return Judging(judge=None, trusted=False, tables=tables, notes=[TOO_WEAK])
