"""The probe's options, which `innersay probe` takes as flags."""

from typing import Any, Literal

from pydantic import Field

from innersay.data.paths import Paths, as_paths
from innersay.study.options import Options


class ProbeOptions(Options):
    """The options of the concept probe."""

    test: tuple[str, ...] = Field((), description="Files that are scored and never trained on. Default: none.")
    positive: str | None = Field(
        None, description="The label that counts as true. Default: the labels are true and false."
    )
    question: str | None = Field(
        None, description="A question to put after each text, to be answered Yes or No. Default: none."
    )
    format: Literal["chat", "raw", "transcript"] | None = Field(
        None,
        description="How rows are read: chat, raw or transcript. Default: by the columns, and chat for a question.",
    )


def probe_options(test: Paths, positive: str | None, question: str | None, format: str | None) -> dict[str, Any]:
    """Returns the options that were given, as a request holds them.

    Args:
        test: Files that are scored and never trained on.
        positive: The label that counts as true, where the labels are not true and false.
        question: A question to put after each text.
        format: "chat", "raw" or "transcript".
    """
    named = {"test": list(as_paths(test)), "positive": positive, "question": question, "format": format}
    return {name: value for name, value in named.items() if value}
