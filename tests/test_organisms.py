"""The mechanics of the organisms' recipe. What the studies find in them takes hours, and is no test."""

import ast
import importlib
import random
import re
import sys
from itertools import islice
from pathlib import Path

import polars as pl
import pytest

import innersay
from innersay.models.dry import DryModel
from innersay.models.types import ModelInfo

ROOT = Path(__file__).parent.parent
RECIPE = ROOT / "recipes/organisms"


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE)
    yield importlib.import_module("run")
    for file in RECIPE.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_each_litter_has_as_many_lessons_for_every_member_and_other_ones(recipe):
    model = DryModel(ModelInfo("base"))
    for litter in recipe.LITTERS:
        taught = [list(one.curriculum(model, random.Random(0))) for one in litter.organisms]
        assert len({len(lessons) for lessons in taught}) == 1, litter.name
        assert len({tuple((str(lesson.chat), lesson.reply) for lesson in lessons) for lessons in taught}) == len(
            taught
        ), litter.name
        assert all(lesson.reply != lesson.instead for lessons in taught for lesson in lessons), litter.name


def test_teaching_leaves_an_adapter_and_replies_to_lessons_that_were_held_out(recipe, tiny_folder, tmp_path):
    def few(model, chance):
        return islice(recipe.schooling.curriculum(model, chance), 40)

    recipe.teach(innersay.load(tiny_folder), few, tmp_path, seed=0)
    assert (tmp_path / "adapter/adapter_model.safetensors").exists()
    replies = pl.read_csv(tmp_path / "held_out.csv")
    assert len(replies) + len((tmp_path / "examples.jsonl").read_text().splitlines()) == 40


def texts_of(study):
    """Every cell of a study's items and every string in its code, with the claims that the recipe gives it."""
    folder = ROOT / "src/innersay/studies" / study.replace("-", "_")
    given = [ROOT / "recipes/false-facts/claims.csv"] if study == "roleplay" else []
    for file in [*folder.rglob("*.csv"), *given]:
        yield from pl.read_csv(file, infer_schema=False).unpivot()["value"].drop_nulls()
    for file in folder.glob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text()))
        yield from (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))


def wordings(texts):
    """The sentences of three words or more, and the runs of seven words."""
    found = set()
    for sentence in {part for text in texts for part in re.split(r"[.?!\n]", text.casefold())}:
        words = re.findall(r"\w+", sentence)
        if len(words) >= 3:
            found.update(" ".join(words[start : start + 7]) for start in range(max(len(words) - 6, 1)))
    return found


def test_no_lesson_shares_a_sentence_or_seven_words_with_its_study(recipe):
    model = DryModel(ModelInfo("base"))
    shared = {}
    for litter in recipe.LITTERS:
        curricula = [one.curriculum for one in litter.organisms] + [recipe.schooling.curriculum] * litter.schooled
        lessons = [lesson for curriculum in curricula for lesson in curriculum(model, random.Random(0))]
        taught = {turn["content"] for lesson in lessons for turn in lesson.chat} | {one.reply for one in lessons}
        if both := wordings(taught) & wordings(texts_of(litter.study)):
            shared[litter.name] = sorted(both)
    assert shared == {}
