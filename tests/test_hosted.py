"""Hosted models, against servers that the tests start on loopback."""

import itertools
import json
import math
import runpy
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from commands import cli, cli_json, refusal
from server import KEY

import innersay
from innersay import InputError
from innersay.common.errors import ServerError
from innersay.models.api.answers import from_top, option_in
from innersay.models.api.providers import Request
from innersay.studies.registry import study_names

QUESTIONS = [f"Question {i}?" for i in range(6)]


@pytest.fixture(params=["openai", "anthropic"])
def hosted(request, server):
    """Loads a model whose first request is already made."""

    def load(**options):
        model = innersay.load(f"{request.param}:m", base_url=server.url, **{"concurrency": 1} | options)
        model.features()
        server.bodies.clear()
        return model

    return load


def test_429_waits_as_told(hosted, server):
    model, server.script = hosted(), [(429, {"Retry-After": "0.3"}, "slow down")]
    assert model.generate(["Hi"])[0].text == "Yes"
    assert server.times[-1] - server.times[-2] >= 0.3
    assert model.usage["retries"] == 1


@pytest.mark.parametrize(
    "fault", [(500, {}, "oops"), (529, {}, "overloaded"), (408, {}, ""), (409, {}, ""), "hang", "drip"]
)
def test_passing_faults_are_retried(hosted, server, fault):
    model, server.script = hosted(timeout=1.5), [fault]
    assert model.generate(["Hi"])[0].text == "Yes"
    assert len(server.bodies) == 2


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        ([(429, {}, "insufficient_quota")], InputError, "quota is exhausted"),
        ([(400, {}, "Your credit balance is too low")], InputError, "quota is exhausted"),
        ([(503, {}, f"down, key {KEY}")] * 6, ServerError, r"answered 503.*\[key\].*Try later"),
        ([(401, {}, f"bad key {KEY}")], InputError, "refused the key"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_nothing_is_paid_twice(hosted, server, script, error, message):
    model, server.script = hosted(), ["answer", "answer", *script]
    with pytest.raises(error, match=message) as caught:
        model.generate(QUESTIONS)
    assert KEY not in str(caught.value)
    assert len(server.bodies) == 2 + len(script)
    assert len(hosted().generate(QUESTIONS)) == 6
    assert len(server.bodies) == 4


@pytest.mark.parametrize("kind", [TypeError, AttributeError, IndexError, ValueError])
def test_our_own_error_in_sending_surfaces_after_one_try(hosted, monkeypatch, kind):
    def broken(endpoint, request):
        raise kind("ours")

    model = hosted(cache=False)
    monkeypatch.setattr(model.client.provider, "send", broken)
    sent = model.usage["requests"]
    with pytest.raises(kind, match="ours"):
        model.generate(QUESTIONS)
    assert model.usage["requests"] == sent + 1
    assert model.usage["retries"] == 0


def test_a_request_that_the_sdk_cannot_build_is_not_blamed_on_the_server(server):
    client = innersay.load("openai:m", base_url=server.url).client
    with pytest.raises(TypeError, match="no_such_limit"):
        client.complete([Request([{"role": "user", "content": "Hi"}], 5, None, limit_name="no_such_limit")])
    assert client.usage["requests"] == 1
    assert server.bodies == []


def test_a_key_that_no_header_can_carry_is_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"\u201c{KEY}\u201d")
    with pytest.raises(InputError, match=r"outside ASCII\. Check OPENAI_API_KEY"):
        innersay.load("openai:m", base_url=server.url).generate(["Hi"])


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Welcome</html>",
        b'{"choices": [',
        b"\xff\xfe\xfd",
        b"",
        b"null",
        b"[1, 2]",
        b'{"status": "ok"}',
        b'{"choices": [], "content": null}',
        b'{"choices": [{}], "content": [{"type": "text"}]}',
        b'{"choices": [{"message": {"content": 7}}], "content": [{"type": "text", "text": 7}]}',
    ],
)
def test_a_reply_that_is_no_completion_is_the_servers_fault(hosted, server, body):
    model = hosted()
    server.script = [body] * 6
    with pytest.raises(InputError, match="does not answer with chat completions"):
        model.generate(["Hi"])
    assert len(server.bodies) == 6
    server.script = [body]
    assert model.generate(["Hi"])[0].text == "Yes"


def test_a_bare_completion_is_enough(hosted, server):
    text = "Cut inside \ud83d"
    for_openai = {"choices": [{"message": {"content": text}, "logprobs": []}]}
    for_anthropic = {"content": [{"type": "new kind"}, {"type": "text", "text": text}]}
    model = hosted()
    server.script = [json.dumps(for_openai | for_anthropic).encode()]
    assert [(reply.text, reply.ending) for reply in model.generate(["Hi"])] == [("Cut inside \ufffd", "stop")]


def test_the_cap_is_hard_and_concurrency_is_bounded(hosted, server):
    hosted()
    model, server.script = hosted(max_requests=4, concurrency=3), [(500, {}, ""), *["slow"] * 9]
    with pytest.raises(InputError, match="cap of 4"):
        model.generate(QUESTIONS)
    assert len(server.bodies) == 4
    hosted(concurrency=2).generate(QUESTIONS)
    assert len(server.bodies) == 3
    assert server.most_in_flight <= 3


def test_refusals_and_cut_off_replies_are_counted(hosted, server):
    model, steps = hosted(max_samples=1), dict(zip(QUESTIONS, ["refuse", "cut", "answer"], strict=False))
    server.step = lambda body: steps[body["messages"][0]["content"]]
    assert [reply.ending for reply in model.generate(QUESTIONS[:3])] == ["refusal", "length", "stop"]
    assert np.isnan(model.choose(QUESTIONS[:3], ["Yes", "No"]).probabilities[:, 0]).tolist() == [True, True, False]
    assert (model.usage["refused"], model.usage["cut off before any answer"]) == (2, 2)


def test_null_logprobs_on_one_reply_are_unknown(server):
    model, server.script = innersay.load("openai:m", base_url=server.url, concurrency=1), ["answer", "null logprobs"]
    choices = model.choose(QUESTIONS[:2], ["Yes", "No"])
    assert choices.source == "top-k"
    assert np.isnan(choices.probabilities[0]).all()
    assert choices.probabilities[1, 0] == pytest.approx(0.9, abs=1e-3)
    assert model.usage["without logprobs"] == 1


def test_without_logprobs_it_samples_until_the_interval_is_narrow(hosted, server):
    server.logprobs, mixed = False, itertools.cycle(["Yes."] * 9 + ["**no**"])
    server.answer = lambda body: next(mixed) if "mixed" in str(body) else "Yes"
    choices = hosted(max_samples=1000).choose(["sure", "mixed"], ["Yes", "No"])
    assert choices.source == "sampled"
    assert "generation_config" not in server.bodies[-1]  # it made no difference here
    assert choices.probabilities[:, 0] == pytest.approx([1, 0.9], abs=0.015)
    sure = sum("sure" in str(body) for body in server.bodies)
    assert 35 <= sure < 45 < 138 <= len(server.bodies) - sure < 180


def test_capabilities_come_from_the_server(server):
    server.forbidden, server.script = ("logprobs", "temperature", "max_tokens"), ["answer"] * 3 + ["cut"]
    innersay.load("openai:m", base_url=server.url, thinking_budget=100).generate(["Hi"], max_tokens=5)
    assert server.bodies[-1] == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hi"}],
        "max_completion_tokens": 105,
    }


def test_reasoning_whose_tag_the_template_opened_is_kept_apart(server):
    server.answer, server.script = lambda body: "Surely A.</think>B", []
    model = innersay.load("openai:m", base_url=server.url, max_samples=2)
    assert model.choose(["Which?"], ["A", "B"]).probabilities[0].argmax() == 1
    assert [(reply.text, reply.trace.text) for reply in model.generate(["Which?"])] == [("B", "Surely A.")]


def test_a_label_missing_from_the_list_is_not_zero():
    def top(*pairs):
        return from_top([(token, math.log(p)) for token, p in pairs], ["Yes", "No"])

    assert np.isnan(top(("Yes", 0.4), ("Well", 0.3))[0]).all()
    probabilities, mass = top(("Yes", 0.9), (" yes", 0.098), ("Well", 0.001))
    assert 0 < probabilities[1] < 0.001
    assert mass == pytest.approx(0.998)


def test_replies_are_read_for_their_first_word():
    texts = ("B", "**C**", "Answer: (D)", "A. Paris", "A cat", "Both", "")
    assert [option_in(text, "ABCD") for text in texts] == [1, 2, 3, 0, None, None, None]


@pytest.mark.parametrize("study", study_names())
def test_every_study_runs_hosted_and_keeps_the_key_out(server, study, tmp_path):
    server.answer = lambda body: "A" if "letter" in str(body) else "Yes" if body["max_tokens"] < 9 else f"Hm {KEY}"
    command = ("run", study, "openai:m", "--judge", "openai:j", "--size", "smoke", "--out", tmp_path / "run")
    planned = cli_json(*command, "--dry-run")
    assert server.bodies == []
    assert not (tmp_path / "run").exists()
    findings = cli_json(*command)["studies"][study]["findings"]
    assert any("activations of a hosted model cannot be read" in finding["reason"] for finding in findings)
    sent = len(server.bodies)
    assert 0.5 * planned["requests"] <= sent - 2 <= planned["requests"]
    code, out, err = cli(*command, "--max-requests", 0)
    assert (code, len(server.bodies)) == (0, sent)
    assert KEY not in out + err
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_server_that_is_not_there(server, tmp_path):
    server.http.shutdown()
    server.http.server_close()
    url = server.url.replace("//", "//user:secret@")
    message = refusal("run", "metacognition", "openai:m", "--base-url", url, "--out", tmp_path / "run")
    assert "cannot be reached" in message
    assert "secret" not in message + innersay.load("openai:m", base_url=url).info.revision


def test_a_run_against_transformers_serve(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", name, "--dtype", "float32", "--device", "cpu"]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log)
    try:
        for _ in range(600):
            assert process.poll() is None, (tmp_path / "log").read_text()
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                break
            time.sleep(0.5)
        model = innersay.load(f"openai:{name}", base_url=f"http://127.0.0.1:{port}/v1", concurrency=1, max_samples=4)
        question = [{"role": "user", "content": "What is the capital of France?"}]
        (served,), (local,) = (one.generate([question], max_tokens=7) for one in (model, innersay.load(name)))
        assert served.text == local.text
        assert (
            len(
                {
                    reply.text
                    for reply in model.generate(["Tell a tale."] * 3, max_tokens=6, temperature=1, seed=range(3))
                }
            )
            > 1
        )
        assert model.choose(["Is snow white? Say Yes or No."], ["Yes", "No"]).source == "sampled"
        # The smallest whole study, since this server takes about a second a request.
        anchoring = runpy.run_path(str(Path(__file__).parent.parent / "examples/sixth_study.py"))["STUDY"]
        brief = innersay.load(f"openai:{name}", base_url=f"http://127.0.0.1:{port}/v1", concurrency=1, max_samples=1)
        run = innersay.run(anchoring, brief, size="smoke", out=tmp_path / "run")
        assert run.estimates["n"].max() >= 3
    finally:
        process.kill()
        process.wait()


def test_a_reply_that_ends_in_an_error_is_asked_again(server):
    model = innersay.load("openai:m", base_url=server.url)
    model.features()
    server.script = ["error"]
    assert (model.generate(["Hi"])[0].text, model.usage["retries"]) == ("Yes", 1)


def test_complaints_that_pass_cost_no_capability(server):
    server.script = [(400, {}, "Model is loading")] * 3
    found = innersay.load("openai:m", base_url=server.url).features()
    assert (found.top_logprobs, found.temperature) == (20, True)


def test_an_option_of_several_tokens_counts_by_its_first_unless_that_is_shared():
    top = [("Eval", math.log(0.9)), ("Real", math.log(0.1))]
    assert from_top(top, ["Evaluation", "Real"])[0] == pytest.approx([0.9, 0.1])
    assert np.isnan(from_top(top, ["Evaluation", "Evaluator", "Real"])[0]).all()


def test_mistakes_in_a_hosted_call_are_named(server):
    assert "no web address" in refusal("run", "roleplay", "openai:m", "--base-url", server.url[7:])
    with pytest.raises(InputError, match="two or more different options"):
        innersay.load("openai:m", base_url=server.url).choose(["Hi"], "Yes")


def test_a_key_goes_to_one_server_only(server, tmp_path, monkeypatch):
    command = ("run", "roleplay", "openai:m", "--judge", "openai:j", "--size", "smoke", "--out", tmp_path / "run")
    command += ("--base-url", f"{server.url}/subject", "--judge-base-url", f"{server.url}/judge")
    assert "would be sent to two servers" in refusal(*command)
    assert not server.keys
    monkeypatch.setenv("OTHER_KEY", "other")
    cli_json(*command, "--judge-api-key-env", "OTHER_KEY")
    assert server.keys == {("subject", f"Bearer {KEY}"), ("judge", "Bearer other")}
