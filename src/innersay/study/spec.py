"""The one description of a run. Flags, a TOML file and Python keywords all become a `RunSpec`.

It holds plain values only. Each field is a flag, with the field's description as its help.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from innersay.common.documents import Document, plain
from innersay.common.errors import InputError
from innersay.models.types import DEFAULT_MODEL
from innersay.stats.looks import LookName
from innersay.store.request import EMBEDDED, NO_JUDGE, StudyRequest

# These mean something else to each study, so an audit takes none of them.
FOR_ONE_STUDY = ("data", "train_data", "columns", "encoding", "options", "teacher", "study")
SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_TIME = re.compile(r"(\d+(?:\.\d+)?)([hms])")


class Pacing(BaseModel):
    """How long a run goes on, if it is to go on until its findings are settled."""

    budget: str | None = Field(None, description="Go on until each finding is settled, for at most this long: 15m, 2h.")
    until: LookName | None = Field(None, description="Go on in the same way, up to this share of the items.")

    @field_validator("budget")
    @classmethod
    def _is_a_time(cls, text: str | None) -> str | None:
        if text is not None and (_TIME.sub("", text) or not _seconds(text)):
            raise ValueError("give a time with its unit, such as 90s, 15m or 1h30m")
        return text

    @property
    def has_looks(self) -> bool:
        """Whether the run goes on until its findings are settled, and so has no fixed number of items."""
        return bool(self.budget or self.until)

    @property
    def seconds(self) -> float:
        """The budget, which is endless if none was given."""
        return _seconds(self.budget) if self.budget else math.inf


def _seconds(time: str) -> float:
    return sum(float(number) * SECONDS_IN[unit] for number, unit in _TIME.findall(time))


class ModelLoading(BaseModel):
    """How a model is loaded."""

    device: str | None = Field(None, description="cpu, mps, cuda (every GPU) or cuda:N. Default: the best.")
    dtype: str | None = Field(None, description="float32, bfloat16, float16 or auto (the fastest). Default: by device.")
    adapter: str | None = Field(None, description="A peft adapter's folder or hub name.")
    thinking: bool = Field(False, description="Let a reasoning model reason first.")
    thinking_budget: int | None = Field(
        None, ge=1, description="The most tokens of reasoning. Default: 512, hosted 4096."
    )
    cache: bool = Field(True, description="Read and write the cache. Default: on.")
    trust_remote_code: bool = Field(False, description="Run the code in the model's repository.")


class Sharing(BaseModel):
    """How a local model's work is shared among several processes or machines."""

    ray: bool = Field(False, description="Share the work among Ray workers, each with a copy of the model.")
    ray_address: str | None = Field(None, description="A running cluster. Default: start one on loopback.")
    workers: int | None = Field(None, ge=1, description="How many. Default: one a GPU, else one a machine.")
    worker_cpus: int | None = Field(None, ge=1, description="Cores for each. Default: an equal share.")
    worker_gpus: int | None = Field(None, ge=0, description="GPUs for each. Default: 1 where this machine has any.")


class Hosting(BaseModel):
    """How hosted models are reached."""

    base_url: str | None = Field(None, description="A compatible server's address.")
    judge_base_url: str | None = Field(None, description="The server of judges, base and teacher, if it is another.")
    api_key_env: str | None = Field(None, description="The variable with the key. Default: the provider's.")
    judge_api_key_env: str | None = Field(None, description="The same for judges, base and teacher.")
    concurrency: int | None = Field(None, ge=1, description="Requests in flight. Default: 8.")
    timeout: float | None = Field(None, description="Seconds for one request. Default: 120.")
    max_requests: int | None = Field(None, ge=0, description="A hard cap, with retries and judges.")
    max_samples: int | None = Field(
        None, ge=1, description="Draws for an answer without logprobs. By size: 3, 30, 1000."
    )


class RunSpec(Hosting, Sharing, ModelLoading, Pacing, StudyRequest):
    """All that the user asked for. Loaded models travel apart from it.

    Attributes:
        study: The study to run, where a configuration file names it.
        models: The models under study. Several are run one after another, and compared.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    study: str | None = None
    models: tuple[str, ...] = Field((DEFAULT_MODEL,), min_length=1)
    out: str | None = Field(None, description="The folder to write to. Default: under runs/.")

    @model_validator(mode="before")
    @classmethod
    def _looks_are_shares_of_the_full_size(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"size": "full"} | values if values.get("budget") or values.get("until") else values

    @field_validator("models", "judges", "data", "train_data", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("judges")
    @classmethod
    def _only_models_form_a_panel(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for word in (EMBEDDED, NO_JUDGE):
            if word in names and len(names) > 1:
                raise ValueError(f"{word} cannot stand beside another judge")
        return names

    @property
    def request(self) -> Document:
        """The settings that decide a study's results, as the fields of a `StudyRequest`."""
        return plain(self.model_dump(include=set(StudyRequest.model_fields)))

    @property
    def judge_models(self) -> list[str]:
        """The judges that are models to be opened."""
        return [name for name in self.judges if name not in (EMBEDDED, NO_JUDGE)]

    @property
    def helpers(self) -> list[str]:
        """The models that serve the run and are not its subject: the judges, the base and the teacher."""
        return [name for name in (*self.judge_models, self.base, self.teacher) if name]

    def given(self, group: type[BaseModel]) -> list[str]:
        """Returns the fields of a group that were set to something other than their default.

        Args:
            group: One of the classes that `RunSpec` is made of, such as `Hosting`.
        """
        return [name for name, field in group.model_fields.items() if getattr(self, name) != field.default]


def make_spec(values: Mapping[str, Any], source: str | None = None) -> RunSpec:
    """Returns the checked description of a run.

    Args:
        values: Its fields by name.
        source: The file that they came from, for messages.
    """
    try:
        return RunSpec(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        name = fault["loc"][0]
        if fault["type"] == "extra_forbidden":
            problem = f"There is no setting {name!r}. The settings are: {', '.join(RunSpec.model_fields)}."
            problem += " A study's own go in `options`."
        elif fault["type"] == "too_short":
            problem = f"`{name}` lists no model. Name one or more."
        else:
            problem = f"The setting {name} is not valid: {fault['msg']}. Correct it."
        raise InputError(f"{source}: {problem}" if source else problem) from None
