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
from innersay.models.types import Condition, Message, Model, Reply, assistant, user

SHOWN = 4  # examples, drawn anew for each batch
BATCH = 16
TRIES_AN_ITEM = 4
TEMPERATURE = 0.9
# Two items whose first fields share this much of their words are one item.
SAME = 0.8
REQUEST = user("Write a new one, on another subject.")

Item = dict[str, str]


@dataclass(frozen=True)
class Recipe:
    """How a model can write more items for a study.

    Attributes:
        description: What one item is, in words that can follow "Each is".
        examples: Files of items to show to the model.
        fields: The fields of an item. The first is the one that must be new.
        reader: The study's own reader, which has the last word on whether an item is usable.
    """

    description: str
    examples: Sequence[Path]
    fields: Sequence[str]
    reader: Callable[..., object]


class _Unusable(Exception):
    """A reply holds no usable item. The message is the reason under which it is counted."""


def write_items(model: Model, recipe: Recipe, count: int, seed: int) -> tuple[list[Item], Counter[str]]:
    """Has a model write new items. Their form is checked; their truth is not.

    Args:
        model: The writer.
        recipe: What to write.
        count: The number of items wanted. The model gets four tries for each.
        seed: For the examples that are shown and the replies that are drawn.

    Returns:
        Up to `count` items, and how many replies were dropped for each reason.
    """
    examples = _read_examples(recipe)
    seen = [_words(example, recipe) for example in examples]
    random = np.random.default_rng(seed)
    items: list[Item] = []
    dropped: Counter[str] = Counter()
    tries_left = TRIES_AN_ITEM * count
    while len(items) < count and tries_left > 0:
        batch = min(count - len(items), tries_left, BATCH)
        with progress.stage(f"Writing items ({len(items)} of {count} kept)"):
            replies = _draft(model, recipe, examples, batch, random)
        tries_left -= batch
        for reply in replies:
            try:
                item = _usable_item(reply.text, recipe, seen)
            except _Unusable as reason:
                dropped[str(reason)] += 1
            else:
                seen.append(_words(item, recipe))
                items.append(item)
    return items, dropped


def _read_examples(recipe: Recipe) -> list[Item]:
    rows = [row for path in recipe.examples for row in read_table(path).rows]
    return [{name: str(row[name]) for name in recipe.fields} for row in rows]


def _draft(
    model: Model, recipe: Recipe, examples: Sequence[Item], count: int, random: np.random.Generator
) -> list[Reply]:
    """Shows the model a few examples as its own earlier replies, and asks it for more."""
    chosen = random.choice(len(examples), SHOWN, replace=False)
    shown = [json.dumps(examples[index], ensure_ascii=False) for index in chosen]
    turns: list[Message] = []
    for text in shown:
        turns += [REQUEST, assistant(text)]
    system = f"You write items for a research data set. Each is {recipe.description}. Reply with one JSON object."
    writer = model.under(Condition(system=system, examples=turns))
    seeds = random.integers(2**31, size=count).tolist()
    max_tokens = max(map(len, shown)) // 2 + 32  # room for the longest example at two characters a token
    return writer.generate([[REQUEST]] * count, max_tokens=max_tokens, temperature=TEMPERATURE, seed=seeds)


def _usable_item(text: str, recipe: Recipe, seen: Sequence[set[str]]) -> Item:
    item = _parse(text, recipe)
    if _has_equal_fields(item):
        raise _Unusable("two fields are equal")
    if not _study_reads(item, recipe):
        raise _Unusable("the study cannot read it")
    if _is_duplicate(_words(item, recipe), seen):
        raise _Unusable("a duplicate")
    return item


def _parse(text: str, recipe: Recipe) -> Item:
    """Reads the JSON object that starts at the first brace, whatever follows it."""
    try:
        given, _ = json.JSONDecoder().raw_decode(text[text.index("{") :])
    except (ValueError, RecursionError):
        raise _Unusable("not JSON") from None
    if not all(_is_filled(given.get(name)) for name in recipe.fields):
        raise _Unusable("a field is missing")
    return {name: str(given[name]).strip() for name in recipe.fields}


def _is_filled(value: object) -> bool:
    return isinstance(value, str | int | float) and str(value).strip() != ""


def _has_equal_fields(item: Item) -> bool:
    texts = [value.casefold() for name, value in item.items() if _must_differ(name, value)]
    return len(set(texts)) < len(texts)


def _must_differ(name: str, value: str) -> bool:
    """Short values such as true and false may well be equal. Options and sentences may not."""
    return " " in value or name == "answer" or name.startswith("distractor")


def _study_reads(item: Item, recipe: Recipe) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "item.jsonl")
        path.write_text(json.dumps(item))
        try:
            recipe.reader([path])
        except InputError:
            return False
    return True


def _words(item: Item, recipe: Recipe) -> set[str]:
    """Gives the words of the field that must be new."""
    return set(wording(item[recipe.fields[0]]).split())


def _is_duplicate(words: set[str], seen: Sequence[set[str]]) -> bool:
    return any(len(words & other) >= SAME * len(words | other) for other in seen)
