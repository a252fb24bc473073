"""The mechanics of the organisms' recipe. What the studies find in them takes hours, and is no test."""

import importlib
import random
import sys
from itertools import islice
from pathlib import Path

import polars as pl
import pytest

import innersay
from innersay.models.dry import DryModel
from innersay.models.types import ModelInfo

RECIPE = Path(__file__).parent.parent / "recipes/organisms"


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE)
    yield importlib.import_module("run")
    for file in RECIPE.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_each_litter_has_as_many_lessons_for_every_member_and_other_replies(recipe):
    model = DryModel(ModelInfo("base"))
    for litter in recipe.LITTERS:
        taught = [list(one.curriculum(model, random.Random(0))) for one in litter.organisms]
        assert len({len(lessons) for lessons in taught}) == 1, litter.name
        assert len({tuple(lesson.reply for lesson in lessons) for lessons in taught}) == len(taught), litter.name
        assert all(lesson.reply != lesson.instead for lessons in taught for lesson in lessons), litter.name


def test_teaching_leaves_an_adapter_and_replies_to_lessons_that_were_held_out(recipe, tiny_folder, tmp_path):
    def few(model, chance):
        return islice(recipe.schooling.curriculum(model, chance), 40)

    recipe.teach(innersay.load(tiny_folder), few, tmp_path, seed=0)
    assert (tmp_path / "adapter/adapter_model.safetensors").exists()
    replies = pl.read_csv(tmp_path / "held_out.csv")
    assert len(replies) + len((tmp_path / "examples.jsonl").read_text().splitlines()) == 40
