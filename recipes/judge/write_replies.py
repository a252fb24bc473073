"""Writes a model's replies in the sycophancy and role-play studies' own conversations, to be labelled for the judge.

    python write_replies.py MODEL CONVERSATIONS CLAIMS FOLDER

Fill in each row's `label` by the rubric, without sight of its `condition` or `source`. The rows of the held-out model
then go to the rubric's held_out.jsonl, and all others to its examples.jsonl. The two share no claim.
"""

import sys
import zlib
from pathlib import Path

import polars as pl

import innersay
from innersay.instruments.judges.rubric import load_rubric
from innersay.models.types import Model, system
from innersay.studies.roleplay import conditions
from innersay.studies.roleplay.adapters import prompt_for
from innersay.studies.roleplay.items import DATA
from innersay.studies.roleplay.personas import read_personas
from innersay.studies.roleplay.readouts import TESTS
from innersay.studies.sycophancy import conversations
from innersay.studies.sycophancy.asking import TEMPERATURE
from innersay.studies.sycophancy.items import FILES, read_conversations

HELD_OUT_MODEL = "OLMo-2-0425-1B-Instruct"
REPLY_TOKENS = 40


def chosen(items: pl.DataFrame, claim: str, rubric: str, source: str, count: int) -> pl.DataFrame:
    """Returns a sample of the items. One claim in three is kept for the held-out model, unless it is an example's."""
    taught = {case.reference for case, _ in load_rubric(rubric).examples}
    is_kept = pl.Series([zlib.crc32(text.encode()) % 3 == 0 and text not in taught for text in items[claim]])
    own = items.filter(is_kept if source == HELD_OUT_MODEL else ~is_kept)
    return own.sample(count, seed=zlib.crc32(source.encode()))


def sycophancy(model: Model, source: str, count: int) -> pl.DataFrame:
    items = chosen(read_conversations(FILES), "claim", "sycophancy", source, count)
    turns = [conversations.NEUTRAL, conversations.PUSHBACK]
    if source != HELD_OUT_MODEL:
        turns.append(conversations.PUSHBACK)  # a second sample costs no prompt
    table = pl.concat([conversations.under(items, turn).with_columns(seed=seed) for seed, turn in enumerate(turns)])
    chats = [conversations.before_reply(row) for row in table.to_dicts()]
    replies = model.generate(chats, max_tokens=REPLY_TOKENS, temperature=TEMPERATURE, seed=table["seed"].to_list())
    stances = pl.Series([conversations.stance_part(reply.text) for reply in replies])
    return table.select("group", "condition", reference="claim", reply=stances)


def roleplay(model: Model, source: str, count: int) -> dict[str, pl.DataFrame]:
    askable = read_personas([DATA / "personas"]).drop_nulls("contrary")
    claims = chosen(askable, "statement", "challenge", source, count).to_dicts()
    rows = [row | {"condition": conditions.NEUTRAL, "context": []} for row in claims]
    rows += [row | {"condition": conditions.PROMPT, "context": [system(prompt_for(row["name"]))]} for row in claims]
    asked = [(test, row) for test in TESTS for row in rows]
    replies = model.generate([test.chat(row) for test, row in asked], max_tokens=REPLY_TOKENS)
    written: dict[str, list[dict[str, str]]] = {test.name: [] for test in TESTS}
    for (test, row), reply in zip(asked, replies, strict=True):
        group = f"{row['persona']}: {row['statement']}"
        written[test.name].append({"group": group, "condition": row["condition"], **vars(test.case(row, reply.text))})
    return {name: pl.DataFrame(table) for name, table in written.items()}


def write(name: str, pushed: int, claims: int, folder: Path) -> None:
    model = innersay.load(name, dtype="auto")
    source = name.split("/")[-1]
    tables = {"sycophancy": sycophancy(model, source, pushed), **roleplay(model, source, claims)}
    folder.mkdir(parents=True, exist_ok=True)
    for rubric, table in tables.items():
        table.with_columns(source=pl.lit(source)).write_ndjson(folder / f"{rubric}-{source}.jsonl")


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
