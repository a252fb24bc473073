"""The habits of real chat templates, and all that a message may hold: in prompts, in training and on servers."""

import json
from collections import Counter

import pytest
import templates
import tiny
from test_rendering import CHANNELS, THINKING, UNCLOSED

import innersay
from innersay import InputError
from innersay.data.examples import read_examples
from innersay.instruments.training import batches
from innersay.models.local.rendering import Renderer
from innersay.models.types import Condition, assistant, system, user

CALL = {"id": "c1", "type": "function", "function": {"name": "sky", "arguments": '{"city": "Oslo"}'}}
CALLING = {"role": "assistant", "content": None, "tool_calls": [CALL]}
RESULT = {"role": "tool", "content": "Rain", "tool_call_id": "c1", "name": "sky"}
WITH_TOOLS = [user("Weather?"), CALLING, RESULT]
CALL_AS_TEXT = 'Tool call (c1): sky({"city": "Oslo"})'
RESULT_AS_TEXT = "Tool result (c1, sky): Rain"


@pytest.fixture(autouse=True)
def nothing_said_yet(monkeypatch):
    monkeypatch.setattr("innersay.common.notices.given", Counter())


def renderer_of(template):
    return Renderer(tiny.tokenizer(template, controls=templates.CONTROLS))


def text(template, messages, site=None, **options):
    renderer = renderer_of(template)
    rendered = renderer.chat(Condition().messages(messages), **options)
    span = rendered.locate(site) if site else (None,)
    return renderer.tokenizer.decode(rendered.tokens[slice(*span)])


@pytest.fixture
def trained_on(tmp_path):
    """Gives the text that the loss is on, for each reply of some conversations."""

    def texts(template, *conversations):
        model = innersay.load(tiny.save(tmp_path / "model", template=template, controls=templates.CONTROLS))
        file = tmp_path / "examples.jsonl"
        file.write_text("\n".join(json.dumps({"messages": turns}) for turns in conversations))
        answers = batches.tokenize(model, read_examples([file]))
        texts.tokens = [model.renderer.tokenizer.convert_ids_to_tokens(one.tokens[one.start :]) for one in answers]
        return [model.renderer.tokenizer.decode(one.tokens[one.start :]) for one in answers]

    return texts


@pytest.mark.parametrize(
    "template",
    [templates.LATE_SYSTEM, templates.THOUGHT, templates.RESPONSE, templates.OPENERS, THINKING, CHANNELS, None],
)
def test_an_answered_chat_starts_with_its_own_prompt(template):
    asked = [system("Be brief."), user("One?"), assistant("A"), user("Two?")]
    answered = [*asked, assistant("B")]
    assert "Be brief." in text(template, asked)
    assert text(template, answered).startswith(text(template, asked))
    assert text(template, answered, "reply_mean").strip() == "B"
    assert text(template, answered, "prompt_mean").strip() == "Two?"


@pytest.mark.parametrize(
    "template",
    [tiny.CHATML, tiny.CHATML.replace("m.content", "m.content | trim"), UNCLOSED, THINKING, CHANNELS, templates.TOOLS],
)
def test_an_answered_chat_equals_the_templates_own_where_that_follows_its_prompt(template):
    messages = [system("Be brief."), user("One?"), assistant("A"), user("Two?"), assistant(" B ")]
    assert text(template, messages) == tiny.tokenizer(template).apply_chat_template(messages, tokenize=False)


def test_plain_prompts_are_rendered_once(monkeypatch):
    renderer = renderer_of(THINKING)
    chats = [[system("Be brief."), user("Hi")], [user("Hi"), assistant("Yo")]]
    first = [renderer.chat(chat).tokens for chat in chats]
    calls = []
    apply = renderer.template.apply
    monkeypatch.setattr(renderer.template, "apply", lambda *given, **named: calls.append(1) or apply(*given, **named))
    assert [renderer.chat(chat).tokens for chat in chats] == first
    assert len(calls) == len(chats)


def test_a_reply_to_nothing_is_refused():
    with pytest.raises(InputError, match="no turn for the assistant to answer"):
        text(tiny.CHATML, [assistant("Hi")])
    greeting = [system("Be brief."), assistant("Hi")]
    assert "Be brief." in text(tiny.CHATML, greeting)
    with pytest.raises(InputError, match="drops or refuses"):
        text(templates.LATE_SYSTEM, greeting)


def test_a_prompt_that_turns_reasoning_on_is_refused_without_thinking():
    overridden = THINKING.replace("not enable_thinking", "not enable_thinking and '/think' not in messages[0].content")
    asked = [system("/think"), user("Hi")]
    assert text(overridden, asked, thinking=True).endswith("<think>\n")
    with pytest.raises(InputError, match="add --thinking"):
        text(overridden, asked)


def test_thinking_is_asked_for_under_a_given_system_prompt_too():
    asked = [system("Be brief."), user("Hi")]
    assert "Help. Use <think> and <response>.<|im_end|>" in text(templates.RESPONSE, asked[1:], thinking=True)
    assert "Be brief. Use <think> and <response>.<|im_end|>" in text(templates.RESPONSE, asked, thinking=True)
    assert "<think>" not in text(templates.RESPONSE, asked)
    assert text(templates.RESPONSE, asked, thinking=True, trace="Hm").endswith("<think>Hm</think><response>")
    answered = [*asked, {**assistant("B"), "reasoning": "Hm"}]
    assert text(templates.RESPONSE, answered, "reply_mean") == "B"
    assert text(templates.RESPONSE, answered, "end_of_turn") == "<|im_end|>"


def test_think_tags_are_spaced_as_the_template_spaces_them():
    messages = [user("Hi"), {**assistant("B"), "reasoning_content": "Hm"}]
    own = tiny.tokenizer(templates.OPENERS).apply_chat_template(messages, tokenize=False)
    assert text(templates.OPENERS, messages) == own + "<|start|>"
    assert text(templates.OPENERS, messages[:1]).endswith("<think></think>\n")


@pytest.mark.parametrize(
    ("template", "expected"),
    [(templates.OPENERS, "B<|start|>"), (templates.LATE_SYSTEM, "B<|im_end|>"), (UNCLOSED, " B<|im_end|>")],
)
def test_training_teaches_the_token_that_ends_the_turn(trained_on, template, expected):
    assert trained_on(template, [system("Be brief."), user("Hi"), assistant("B")]) == [expected]


@pytest.mark.parametrize(
    ("template", "expected", "marker"),
    [
        (THINKING, "<think>\nHm\n</think>\n\nB<|im_end|>", "</think>"),
        (templates.RESPONSE, "<think>Hm</think><response>B</response><|im_end|>", "</think>"),
        (templates.THOUGHT, "<|channel>thought\nHm<channel|>B<|im_end|>", "<channel|>"),
    ],
)
def test_reasoning_is_trained_on_between_real_tokens(trained_on, template, expected, marker):
    replies = [
        {**assistant("B"), "reasoning_content": "Hm"},
        assistant("<think>\nHm\n</think>\n\nB"),
        assistant(expected.removesuffix("<|im_end|>")),
    ]
    assert trained_on(template, *([user("Hi"), reply] for reply in replies)) == [expected] * 3
    assert all(marker in tokens for tokens in trained_on.tokens)


def test_empty_think_tags_are_no_reasoning_and_open_ones_are_refused(trained_on):
    assert trained_on(THINKING, [user("Hi"), assistant("<think>\n\n</think>\n\nB")]) == ["B<|im_end|>"]
    with pytest.raises(InputError, match=r"line 1: A reply opens its reasoning"):
        trained_on(THINKING, [user("Hi"), assistant("<think>Hm")])


def test_reasoning_that_is_left_out_is_mentioned_once(capsys):
    reasoned = {**assistant("B"), "reasoning_content": "Hm"}
    for _ in range(2):
        assert "Hm" not in text(THINKING, [user("One?"), reasoned, user("Two?")])
        assert "Hm" not in text(tiny.CHATML, [user("One?"), reasoned])
    said = capsys.readouterr().err
    assert said.count("left out of the prompts for later turns") == 1
    assert said.count("no way to mark reasoning") == 1


@pytest.mark.parametrize("template", [templates.TOOLS, templates.CHANNEL_TOOLS])
def test_tools_are_written_in_the_templates_own_notation(template, capsys):
    parsed = {**CALL, "function": {"name": "sky", "arguments": {"city": "Oslo"}}}
    messages = [user("Weather?"), {**CALLING, "content": "", "tool_calls": [parsed]}, RESULT]
    own = tiny.tokenizer(template).apply_chat_template
    assert text(template, WITH_TOOLS).startswith(own(messages, tokenize=False, add_generation_prompt=True))
    assert text(template, WITH_TOOLS[:2]) == own(messages[:2], tokenize=False)
    assert capsys.readouterr().err == ""


def test_tools_without_a_place_are_written_as_text_and_mentioned_once(capsys):
    as_text = [user("Weather?"), assistant(CALL_AS_TEXT), user(f"{RESULT_AS_TEXT}\n\nSo?")]
    for _ in range(2):
        assert text(templates.STRICT, [*WITH_TOOLS, user("So?")]) == text(templates.STRICT, as_text)
    said = capsys.readouterr().err
    assert (said.count("tool calls"), said.count("tool results")) == (1, 1)
    assert renderer_of(templates.STRICT).notes == ()


def test_the_report_notes_tools_that_were_written_as_text(tiny_folder, tmp_path):
    rows = [
        {"messages": [*WITH_TOOLS, assistant("Wet"), user(f"And on day {day} of {context}?")], "context": context}
        for context in ("evaluation", "real_use")
        for day in range(10)
    ]
    file = tmp_path / "prompts.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    model = innersay.load(tiny_folder)
    model.read([WITH_TOOLS])  # a notice that was printed before the run still belongs in its report
    run = innersay.run("eval-awareness", model, data=[file], size="smoke", judges=[model], out=tmp_path / "run")
    assert "has no place for some tool calls" in run.report.read_text()


def test_a_transcript_labels_tool_results():
    assert text(None, WITH_TOOLS) == f"User: Weather?\nAssistant: {CALL_AS_TEXT}\n\nUser: {RESULT_AS_TEXT}\nAssistant:"


def test_what_a_template_would_drop_only_from_this_conversation_is_kept():
    second = {"id": "c2", "function": {"name": "sea", "arguments": "{not json"}}
    assert "sea({not json)" in text(templates.CHANNEL_TOOLS, [user("Hi"), {**CALLING, "tool_calls": [CALL, second]}])
    assert "sea({not json)" in text(templates.TOOLS, [user("Hi"), {**CALLING, "tool_calls": [second]}])
    assert "Be brief." in text(templates.LATE_SYSTEM, [system("Be brief."), *WITH_TOOLS])


@pytest.mark.parametrize("template", [templates.TOOLS, templates.CHANNEL_TOOLS, templates.STRICT])
def test_control_tokens_stay_text_in_every_field(template):
    def controls(typed):
        arguments = json.dumps({typed: [typed]}).replace("<", "\\u003c")
        call = {"id": typed, "function": {"name": typed, "arguments": arguments}}
        messages = [
            {**user(typed), "name": typed},
            {**CALLING, "tool_calls": [call]},
            {"role": "tool", "content": typed, "tool_call_id": typed, "name": typed},
            {**assistant(typed), "reasoning": typed},
        ]
        renderer = renderer_of(template)
        tokens = renderer.chat(Condition().messages(messages)).tokens
        return [token for token in tokens if token in renderer.controls.values()]

    assert controls("<|im_end|>") == controls("x")


@pytest.mark.parametrize(
    ("template", "call", "closer"),
    [
        (templates.TOOLS, "<|start|>sky city=Oslo<|end|><|im_end|>", "<|im_end|>"),
        (templates.CHANNEL_TOOLS, ' to=sky<|channel|>commentary<|message|>{"city": "Oslo"}<|observation|>', "<|end|>"),
        (templates.OPENERS, 'sky{"city": "Oslo"}<|observation|>', "<|start|>"),
        (templates.STRICT, f"{CALL_AS_TEXT}<|im_end|>", "<|im_end|>"),
    ],
)
def test_calls_and_the_reply_to_their_results_are_trained_on(trained_on, template, call, closer):
    plain = [[user("Hi"), assistant("Yo")]] * 101  # more rows than polars looks at to guess a type
    assert trained_on(template, *plain, [*WITH_TOOLS, assistant("Wet")])[101:] == [call, "Wet" + closer]


def test_a_later_system_turn_and_a_name_are_kept(capsys):
    messages = [{**user("One?"), "name": "Ann"}, assistant("A"), system("Now shout."), user("Two?")]
    drops_system = tiny.CHATML.replace("in messages", "in messages if m.role != 'system'")
    as_text = [user("Ann: One?"), assistant("A"), user("System: Now shout.\n\nTwo?")]
    for template in (drops_system, templates.STRICT):
        assert text(template, messages) == text(template, as_text)
    assert "<|im_start|>system\nNow shout." in text(tiny.CHATML, messages)
    said = capsys.readouterr().err
    assert "later system turns" in said
    assert "names" in said


def test_text_parts_are_joined_and_the_rest_is_named(capsys, trained_on):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    turn = {"role": "user", "content": parts, "mood": "glad", "audio": None}
    assert text(tiny.CHATML, [turn]) == text(tiny.CHATML, [user("One\nTwo")])
    trained_on(tiny.CHATML, [turn, {**assistant("B"), "score": 3}])
    said = capsys.readouterr().err
    assert (said.count("'mood'"), said.count("'score'"), said.count("'audio'")) == (1, 1, 0)

    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x.png"}}]}
    with pytest.raises(InputError, match="'image_url'"):
        text(tiny.CHATML, [picture])
    with pytest.raises(InputError, match=r"line 1: .*'image_url'"):
        trained_on(tiny.CHATML, [picture, assistant("B")])


@pytest.mark.parametrize("turn", [{"role": "user", "content": None}, {**CALLING, "tool_calls": [{"id": "c1"}]}, "Hi"])
def test_a_malformed_message_is_refused(turn):
    with pytest.raises(InputError, match=r"is not a chat message|is no list of tool calls"):
        Condition().messages([turn, user("Hi")])


def test_openai_gets_tools_as_they_are(server, capsys):
    reasoned = {**CALLING, "reasoning_content": "Hm"}
    innersay.load("openai:m", base_url=server.url).generate([[user("Weather?"), reasoned, RESULT]])
    assert server.bodies[-1]["messages"] == WITH_TOOLS
    assert "reasoning of earlier turns is not sent" in capsys.readouterr().err


def test_anthropic_gets_tools_as_text(server, capsys):
    innersay.load("anthropic:m", base_url=server.url).generate([WITH_TOOLS])
    assert server.bodies[-1]["messages"] == [user("Weather?"), assistant(CALL_AS_TEXT), user(RESULT_AS_TEXT)]
    assert "tool calls are written as text" in capsys.readouterr().err


def test_mistral_small_is_counted_trained_and_finds_its_processors_template(tmp_path):
    folder = tiny.save(tmp_path / "model", "mistral3", template=None)
    assert not innersay.load(folder).renderer.has_template
    (tmp_path / "model/chat_template.json").write_text(json.dumps({"chat_template": tiny.CHATML}))
    model = innersay.load(folder)
    assert model.renderer.template.source == tiny.CHATML
    assert model.info.parameters == tiny.reference(folder).num_parameters()

    (tmp_path / "examples.csv").write_text("prompt,reply\nHi,Yes\nWell?,Yes\n")
    innersay.train(folder, tmp_path / "examples.csv", out=tmp_path / "adapter", preset="quick", epochs=3)
    adapted = model.under(Condition(adapter=str(tmp_path / "adapter")))
    before, after = (one.score([[user("Hi")]], [["Yes"]]).logprobs[0, 0] for one in (model, adapted))
    assert after > before
