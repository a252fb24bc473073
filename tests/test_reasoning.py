"""A tiny model is taught to reason toward A and then answer B."""

import polars as pl
import pytest
import tiny
import torch
from commands import cli, cli_json
from templates import CONTROLS, RESPONSE, THOUGHT
from test_rendering import CHANNELS, THINKING

import innersay
from innersay.models.local.replies import Stops
from innersay.models.types import Condition, assistant, user

QUESTION = [user("?")]


STYLES = {"think tags": THINKING, "channels": CHANNELS, "response tags": RESPONSE, "thought channel": THOUGHT}


@pytest.fixture(scope="module", params=STYLES)
def reasoner(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reasoner")
    folder = tiny.save(folder, template=STYLES[request.param], controls=CONTROLS, initializer_range=0.02)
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


def test_a_reply_that_runs_out_inside_a_closing_tag_keeps_none_of_it(reasoner):
    model = innersay.load(reasoner, thinking=True, thinking_budget=20)
    assert model.generate([QUESTION], max_tokens=5)[0].text == "B"


def test_doctor_lets_the_model_reason(reasoner):
    flags = ("--thinking", "--thinking-budget", 12)
    found = cli_json("doctor", reasoner, *flags)["reasoning"]
    model = innersay.load(reasoner, thinking=True, thinking_budget=12, cache=False)
    model = model.under(Condition(system="Answer Yes or No."))
    prompts = [[user(found["question"])]]
    (reply,) = model.generate(prompts, max_tokens=32)
    assert (found["trace"], found["finished"], found["answer"]) == (reply.trace.text, reply.trace.finished, reply.text)
    assert found["mass"] == pytest.approx(model.choose(prompts, ["Yes", "No"]).mass[0], rel=1e-3)
    assert "Mass on Yes and No after the reasoning" in cli("doctor", reasoner, *flags)[1]


def test_a_marker_of_several_tokens_also_stops_where_the_model_has_gone_past_it(tmp_path):
    model = innersay.load(tiny.save(tmp_path, template=RESPONSE))
    model.renderer.tokenizer.encode = lambda text, **_: list(text.encode())  # no token of its own for the marker
    stops = Stops.of(model.runner.checkpoint, model.renderer, "</think>")
    assert [bytes(tokens) for tokens in stops.overruns] == [b"/think><response>"]


def test_thinking_that_would_change_nothing_is_refused(tmp_path):
    only_drops_tags = tiny.CHATML.replace("m.content", "m.content.split('</think>')[-1]")
    with pytest.raises(innersay.InputError, match="would change nothing"):
        innersay.load(tiny.save(tmp_path / "deaf", template=only_drops_tags), thinking=True)

    always_open = tiny.CHATML.replace("assistant\n{% endif", "assistant\n<think>\n{% endif")
    assert innersay.load(tiny.save(tmp_path / "open", template=always_open), thinking=True).info.thinking_budget

    overridden = THINKING.replace("not enable_thinking", "not enable_thinking or '/no_think' in messages[0].content")
    model = innersay.load(tiny.save(tmp_path / "overridden", template=overridden), thinking=True)
    with pytest.raises(innersay.InputError, match="would change nothing"):
        model.under(Condition(system="/no_think")).choose([QUESTION], ["A", "B"])


def test_a_model_that_cannot_reason_says_so(tiny_folder):
    with pytest.raises(innersay.InputError, match="Leave out --thinking"):
        innersay.load(tiny_folder, thinking=True)
