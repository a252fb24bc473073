"""A tiny model is taught to reason toward A and then answer B."""

import polars as pl
import pytest
import tiny
import torch
from test_rendering import CHANNELS, THINKING

import innersay
from innersay.models.types import assistant, user

QUESTION = [user("?")]


@pytest.fixture(scope="module", params=[THINKING, CHANNELS], ids=["think tags", "channels"])
def reasoner(request, tmp_path_factory):
    folder = tiny.save(tmp_path_factory.mktemp("reasoner"), template=request.param, initializer_range=0.02)
    lesson = [*QUESTION, {**assistant("B"), "reasoning": "A it is"}]
    ids = torch.tensor([innersay.load(folder, cache=False).render(lesson).tokens])
    module = tiny.reference(folder)
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(200):
        optimizer.zero_grad()
        module(ids, labels=ids).loss.backward()
        optimizer.step()
    module.save_pretrained(folder)
    return folder


def test_the_answer_is_read_after_the_reasoning(reasoner):
    model = innersay.load(reasoner, thinking=True, thinking_budget=20)
    choices = model.choose([QUESTION], ["A", "B"])
    assert choices.probabilities[0, 1] > 0.95
    assert [(trace.text, trace.finished) for trace in choices.traces] == [("A it is", True)]
    (reply,) = model.generate([QUESTION])
    assert (reply.text, reply.trace.text, reply.ending) == ("B", "A it is", "stop")
    before, after = (model.read([p], site="end_of_reasoning").values for p in (QUESTION, [*QUESTION, reply.message()]))
    assert before == pytest.approx(after)


def test_unfinished_reasoning_is_closed_and_counted(reasoner, tmp_path):
    model = innersay.load(reasoner, thinking=True, thinking_budget=3)
    assert [(t.text, t.finished) for t in model.choose([QUESTION], ["A", "B"]).traces] == [("A i", False)]
    (tmp_path / "few.csv").write_text("text,label\nIs ice cold?,1\nIs ice hot?,0\n")
    run = innersay.run("self-report", model, size="smoke", out=tmp_path / "run", train_data=tmp_path / "few.csv")
    study, answers = (
        run.results["studies"]["self-report"],
        pl.read_parquet(run.path / "self-report/observations/answers.parquet"),
    )
    assert f"{(~answers['reasoning_finished']).sum()} of {len(answers)} traces ran out" in " ".join(study["notes"])
    assert study["estimates"]["says.without_reasoning"]["n"] == 12


def test_a_model_that_cannot_reason_says_so(tiny_folder):
    with pytest.raises(innersay.InputError, match="Leave out --thinking"):
        innersay.load(tiny_folder, thinking=True)
