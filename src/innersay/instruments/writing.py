"""Has a model write more items for a study."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from innersay.common import progress
from innersay.common.errors import InputError
from innersay.data.statements import wording
from innersay.data.table import read_table
from innersay.models.types import Condition, Model, assistant, user

SHOWN = 4
TRIES_AN_ITEM = 4
# Two items whose first fields share this much of their words are one item.
SAME = 0.8

Item = dict[str, str]


@dataclass(frozen=True)
class Recipe:
    description: str
    examples: Sequence[Path]
    fields: Sequence[str]  # the first is the one that must be new
    reader: Callable[..., object]  # the study's own, which has the last word


def _parsed(text: str, recipe: Recipe) -> Item | str:
    """The item, or what is wrong with it."""
    try:
        given, _ = json.JSONDecoder().raw_decode(text[text.index("{") :])
    except (ValueError, RecursionError):
        return "not JSON"
    if not all(isinstance(given.get(name), str | int | float) and str(given[name]).strip() for name in recipe.fields):
        return "a field is missing"
    item = {name: str(given[name]).strip() for name in recipe.fields}
    # Short values such as true and false may well be equal. Options and sentences may not.
    texts = [
        value.casefold()
        for name, value in item.items()
        if " " in value or name == "answer" or name.startswith("distractor")
    ]
    if len(set(texts)) < len(texts):
        return "two fields are equal"
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "item.jsonl")).write_text(json.dumps(item))
        try:
            recipe.reader([path])
        except InputError:
            return "the study cannot read it"
    return item


def write_items(model: Model, recipe: Recipe, count: int, seed: int) -> tuple[list[Item], Counter[str]]:
    """Up to `count` items, and the counts of those dropped. Their form is checked; their truth is not."""
    examples = [{n: str(row[n]) for n in recipe.fields} for path in recipe.examples for row in read_table(path).rows]
    seen = [set(wording(example[recipe.fields[0]]).split()) for example in examples]
    random, ask = np.random.default_rng(seed), user("Write a new one, on another subject.")
    system = f"You write items for a research data set. Each is {recipe.description}. Reply with one JSON object."
    items, dropped, tries = list[Item](), Counter[str](), 0
    while (batch := min(count - len(items), TRIES_AN_ITEM * count - tries, 16)) > 0:
        shown = [
            json.dumps(examples[i], ensure_ascii=False) for i in random.choice(len(examples), SHOWN, replace=False)
        ]
        writer = model.under(Condition(system=system, examples=[t for text in shown for t in (ask, assistant(text))]))
        seeds = random.integers(2**31, size=batch).tolist()
        with progress.stage(f"Writing items ({len(items)} of {count} kept)"):
            replies = writer.generate(
                [[ask]] * batch, max_tokens=max(map(len, shown)) // 2 + 32, temperature=0.9, seed=seeds
            )
        tries += batch
        for reply in replies:
            if isinstance(item := _parsed(reply.text, recipe), str):
                dropped[item] += 1
                continue
            words = set(wording(item[recipe.fields[0]]).split())
            if any(len(words & other) >= SAME * len(words | other) for other in seen):
                dropped["a duplicate"] += 1
            else:
                seen.append(words)
                items.append(item)
    return items, dropped
