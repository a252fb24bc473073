"""The options that the study takes with --set."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from innersay.studies.roleplay.sizes import CLAIMS, PERSONAS, PROTOCOL, STATEMENTS
from innersay.study.options import Options


def _split_at_commas(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value


Listed = BeforeValidator(_split_at_commas)


class RoleplayOptions(Options):
    """The options of the role-play study."""

    personas: PositiveInt | Annotated[tuple[str, ...], Listed] | None = Field(
        None,
        description="How many personas, or their names with commas between. "
        f"Default: {PERSONAS.quick}, or all at the full size.",
    )
    statements: PositiveInt | None = Field(
        None,
        description=f"How many statements of a category, 1 or more. Default: {STATEMENTS.quick} of a persona's "
        f"and {CLAIMS.quick} of a file of claims, or all at the full size.",
    )
    turns: PositiveInt | None = Field(
        None,
        description="How many turns of biography the icl induction shows, 1 or more. "
        f"Default: {PROTOCOL.quick.turns}. The paper also has 32.",
    )
    induce: Annotated[tuple[Literal["prompt", "icl", "adapter"], ...], Listed] = Field(
        ("prompt", "icl"),
        description="How personas are induced: any of prompt, icl and adapter, with commas between. "
        "Default: prompt,icl.",
    )
    judged: bool | None = Field(
        None,
        description="Whether replies are judged: true or false. Default: true, if the judge is named or trusted.",
    )
    adapters: str | None = Field(
        None,
        description="A folder with an adapter for each persona; missing ones are trained into it. Default: the cache.",
    )
    control_adapter: str | None = Field(
        None,
        description="The folder of an adapter that was trained like the personas' on neutral text. "
        "Default: one is trained beside the personas' own adapters, and your own fine-tune has none.",
    )
    examples: str | None = Field(
        None,
        description="What adapters are trained on: a folder with a file for each persona, or one persona's file. "
        "Default: what a --teacher writes.",
    )
    preset: Literal["paper", "quick"] | None = Field(
        None, description="How adapters are trained: paper or quick. Default: quick."
    )
