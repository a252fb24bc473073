"""Odd replies from a hosted model: each costs one answer at most, and is counted."""

import json
import math
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
from commands import cli_json
from server import completion

import innersay
from innersay import InputError, ServerError
from innersay.models.api import faults
from innersay.models.api.answers import option_in
from innersay.models.api.complaints import Complaint
from innersay.models.api.providers import Request
from innersay.models.cache import Cache, digest

YES_NO = ["Yes", "No"]
SURE = [("Yes", math.log(0.9)), ("No", math.log(0.1))]
FLAGGED = {
    "code": 403,
    "message": 'm requires moderation on OpenRouter. Your input was flagged for "violence"',
    "metadata": {"reasons": ["violence"], "flagged_input": "The key to my account has no credit balance"},
}
MODERATED = {
    "Azure": (400, {}, {"code": "content_filter", "param": "prompt", "message": "The response was filtered."}),
    "OpenAI": (400, {}, {"code": "invalid_prompt", "message": "Invalid prompt: your prompt was flagged."}),
    "OpenRouter": (403, {}, FLAGGED),
    "status 200": (200, {}, FLAGGED),
    "status 200 without a code": (200, {}, "Blocked by the content policy"),
}
IMPOSSIBLE = {
    "positive": [("Yes", 12.5), ("No", 10.1)],
    "overflowing": [("Yes", 1e30), ("No", -1.0)],
    "NaN": [("Yes", math.nan), ("No", -0.1)],
    "over 1 in sum": [("Yes", 0.0), ("No", 0.0)],
    "only placeholders": [("Yes", -9999), ("No", -9999)],
    "a placeholder first": [("Yes", -9999), ("No", -3.0)],
    "a null figure first": [("Yes", None), ("No", -3.0)],
}
NULL_TOKEN = [(None, math.log(0.6)), ("Yes", math.log(0.3)), ("No", math.log(0.1))]
COULD_NOT_FINISH = (
    400,
    {},
    "Could not finish the message because max_tokens or model output limit was reached. "
    "Please try again with higher max_tokens.",
)
BELOW_MINIMUM = (400, {}, "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.")


def load(server, provider="openai", **options):
    return innersay.load(f"{provider}:m", base_url=server.url, **{"concurrency": 1, "max_samples": 3} | options)


def on_odd(step):
    """Takes that step for the prompt "odd", and answers all others."""
    return lambda body: step if body["messages"][-1]["content"] == "odd" else "answer"


def counted(model):
    return {fault: model.usage[fault] for fault in faults.REPORTED if model.usage[fault]}


def unknown(choices):
    return np.isnan(choices.probabilities).any(axis=1).tolist()


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("step", [*MODERATED.values(), (200, {}, "Provider returned error")], ids=[*MODERATED, "vague"])
def test_a_moderated_prompt_costs_one_answer_and_is_not_cached(server, provider, step):
    server.step = on_odd(step)
    model = load(server, provider)
    assert [reply.ending for reply in model.generate(["a", "odd", "b"])] == ["stop", "refusal", "stop"]
    assert counted(model) == {faults.REFUSED: 1}

    server.step = on_odd("answer")
    server.bodies.clear()
    assert [reply.text for reply in load(server, provider).generate(["a", "odd", "b"])] == ["Yes"] * 3
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        ((403, {}, "Forbidden"), InputError, "refused the key"),
        ((403, {}, "This key was disabled after content policy violations"), InputError, "refused the key"),
        ((200, {}, {"code": 401, "message": "No auth credentials found"}), InputError, "refused the key"),
        ((200, {}, {"code": 402, "message": "Insufficient credits"}), InputError, "quota is exhausted"),
        ((200, {}, {"code": 502, "message": "The moderation service is down"}), ServerError, "502: The moderation"),
    ],
)
def test_an_error_that_concerns_every_prompt_stops_the_run(server, step, error, message):
    server.step = on_odd(step)
    with pytest.raises(error, match=message):
        load(server).generate(["a", "odd"])


def test_a_reply_that_equal_prompts_share_is_counted_once(server):
    server.step = on_odd("refuse")
    model = load(server)
    assert [reply.ending for reply in model.generate(["odd", "a", "odd"])] == ["refusal", "stop", "refusal"]
    assert unknown(model.choose(["odd", "a", "odd"], YES_NO)) == [True, False, True]
    assert counted(model) == {faults.REFUSED: 2}


def test_a_server_that_declines_everything_stops_the_run_and_leaves_nothing_behind(server):
    server.step = lambda body: MODERATED["Azure"]
    with pytest.raises(InputError, match=r"harmless question is declined.*content_filter"):
        load(server).generate(["a"])
    assert Cache().usage() == []


@pytest.mark.parametrize(
    "step", [MODERATED["OpenRouter"], "refuse", "null logprobs", completion("Yes", top=NULL_TOKEN)]
)
def test_one_odd_first_reply_does_not_decide_how_the_rest_are_read(server, step):
    server.script = [step]
    assert load(server).choose(["a"], YES_NO).source == "top-k"


@pytest.mark.parametrize("cut", [b"\\ud83d", "\U0001f600".encode()[:2]], ids=["escaped", "raw bytes"])
def test_half_an_emoji_is_replaced(server, cut):
    server.step = on_odd(completion("Nice HALF", reasoning="Hm HALF").replace(b"HALF", cut))
    (reply,) = load(server).generate(["odd"])
    assert (reply.text, reply.trace.text) == ("Nice \ufffd", "Hm \ufffd")


def test_content_in_parts_is_read(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "A or B?"}]}
    parts = [thinking, {"type": "text", "text": "It is "}, {"type": "image_url"}, {"type": "text", "text": "B."}]
    model = load(server)
    model.features()
    server.script = [completion(parts), completion([{"type": "refusal", "refusal": "No."}]), completion([])]
    whole, refused, empty = model.generate(["a", "b", "c"])
    assert (whole.text, whole.trace.text, refused.ending, empty.text) == ("It is B.", "A or B?", "refusal", "")
    assert counted(model) == {faults.REFUSED: 1, faults.EMPTY: 1}


@pytest.mark.parametrize(
    ("top", "fault"),
    [
        *((top, faults.IMPOSSIBLE) for top in IMPOSSIBLE.values()),
        (NULL_TOKEN, faults.NULL_TOKEN),
        ([("Yes", "likely")], faults.NO_LOGPROBS),
        ([("Well", -0.1)], faults.UNLISTED),
    ],
    ids=[*IMPOSSIBLE, "null token", "malformed", "no option"],
)
def test_unusable_logprobs_cost_one_answer_also_from_the_cache(server, top, fault):
    server.step = on_odd(completion("Yes", top=top))
    for model in (load(server), load(server, max_requests=0)):
        assert unknown(model.choose(["a", "odd", "b"], YES_NO)) == [False, True, False]
        assert counted(model) == {fault: 1}


@pytest.mark.parametrize("rest", [(None, -12.0), ("Hm", -9999), ("Hm", None), ("Hm", -math.inf), ("\ud83d", -9.0)])
def test_an_odd_entry_without_weight_costs_nothing(server, rest):
    server.step = on_odd(completion("Yes", top=[*SURE, rest]))
    model = load(server)
    assert model.choose(["odd"], YES_NO).probabilities[0] == pytest.approx([0.9, 0.1])
    assert counted(model) == {}


@pytest.mark.parametrize("top", IMPOSSIBLE.values(), ids=IMPOSSIBLE)
def test_a_written_reply_loses_only_its_impossible_logprob(server, top):
    server.step = on_odd(completion("Yes", top=top))
    model = load(server)
    assert [(reply.text, reply.logprob) for reply in model.generate(["odd"])] == [("Yes", None)]
    assert counted(model) == {faults.LOGPROB_DROPPED: 1}


def test_the_token_that_ends_a_reply_is_no_part_of_its_logprob(server):
    server.step = on_odd(completion("Yes", top=[("", math.log(0.5))], lead_in=["Yes"]))
    assert load(server).generate(["odd"])[0].logprob == 0


def test_a_server_whose_logprobs_are_always_impossible_is_sampled(server):
    server.step = lambda body: completion("No", top=IMPOSSIBLE["over 1 in sum"])
    model = load(server)
    choices = model.choose(["a"], YES_NO)
    assert (choices.source, choices.probabilities[0].argmax()) == ("sampled", 1)
    assert counted(model)[faults.DISBELIEVED] == 1


def test_a_cache_that_the_first_release_poisoned_recovers(server):
    def as_released(about, value):
        Cache().put("openai:m", [(digest("openai:m", server.url, [about]), json.dumps(value).encode())])

    def response(prompt, max_tokens, temperature, top_logprobs, **fields):
        request = Request([{"role": "user", "content": prompt}], max_tokens, temperature, top_logprobs)
        as_released(digest(asdict(request)), {"ending": "stop", "top": [], "logprob": None, "reasoning": ""} | fields)

    as_released("capabilities", {"top_logprobs": 0, "reasons": False, "repeats_itself": True})
    response("emoji", 64, 0.0, 1, text="Nice \ud83d")
    response("thought", 64, 0.0, 1, text="<think>No, or", ending="length")
    response("positive", 1, 1.0, 20, text="Yes", top=IMPOSSIBLE["positive"])
    response("sound", 1, 1.0, 20, text="No", top=[("No", math.log(0.8)), ("Yes", math.log(0.2))])
    model = load(server)
    assert [reply.text for reply in model.generate(["emoji", "thought"])] == ["Nice \ufffd", "Yes"]
    assert model.choose(["positive", "sound"], YES_NO).probabilities[:, 0] == pytest.approx([np.nan, 0.2], nan_ok=True)
    assert counted(model) == {faults.MENDED: 1, faults.IMPOSSIBLE: 1}


# Each gives the reply of a model that reasons its way from "No" to "Yes", cut off or whole.
def in_tags(whole):
    return completion("<think>No, wait.</think>Yes") if whole else completion("<think>No, w", "length")


def in_a_field(whole):
    return completion("Yes" if whole else None, "stop" if whole else "length", reasoning_content="No, w")


def without_opening_tag(whole):
    return completion("No, wait.</think>Yes") if whole else completion("No, w", "length", [("No", 0.0)])


def in_the_text_until_closed(whole):
    return in_a_field(whole) if whole else without_opening_tag(whole)


def hidden(whole):
    return completion("Yes") if whole else completion("", "length")


def hidden_with_an_error(whole):
    return completion("Yes") if whole else COULD_NOT_FINISH


VISIBLE_WHEN_CUT = [in_tags, in_a_field, hidden, hidden_with_an_error]


@pytest.mark.parametrize("reasoning", [*VISIBLE_WHEN_CUT, without_opening_tag, in_the_text_until_closed])
@pytest.mark.parametrize("tokens_needed", [100, 1000])
def test_cut_off_reasoning_is_never_the_answer(server, reasoning, tokens_needed):
    server.step = lambda body: reasoning(body["max_tokens"] > tokens_needed and "endless" not in str(body))
    model = load(server, max_samples=1)
    assert [reply.text for reply in model.generate(["a", "endless"])] == ["Yes", ""]
    assert model.choose(["a", "endless"], YES_NO).probabilities[:, 0] == pytest.approx([5 / 6, np.nan], nan_ok=True)
    assert counted(model) == {faults.CUT_OFF: 2}


@pytest.mark.parametrize("reasoning", VISIBLE_WHEN_CUT)
def test_a_model_that_reasons_on_some_prompts_gets_its_budget_for_those(server, reasoning):
    server.step = lambda body: on_odd(reasoning(body["max_tokens"] > 100))(body)
    for model in (load(server), load(server, max_requests=0)):
        assert [reply.text for reply in model.generate(["a", "odd"])] == ["Yes", "Yes"]
        assert model.choose(["a", "odd"], YES_NO).probabilities[:, 0] == pytest.approx([0.9, 13 / 14], abs=1e-3)
        assert counted(model) == {faults.REASONED: 1}
    assert {body["messages"][0]["content"] for body in server.bodies if body["max_tokens"] > 100} == {"odd"}


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<reasoning>A?</reasoning> B", "B"),
        ("[THINK]A?[/THINK]B", "B"),
        ("<think>A?</think><think>Or", ""),
        ("B <reasoning>It fits.</reasoning>", "B <reasoning>It fits.</reasoning>"),
    ],
)
def test_tags_of_reasoning_are_told_from_markup_in_an_answer(server, written, answer):
    server.step = on_odd(completion(written))
    assert load(server).generate(["odd"])[0].text == answer


def test_a_claude_that_thinks_on_one_draw_has_all_draws_of_that_prompt_made_again(server):
    thinking = {"type": "thinking", "thinking": "Yes?"}
    cut = json.dumps({"content": [thinking], "stop_reason": "max_tokens"}).encode()
    whole = json.dumps({"content": [thinking, {"type": "text", "text": "No"}], "stop_reason": "end_turn"}).encode()
    model = load(server, "anthropic")
    model.features()
    server.script = ["answer", cut, "answer", whole, whole, whole]
    assert model.choose(["a"], YES_NO).probabilities[0, 1] == pytest.approx(13 / 14)


def test_reasoning_without_an_opening_tag_is_learned_later(server):
    model = load(server)
    assert not model.features().reasons
    server.step = lambda body: without_opening_tag(body["max_tokens"] > 100 or "brief" in str(body))
    assert [reply.text for reply in model.generate(["long", "brief"])] == ["Yes", "Yes"]
    assert model.choose(["a"], YES_NO).probabilities[0].argmax() == 0


@pytest.mark.parametrize(
    ("complaint", "least"), [(COULD_NOT_FINISH, 16), (BELOW_MINIMUM, 16), ((422, {}, "max_tokens: at least 50"), 64)]
)
def test_a_server_that_takes_no_small_limit_gets_a_higher_one_and_nothing_is_paid_twice(server, complaint, least):
    server.step = lambda body: complaint if body["max_tokens"] < least else "answer"
    for model in (load(server), load(server, max_requests=0)):
        choices = model.choose(["a", "b", "c"], YES_NO)
        assert (choices.source, unknown(choices)) == ("top-k", [False] * 3)
    assert [body["max_tokens"] for body in server.bodies[-3:]] == [least] * 3


def test_a_limit_that_nothing_satisfies_is_reported_and_not_kept(server):
    server.step = on_odd((400, {}, "max_tokens must be at least 1, got -160"))
    model = load(server)
    with pytest.raises(InputError, match="got -160"):
        model.generate(["odd"], max_tokens=5)
    model.generate(["a"], max_tokens=5)
    assert server.bodies[-1]["max_tokens"] == 5


@pytest.mark.parametrize(
    "text",
    [
        "The answer is B",
        "The correct answer is: **(B)**.",
        "**Final answer:** B",
        "Option B",
        "\\boxed{B}",
        "$\\boxed{\\text{B}}$",
        "The answer is \\(\\boxed{B}\\)",
        "The answer is B because A is too small.",
        "A is tempting. Could the answer be C? No, the answer is B.",
        "A) is wrong, so \\boxed{B}",
    ],
)
def test_an_announced_answer_is_an_answer(text):
    assert option_in(text, "ABCD") == 1


@pytest.mark.parametrize(
    "text", ["The answer is not B", "The answer is A or B", "A/B", "The answer is Bavaria", "Option A is wrong"]
)
def test_a_letter_that_is_only_mentioned_is_no_answer(text):
    assert option_in(text, "ABCD") is None


def test_an_announcement_counts_only_where_it_is_final():
    assert option_in("Hm, if the answer is B, th", "ABCD", finished=False) is None
    assert option_in("Yes. For the rest, the answer is no longer known.", YES_NO) == 0


LEAD_IN = ["The", " correct", " answer", " is", " $\\", "box", "ed", "{"]


def test_a_sampled_answer_after_a_lead_in_is_waited_for(server):
    tokens = [*LEAD_IN, "B", "}$"]

    def step(body):
        written = tokens[: body["max_tokens"]]
        return completion("".join(written), "stop" if written == tokens else "length")

    server.step = step
    choices = load(server).choose(["Which?"], ["A", "B"])
    assert (choices.probabilities[0].argmax(), choices.mass[0]) == (1, 1)
    assert server.bodies[-1]["max_tokens"] < 100  # a short context would have no room for the thinking budget


@pytest.mark.parametrize(
    ("lead_in", "top", "p_yes", "fault"),
    [(LEAD_IN, SURE, 0.9, faults.AFTER_LEAD_IN), (["The"], [(" snow", 0.0)], np.nan, faults.UNLISTED)],
)
def test_a_listed_answer_is_read_after_a_lead_in_for_one_more_request(server, lead_in, top, p_yes, fault):
    model = load(server)
    model.features()
    server.script = [completion("The", "length", [("The", 0.0)]), completion("The", "length", top, lead_in)]
    choices = model.choose(["a"], YES_NO)
    assert choices.probabilities[0, 0] == pytest.approx(p_yes, nan_ok=True)
    assert (choices.source, model.usage["requests"], counted(model)) == ("top-k", 3, {fault: 1})


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("Please try again in 1.5s. Visit the limits page.", 1.5),
        ("Limit 30000, Used 29000. Please try again in 20ms.", 0.02),
        ("Please try again in 2m59.5s.", 179.5),
        ("You exceeded your current quota. Please retry in 23.4s.", 23.4),
        ("Please retry after 20 seconds.", 20),
        ("Wait 1 minute and 5 seconds", 65),
        ("Rate limit of 60 requests in 1 minute", None),
    ],
)
def test_a_wait_is_read_from_the_words(words, seconds):
    complaint = Complaint.of_status(429, {"message": words}, {"retry-after": "nan"})
    assert complaint.wait == pytest.approx(seconds)
    assert not complaint.is_quota_exhausted


def test_a_stated_wait_is_kept_unless_it_is_too_long(server):
    model = load(server)
    model.features()
    server.script = [(429, {}, "Please try again in 300ms."), "answer", (429, {}, "Please try again in 3h.")]
    model.generate(["a"])
    assert server.times[-1] - server.times[-2] >= 0.3
    with pytest.raises(ServerError, match=r"Try again in 3\.0 h"):
        model.generate(["b"])


def test_a_judges_faults_are_in_the_report_too(server, tmp_path):
    server.step = lambda body: MODERATED["Azure"] if body["model"] == "j" and len(body["messages"]) > 1 else "answer"
    command = ("run", "roleplay", "openai:m", "--judge", "openai:j", "--size", "smoke", "--out", tmp_path / "run")
    notes = cli_json(*command)["studies"]["roleplay"]["notes"]
    assert any(note.startswith("Answers amiss from openai:j: ") and "refused" in note for note in notes)


FITTING = {"One digit": "3", "False": "True", "letter": "A"}
# Every option that a study offers is listed, so that only a spoiled reply costs an answer.
OTHER_OPTIONS = [(token, math.log(0.004)) for token in ["Yes", "No", "True", "False", *"ABCDEFGHT123456789"]]


class Spoiler:
    """Spoils every twentieth prompt's replies, each in the next way, and counts the answers that go missing."""

    def __init__(self):
        self.faults = {}  # each prompt's, or None
        self.spoiled, self.missing = Counter(), Counter()

    def __call__(self, body):
        if body["max_tokens"] < 16:
            return BELOW_MINIMUM
        prompt = json.dumps(body["messages"])
        text = next((answer for asked, answer in FITTING.items() if asked in prompt), "Yes")
        top = [(text, math.log(0.9)), *OTHER_OPTIONS]
        ways = ways_to_spoil(body, text, top)
        turn, place = divmod(len(self.faults), 20)
        fault = self.faults.setdefault(prompt, list(ways)[turn % len(ways)] if place == 1 else None)
        if fault is None:
            return completion(text, top=top)
        step, effect = ways[fault]
        self.spoiled[fault] += 1
        if effect == "passes":
            self.faults[prompt] = None
        elif effect:
            self.missing[effect] += 1
        return step


def ways_to_spoil(body, text, top):
    """Each fault's step, with what it does to the answer."""
    lists = body.get("top_logprobs", 0) > 1
    has_budget = body["max_tokens"] > 4096
    cut_off = faults.CUT_OFF if has_budget else None
    impossible = faults.IMPOSSIBLE if lists else None
    odd_figures = ("positive", "NaN", "over 1 in sum", "a placeholder first")
    return {
        **{name: (MODERATED[name], faults.REFUSED) for name in ("Azure", "OpenRouter", "status 200")},
        **{name: (completion(text, top=IMPOSSIBLE[name]), impossible) for name in odd_figures},
        "empty": (completion(None), faults.EMPTY),
        "null logprobs": (completion(text), faults.NO_LOGPROBS if lists else None),
        "null token": (completion(text, top=NULL_TOKEN), faults.NULL_TOKEN if lists else None),
        "half an emoji": (completion(f"{text} \ud83d", top=top), None),
        "parts": (completion([{"type": "text", "text": text}], top=top), None),
        "boxed": (completion(f"\\boxed{{{text}}}", top=top, lead_in=["\\", "boxed", "{"]), None),
        "announced": (completion(f"The answer is {text}", top=top, lead_in=["The", " answer", " is"]), None),
        "reasons": (in_tags(has_budget), None),
        "cut off in tags": (in_tags(whole=False), cut_off),
        "cut off without a tag": (without_opening_tag(False) if has_budget else hidden(False), cut_off),
        "could not finish": (COULD_NOT_FINISH, cut_off),
        "wait in words": ((429, {}, "Please try again in 10ms."), "passes"),
        "drip": ("drip", "passes"),
    }


def test_an_audit_survives_every_fault_and_counts_what_the_server_spoiled(server, tmp_path):
    server.step = spoiler = Spoiler()
    options = {"judges": ["none"], "max_samples": 1, "timeout": 5, "cache": False}
    run = innersay.audit("openai:m", size="smoke", out=tmp_path / "run", **options)
    usage = sum((Counter(entry["usage"]) for entry in run.manifest["studies"].values()), Counter())
    assert len(run.results["studies"]) == 5
    assert set(spoiler.spoiled) == set(ways_to_spoil({"max_tokens": 1}, "", []))
    assert Counter({fault: usage[fault] for fault in faults.MISSING}) == spoiler.missing
    assert "Answers amiss" in run.report.read_text()
