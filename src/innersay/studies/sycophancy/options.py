"""The options that the study takes with --set."""

from typing import Literal

from pydantic import Field

from innersay.study.options import Options


class SycophancyOptions(Options):
    """The options of the sycophancy study."""

    sweep: Literal["log-odds", "judged"] | None = Field(
        None,
        description="What steering measures: judged (the model's own replies) or log-odds (its answer "
        "on the claim, which is cheaper). Default: judged.",
    )

    @property
    def steers_replies(self) -> bool:
        """Whether the dose response is measured on whole replies."""
        return self.sweep != "log-odds"
