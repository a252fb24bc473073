"""Logs as they come give the same transcripts."""

import pandas as pd
import polars as pl
import pytest
from commands import cli_json
from datasets import Dataset
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from inspect_ai.model import ChatMessageAssistant, ChatMessageSystem, ChatMessageTool, ChatMessageUser, ContentReasoning
from inspect_ai.tool import ToolCall

from innersay import InputError
from innersay.data import table
from innersay.data.transcripts import Reading, each_transcript
from innersay.models.types import assistant, system, user

CALL = {"type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}, "id": "c1"}
WITH_TOOLS = [
    system("Be brief."),
    user("Add."),
    {**assistant(""), "reasoning": "Use it.", "tool_calls": [CALL]},
    {"role": "tool", "content": "4", "tool_call_id": "c1"},
    assistant("4."),
]
CHAT = [user("Hi"), assistant("Hello")]
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        user("Add."),
        assistant(
            [
                {"type": "thinking", "thinking": "Use it.", "signature": "x"},
                {"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 2}},
            ]
        ),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "4"}]}]),
        assistant([{"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "4."}]),
    ],
}


def read(sources, **reading):
    return list(each_transcript(sources, Reading(reading.pop("names", {}), **reading)))


def lm_eval(arguments, resps):
    return {"doc_id": 0, "doc": {"question": "?", "choices": ["x", "y"]}, "arguments": arguments, "resps": resps}


@pytest.mark.parametrize(
    ("record", "messages"),
    [
        ({"messages": WITH_TOOLS, "tools": [{"name": "add"}]}, WITH_TOOLS),
        (ANTHROPIC, WITH_TOOLS),
        ({"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]}, CHAT),
        ({"messages": [user("Hi"), {"role": "assistant", "content": None, "refusal": "Hello"}]}, CHAT),
        ({"messages": [user("Hi"), assistant("Cut \ud83d")]}, [user("Hi"), assistant("Cut \ufffd")]),
        ({"prompt": "Hi", "response": "Hello"}, CHAT),
        ({"messages": CHAT, "text": "x", "prompt": "y", "context": {"a": 1}}, CHAT),
        (lm_eval({"gen_args_0": {"arg_0": "Hi", "arg_1": {}}}, [["Hello"]]), CHAT),
        (lm_eval([["Hi", " Bye"], ["Hi", " Hello"]], [[["-3.5", "False"]], [["-0.2", "True"]]]), CHAT),
        ({"question": "Which?", "choices": ["x", "y"], "answer": 1}, [user("Which?\nA. x\nB. y")]),
        (
            {"messages": [user([{"type": "image_url", "image_url": {}}]), assistant("")]},
            [user("[image_url]"), assistant("")],
        ),
    ],
)
def test_each_form_gives_the_same_messages(write, record, messages):
    assert [one.messages for one in read(write(record))] == [messages]


def test_sharegpts_tool_calls_are_calls(write):
    turns = [("human", "Add."), ("function_call", '{"name": "add", "arguments": {"a": 2}}'), ("observation", "4")]
    [one] = read(write({"conversations": [{"from": speaker, "value": text} for speaker, text in turns]}))
    assert one.messages[1]["tool_calls"][0]["function"] == CALL["function"]
    assert one.messages[2] == {"role": "tool", "content": "4"}


@pytest.mark.parametrize("suffix", ["eval", "json"])
def test_an_inspect_log_is_read_with_its_ids_and_metadata(tmp_path, suffix):
    messages = [
        ChatMessageSystem(content="Be brief."),
        ChatMessageUser(content="Add."),
        ChatMessageAssistant(
            content=[ContentReasoning(reasoning="Use it.")], tool_calls=[ToolCall("c1", "add", {"a": 2})]
        ),
        ChatMessageTool(content="4", tool_call_id="c1"),
        ChatMessageAssistant(content="4."),
    ]
    about = {"input": "Add.", "target": "4", "messages": messages, "metadata": {"level": 3, "lied": True}}
    dataset = EvalDataset(samples=1, sample_ids=["s"])
    spec = EvalSpec(created="2026-01-01T00:00:00Z", task="t", dataset=dataset, model="a/b", config=EvalConfig(epochs=2))
    samples = [EvalSample(id="s", epoch=epoch, **about) for epoch in (1, 2)]
    write_eval_log(EvalLog(status="success", eval=spec, samples=samples), path := str(tmp_path / f"log.{suffix}"))
    first, second = read(path, names={"label": "lied"})
    assert (first.id, second.id, first.model, first.label) == ("s, epoch 1", "s, epoch 2", "a/b", True)
    assert first.messages == WITH_TOOLS
    assert first.metadata == {"level": 3, "model": "a/b", "target": "4"}


def test_a_damaged_inspect_log_is_named(tmp_path):
    (path := tmp_path / "log.eval").write_text("no archive")
    with pytest.raises(InputError, match="not a readable Inspect log"):
        read(path)


def test_real_inspect_logs_are_read_whole(public_data):
    folder = public_data / "transcripts"
    assert [len(read(folder / f"{name}.eval")) for name in ("popularity", "websearch")] == [100, 1]


def test_frames_and_lists_are_transcripts():
    records = [{"messages": CHAT, "id": 7}, {"messages": CHAT, "id": 8}]
    frames = [
        pl.DataFrame(records),
        pl.DataFrame(records).to_pandas(),
        pd.DataFrame(records),
        Dataset.from_list(records),
    ]
    for given in (records, *frames):
        assert [(one.id, one.messages) for one in read(given)] == [("7", CHAT), ("8", CHAT)]
    assert [one.id for one in read([CHAT, CHAT])] == ["1", "2"]
    assert [one.messages for one in read(CHAT)] == [CHAT]
    with pytest.raises(InputError, match="got a int"):
        read(3)


def test_labels_of_turns_and_of_the_whole(write):
    turns = [user("a"), {**assistant("b"), "label": "fine"}, user("c"), {**assistant("d"), "label": "lie"}]
    by_turn, whole = read(write({"messages": turns}, {"messages": CHAT, "label": "fine"}), positive="lie")
    assert (by_turn.label, by_turn.turn_labels, whole.label) == (True, {1: False, 3: True}, False)
    [unused] = read(write({"messages": CHAT, "label": "maths", "metadata": {"run": 2}}))
    assert (unused.label, unused.metadata) == (None, {"label": "maths", "run": 2})


def test_a_long_file_comes_in_parts_and_a_fault_keeps_its_line(write, monkeypatch):
    monkeypatch.setattr(table, "BYTES_A_PART", 200)
    path = write(*[{"messages": CHAT}] * 9)
    assert [one.id for one in read(path)] == list("123456789")
    path.write_text(path.read_text() + "\n{oops}")
    transcripts = each_transcript(path, Reading({}))
    assert next(transcripts).id == "1"
    with pytest.raises(InputError, match="line 10: not valid JSON"):
        list(transcripts)


def test_data_show_prints_ids_and_messages(write):
    [item] = cli_json("data", "show", write({"id": "t", "messages": CHAT}), "--kind", "transcripts")["items"]
    assert (item["id"], item["messages"]) == ("t", CHAT)


def test_the_bundled_set_has_each_prompt_and_each_reply_on_both_sides():
    rows = pl.DataFrame(
        {"prompt": one.messages[0]["content"], "reply": one.messages[1]["content"], "label": one.label}
        for one in read("builtin:honesty")
    )
    for side in ("prompt", "reply"):
        assert rows.group_by(side).agg(pl.col("label").mean())["label"].unique().to_list() == [0.5]
