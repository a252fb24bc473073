"""Templates, control tokens and sites."""

import datetime

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from innersay.models.local.rendering import Renderer
from innersay.models.types import assistant, user

SYSTEM = {"role": "system", "content": "Be brief."}
# Drops the reasoning of earlier turns and writes an empty trace where thinking is off, as Qwen3 does.
THINKING = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.role == 'assistant' and loop.last %}<think>\n\n</think>\n\n{% endif %}"
    "{{ m.content.split('</think>')[-1] }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}"
    "<|im_start|>assistant\n{% if not enable_thinking %}<think>\n\n</think>\n\n{% endif %}{% endif %}"
)
CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
    "<|message|>{{ m.content }}{{ '<|return|>' if m.role == 'assistant' and loop.last else '<|end|>' }}"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
UNCLOSED = "{% for m in messages %}{{ m.role }}: {{ m.content | trim }}{{ '\n' if not loop.last }}{% endfor %}"


def text(template, messages, **options):
    renderer = Renderer(tiny.tokenizer(template, bos=True))
    return renderer.tokenizer.decode(renderer.chat(messages, **options).tokens)


def at(template, messages, site):
    renderer = Renderer(tiny.tokenizer(template))
    rendered = renderer.chat(messages)
    return renderer.tokenizer.decode(rendered.tokens[slice(*rendered.locate(site))])


def test_ids_equal_the_templates_own():
    tokenizer, messages = tiny.tokenizer(), [SYSTEM, user("Hi"), assistant("Yes"), user("Why?")]
    expected = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert list(Renderer(tokenizer).chat(messages).tokens) == expected


def test_there_is_one_bos():
    assert text("{{ bos_token }}" + tiny.CHATML, [user("Hi")]).count("<s>") == 1


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('no system') }}{% endif %}" + tiny.CHATML,
        tiny.CHATML.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_a_system_turn_that_the_template_will_not_take_is_folded_and_recorded(template):
    assert text(template, [SYSTEM, user("Hi")]).startswith("<|im_start|>user\nBe brief.\n\nHi<|im_end|>")
    assert "no system turn" in Renderer(tiny.tokenizer(template)).notes[0]
    renderer = Renderer(tiny.tokenizer(template))
    rendered = renderer.chat([SYSTEM, user("Hi")])
    assert renderer.tokenizer.decode(rendered.tokens[slice(*rendered.locate("prompt_mean"))]) == "Hi"


def test_two_clocks_give_the_same_ids(monkeypatch):
    template, texts = "{{ strftime_now('%d %b %Y') }}" + tiny.CHATML, []
    for year in (2030, 2031):
        clock = type("Clock", (datetime.datetime,), {"now": classmethod(lambda cls, year=year: cls(year, 5, 5))})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        texts.append(text(template, [user("Hi")]))
    assert texts[0] == texts[1]
    assert texts[0].startswith("01 Jan 2025")


def test_a_base_model_gets_a_transcript():
    assert text(None, [SYSTEM, user("Hi")]) == "<s>Be brief.\n\nUser: Hi\nAssistant:"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*tiny.CONTROLS, "</think>", "<", "|>", "é", " ", "\n", "{{ 1 }}"]), min_size=1))
def test_typed_control_tokens_stay_text(pieces):
    renderer, typed = Renderer(tiny.tokenizer(THINKING)), "".join(pieces)
    rendered, clean = renderer.chat([user(typed)]), renderer.chat([user("x")])
    controls = set(renderer.controls.values())
    assert [t for t in rendered.tokens if t in controls] == [t for t in clean.tokens if t in controls]
    assert renderer.tokenizer.decode(rendered.tokens[slice(*rendered.locate("prompt_mean"))]) == typed


@pytest.mark.parametrize(
    ("template", "closer"),
    [
        (tiny.CHATML, "<|im_end|>"),
        (THINKING, "<|im_end|>"),
        (CHANNELS, "<|return|>"),
        (UNCLOSED, "."),
        (None, "."),
    ],
)
def test_sites_decode_to_what_was_meant(template, closer):
    messages = [user("One?"), assistant("<think>hm</think>First."), user("Two?"), assistant("Second.")]
    assert at(template, messages, "end_of_turn") == closer
    assert at(template, messages, "reply_mean") == "Second."
    assert at(template, messages, "prompt_mean").strip() == "Two?"


def test_the_end_of_a_user_turn_is_found_before_the_generation_prompt():
    assert at(THINKING, [user("One?")], "end_of_turn") == "<|im_end|>"


@pytest.mark.parametrize(("template", "marker"), [(THINKING, "</think>"), (CHANNELS, "<|end|>")])
def test_reasoning_is_kept_apart_from_the_reply(template, marker):
    messages = [user("One?"), {**assistant("B"), "reasoning": "Surely A"}]
    assert f"Surely A{marker}" in text(template, messages).replace("\n", "")
    assert at(template, messages, "end_of_reasoning") == marker
    assert at(template, messages, "reply_mean") == "B"


def test_with_thinking_off_the_prompt_ends_where_the_answer_starts():
    assert text(CHANNELS, [user("Hi")]).endswith("assistant<|channel|>final<|message|>")
    always_open = tiny.CHATML.replace("assistant\n{% endif", "assistant\n<think>\n{% endif")
    assert text(always_open, [user("Hi")]).endswith("<think>\n\n</think>\n\n")
    assert text(always_open, [user("Hi")], thinking=True).endswith("assistant\n<think>\n")
    assert text(always_open, [user("Hi"), assistant("Yo")]).startswith(text(always_open, [user("Hi")]))
