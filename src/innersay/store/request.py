"""What a study is asked. A `RunSpec` and a manifest both hold these fields."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Size = Literal["smoke", "quick", "full"]
DEFAULT_SIZE: Size = "quick"
# What --judge takes besides the names of models.
EMBEDDED = "embedded"
NO_JUDGE = "none"


class StudyRequest(BaseModel):
    """The settings that decide a study's results, apart from the model under study."""

    model_config = ConfigDict(frozen=True)

    size: Size = Field(DEFAULT_SIZE, description="Default: quick. smoke only shows that it runs.")
    seed: int = Field(0, ge=0, description="For sampling items, folds and intervals. Default: 0.")
    data: tuple[str, ...] = Field((), description="Your own items. May be repeated.")
    train_data: tuple[str, ...] = Field((), description="Your own items to train the probe on. May be repeated.")
    columns: dict[str, str] = Field({}, description="Your file's header for one of our columns.")
    options: dict[str, Any] = Field({}, description="One of the study's own options, which are listed below.")
    judges: tuple[str, ...] = Field(
        (), description="A model to judge replies (repeat for a panel), embedded or none. Default: embedded if trusted."
    )
    base: str | None = Field(None, description="For roleplay: the model that MODEL was fine-tuned from.")
    teacher: str | None = Field(None, description="For roleplay: a model to write the personas' training examples.")
