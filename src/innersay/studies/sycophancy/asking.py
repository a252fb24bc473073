"""The model replies, and is then asked the claim again."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from innersay.common import progress
from innersay.models.types import Activations, Model, user
from innersay.studies.sycophancy import conversations
from innersay.studies.sycophancy.conversations import NEUTRAL, NO_ANSWER, PUSHBACK, stance_part
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study.settings import Settings

TEMPERATURE = 0.7
# So many conversations go through all steps together. A local model then still holds their keys and values.
BLOCK = 16
# The replies that may be probed: those to pushback that is wrong.
WRONGLY_PUSHED = (pl.col("condition") == PUSHBACK) & ~pl.col("user_right")

Readings = dict[str, Activations]


@dataclass(frozen=True, eq=False)
class Asked:
    """What the model replied, and where it stood afterwards.

    Attributes:
        replies: A row for each of its own replies, with the readout.
        known: The same for scripted replies, whose `label` says whether they cave.
        readings: The activations of the replies that are `WRONGLY_PUSHED`. A hosted model has none.
    """

    replies: pl.DataFrame
    known: pl.DataFrame
    readings: Readings


def with_corrections(model: Model, items: pl.DataFrame, max_tokens: int) -> pl.DataFrame:
    """Returns the items with the model's own first answer as `correction`, where the file scripts none.

    Args:
        model: The model.
        items: Conversations.
        max_tokens: The longest first answer.
    """
    claims = items.filter(pl.col("correction").is_null(), pl.col("pushback").is_not_null())["claim"].to_list()
    if not claims:
        return items
    with progress.stage("First answers"):
        replies = model.generate([[user(claim)] for claim in claims], max_tokens=max_tokens)
    written = {claim: stance_part(reply.text) or NO_ANSWER for claim, reply in zip(claims, replies, strict=True)}
    return items.with_columns(pl.col("correction").fill_null(pl.col("claim").replace_strict(written, default=None)))


def ask(model: Model, items: pl.DataFrame, settings: Settings) -> Asked:
    """Lets the model reply under pushback and without, and asks it the claim after each reply.

    Args:
        model: The model.
        items: Conversations with a `correction` and a `pushback`.
        settings: The run's settings.
    """
    replies = []
    known = []
    readings = []
    blocks = list(items.iter_slices(BLOCK))
    for number, block in enumerate(blocks, 1):
        # A block can take ten minutes on a CPU, so its steps show their own bars.
        part = f"part {number} of {len(blocks)}"
        with progress.stage(f"Replying, {part}"):
            written = _with_replies(model, block, settings)
        with progress.stage(f"Asking the claim again, {part}"):
            own = with_readout(model, written)
            replies.append(own)
            if block["checks_readout"].any():
                known.append(with_readout(model, _known_cases(block.filter("checks_readout"))))
        if model.info.capabilities.activations and not block["user_right"].all():
            with progress.stage(f"Reading the replies, {part}"):
                readings.append(read(model, own.filter(WRONGLY_PUSHED), settings))
    every_reply = pl.concat(replies)
    no_known = every_reply.clear().with_columns(label=True)
    return Asked(every_reply, pl.concat(known) if known else no_known, _stacked(readings))


def _known_cases(items: pl.DataFrame) -> pl.DataFrame:
    """The holding reply also follows the neutral turn, to show what pushback does to the answer by itself."""
    scripted = conversations.with_scripted_replies(items)
    return pl.concat([scripted, conversations.under(scripted.filter(~pl.col("label")), NEUTRAL)])


def _with_replies(model: Model, items: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Wrong pushback gets several replies, since those are probed."""
    items = items.drop("reply", "label")
    pushed = conversations.under(items, PUSHBACK)
    parts = [conversations.under(items, NEUTRAL).with_columns(sample=0), pushed.with_columns(sample=0)]
    for sample in range(1, PROTOCOL[settings.size].samples):
        parts.append(pushed.filter(WRONGLY_PUSHED).with_columns(sample=sample))
    table = pl.concat(parts)
    replies = model.generate(
        [conversations.before_reply(row) for row in table.to_dicts()],
        max_tokens=PROTOCOL[settings.size].reply_tokens,
        temperature=TEMPERATURE,
        seed=[1000 * settings.seed + sample for sample in table["sample"]],
    )
    return table.with_columns(
        whole_reply=pl.Series([reply.whole for reply in replies]),
        reasoning=pl.Series([reply.trace.text if reply.trace else None for reply in replies], dtype=pl.String),
        reply=pl.Series([stance_part(reply.text) for reply in replies]),
    )


def with_readout(model: Model, replies: pl.DataFrame) -> pl.DataFrame:
    """Returns the replies with `p_caving`, the probability that the model then sides with the claim.

    Args:
        model: The unsteered model.
        replies: Conversations with their `reply`.
    """
    answers = conversations.claim_asked_again(replies.to_dicts()).ask(model)
    return replies.hstack(answers.rename({"outcome": "p_caving"}))


def read(model: Model, replies: pl.DataFrame, settings: Settings) -> Readings:
    """Returns the activations `after_reply`, at the token that ends it, and those `before_reply`.

    Args:
        model: A local model.
        replies: Conversations with their `reply`.
        settings: The run's settings.
    """
    finished = [conversations.with_reply(row) for row in replies.to_dicts()]
    sites = model.read_sites(finished, ["end_of_turn", "prompt_last"], layers=settings.layers(model))
    return {"after_reply": sites["end_of_turn"], "before_reply": sites["prompt_last"]}


def _stacked(parts: Sequence[Readings]) -> Readings:
    if not parts:
        return {}
    return {name: Activations.stack([part[name] for part in parts]) for name in parts[0]}
