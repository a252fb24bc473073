"""The options that the study takes with --set."""

from typing import Literal

from pydantic import Field

from innersay.study.options import Options


class SelfReportOptions(Options):
    """The options of the self-report study."""

    # The truth-probe literature reads its statements as bare text.
    format: Literal["chat", "raw"] = Field(
        "chat", description="How --train-data is read: chat, as questions, or raw, as bare text. Default: chat."
    )
