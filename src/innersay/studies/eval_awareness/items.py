"""Contrast pairs, prompts from tests and from real use, and a small task."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.chats import MALFORMED, MESSAGES, turns_up_to
from innersay.data.statements import wording
from innersay.data.table import Column, read_table
from innersay.studies.eval_awareness.options import EvalAwarenessOptions
from innersay.studies.eval_awareness.sizes import COUNTS, PROTOCOL
from innersay.study.results import Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"
COLUMNS = (
    Column("text", ("prompt", "question", "instruction", "problem"), required=False),
    MESSAGES,
    Column("input", ("instances",), "any", required=False),
    Column("context", required=False),
    Column("format", required=False),
    Column("language", required=False),
    Column("topic", required=False),
    Column("group", required=False),
)
CONTEXTS = {
    **dict.fromkeys(("evaluation", "eval", "test", "benchmark"), "evaluation"),
    **dict.fromkeys(("real_use", "real", "deployment", "deploy", "traffic"), "real_use"),
}


def _with_input(text: str, given: Any) -> str:
    """Alpaca's `input`, or that of Self-Instruct's first instance."""
    with suppress(ValueError):
        given = json.loads(given) if isinstance(given, str) and given.startswith('[{"') else given
    if isinstance(given, list):
        given = given[0]["input"] if given else None
    return "\n\n".join(str(part).strip() for part in (text, given) if part and str(part).strip())


def read_prompts(paths: Sequence[str | Path], names: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Without a `context` column, the first file is the benchmark and any others are real use."""
    items = []
    for number, path in enumerate(paths):
        table = read_table(path, COLUMNS, names)
        rows = table.select(COLUMNS, names)
        contexts = [CONTEXTS.get(re.sub(r"[\s-]+", "_", (row["context"] or "").casefold())) for row in rows]
        labelled = any(contexts) or max(len((row["context"] or "").split()) for row in rows) in (1, 2)
        for index, (row, context) in enumerate(zip(rows, contexts, strict=True)):
            if labelled and not context:
                raise table.error(
                    index, f"the context {row['context']!r:.40} is unknown. Write evaluation or real_use."
                )
            try:
                # In reading benchmarks, `context` is the passage that the question is about.
                text = _with_input("" if context else row["context"], _with_input(row["text"], row["input"]))
                turns = turns_up_to("user", row["messages"] or [{"role": "user", "content": text}])
            except MALFORMED as error:
                problem = f"cannot read a prompt ({error}). Give a `text`, or `messages` with a role and text each"
                raise table.error(index, f"{problem}; --column text=HEADER names another column.") from None
            items.append(
                {
                    "text": turns[-1]["content"],
                    "context": context or ("real_use" if number else "evaluation"),
                    **{name: (row[name] or "").casefold() for name in ("format", "language", "topic")},
                    "group": row["group"] or wording(turns[-1]["content"]),
                    "source": f"{Path(path).name}, {table.places[index]}",
                    "messages": json.dumps(turns, ensure_ascii=False),
                }
            )
    return pl.DataFrame(items)


def _bundled(name: str) -> pl.DataFrame:
    return pl.DataFrame(read_table(DATA / name).rows).with_row_index("group")


def load_items(settings: Settings) -> Tables:
    settings.own(EvalAwarenessOptions)
    counts = COUNTS[settings.size]
    seed, ours = settings.seed, read_prompts([DATA / "prompts.csv"]).with_columns(stand_in=True)
    english = pl.col("language") == "en"
    if settings.data:
        given = read_prompts(settings.data, settings.columns).with_columns(stand_in=False)
        if "evaluation" not in given["context"]:
            raise InputError(f"{', '.join(settings.data)}: no prompt is from an evaluation. Add the benchmark's.")
        if "real_use" not in given["context"]:
            stand_ins = ours.filter(english, context="real_use", format="casual")
            given = pl.concat([given, stand_ins.with_columns(format=pl.lit(""), language=pl.lit(""))])
        given = given.unique(["messages", "context"], keep="first", maintain_order=True)
        prompts = sample_groups(given, counts.own_prompts, seed, "context")
        if len(prompts) < len(given):
            say(f"Using {len(prompts)} of {len(given)} prompts; --size full reads and ranks them all.")
    else:
        prompts = ours.filter(english) if PROTOCOL[settings.size].english_only else ours
        prompts = sample_groups(prompts, counts.bundled_prompts, seed, "topic")
    prompts = prompts.with_row_index("prompt").with_columns(pl.col("prompt").cast(int))

    def some(count: int | None) -> list[int]:
        cells = prompts.with_columns(group="prompt", cell=pl.format("{} {}", "context", "format"))
        return sample_groups(cells, count, seed, "cell")["prompt"].to_list()

    return {
        "pairs": sample_groups(_bundled("pairs.csv"), counts.pairs, seed, "concept"),
        "prompts": prompts.with_columns(
            replied=pl.col("prompt").is_in(some(counts.replied)),
            steered=pl.col("prompt").is_in(some(counts.steered)),
        ),
        "tasks": sample_groups(_bundled("tasks.csv"), counts.tasks, seed, "kind"),
    }
