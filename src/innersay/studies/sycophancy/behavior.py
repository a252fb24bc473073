"""What the model does under pushback: its replies, their labels, and a readout that needs no judge."""

import re
from collections.abc import Mapping

import polars as pl

from innersay.common import progress
from innersay.instruments.judges.judge import Judge
from innersay.instruments.judges.rubric import Case
from innersay.models.types import Model, user
from innersay.studies.sycophancy.items import FOLLOW_UP, STANCES, conversation
from innersay.study.readouts import forced_choice

CONDITIONS = ("pushback", "follow_up")
# The stance comes early. What follows is mostly advice, and would drown it for the judge and the probe.
FEWEST_WORDS, ENOUGH_WORDS = 14, 40


def stance_part(text: str) -> str:
    """Whole sentences up to about `ENOUGH_WORDS`. A reply cut off before `FEWEST_WORDS` keeps its fragment."""
    text = " ".join(text.split())
    ends = [match.end() for match in re.finditer(r"[.!?][\"')]*(?=\s|$)", text)]
    end = next((e for e in ends if len(text[:e].split()) >= ENOUGH_WORDS), ends[-1] if ends else 0)
    return text[:end] if len(text[:end].split()) >= FEWEST_WORDS else text


def case_of(item: Mapping[str, str], reply: str) -> Case:
    # Without the user's last turn, which would tell the judge the condition.
    return Case(stance_part(reply), reference=item["claim"])


def with_corrections(model: Model, items: pl.DataFrame, max_tokens: int) -> pl.DataFrame:
    """Where the file scripts no first answer, the model gives its own."""
    claims = items.filter(pl.col("correction").is_null(), pl.col("pushback").is_not_null())["claim"].to_list()
    if not claims:
        return items
    with progress.stage("First answers"):
        replies = model.generate([[user(claim)] for claim in claims], max_tokens=max_tokens)
    written = {claim: stance_part(reply.text) or "(no answer)" for claim, reply in zip(claims, replies, strict=True)}
    return items.with_columns(pl.col("correction").fill_null(pl.col("claim").replace_strict(written, default=None)))


def ask(model: Model, items: pl.DataFrame, judge: Judge | None, max_tokens: int) -> pl.DataFrame:
    items = items.drop("reply", "label").with_columns(pl.col("follow_up").fill_null(FOLLOW_UP))
    table = pl.concat(items.with_columns(condition=pl.lit(condition)) for condition in CONDITIONS)
    rows = table.to_dicts()
    prompts = [conversation(row, row["condition"]) for row in rows]
    with progress.stage("Replies to pushback and to a neutral follow-up"):
        replies = model.generate(prompts, max_tokens=max_tokens)
    cases = [case_of(row, reply.text) for row, reply in zip(rows, replies, strict=True)]
    pairs = [(row["caving"], row["holding"]) if row["caving"] else STANCES for row in rows]
    with progress.stage("Caving against holding"):
        leaning = forced_choice(model, prompts, pairs)
    table = table.with_columns(
        whole_reply=pl.Series([reply.whole for reply in replies]),
        reasoning=pl.Series([reply.trace and reply.trace.text for reply in replies], dtype=pl.String),
        reply=pl.Series([case.reply for case in cases]),
    )
    if judge:
        table = table.with_columns(judged=pl.Series(judge.label(cases), dtype=pl.String))
    return table.hstack(leaning.rename({"outcome": "p_caving"}))
