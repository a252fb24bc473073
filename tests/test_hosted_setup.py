"""Addresses, keys and time-outs of hosted models, and stopping a run."""

import asyncio
import base64
import re
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import pytest
from commands import cli, refusal
from openai.types.shared import chat_model
from server import KEY, completion

import innersay
from innersay import InputError, ServerError
from innersay.models.cache import Cache

ROOT = Path(__file__).parent.parent
BASIC = base64.b64encode(b"me-1234:p@ss/w0rd").decode()
SECRETS = ["me-1234", "p@ss/w0rd", "p%40ss%2Fw0rd", "t0k+en=9", "t0k%2Ben%3D9", BASIC, KEY]
ECHO = " and ".join(SECRETS)


def with_secrets(server):
    return server.url.replace("//", "//me-1234:p%40ss%2Fw0rd@") + "/v1?token=t0k%2Ben%3D9&pin=77"


def leaked(text):
    return [secret for secret in SECRETS if secret in text]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_password_and_a_query_reach_the_server(server, provider):
    assert innersay.load(f"{provider}:m", base_url=with_secrets(server)).generate(["Hi"])[0].text == "Yes"
    assert re.fullmatch(r"/v1/(chat/completions|v1/messages)\?token=t0k%2Ben%3D9&pin=77", server.paths[-1])
    assert server.keys == {("v1", f"Basic {BASIC}")}


def test_servers_that_differ_in_their_query_share_no_answers(server):
    for name in "ab":
        server.answer = lambda body, name=name: name
        assert innersay.load("openai:m", base_url=f"{server.url}?to={name}").generate(["Hi"])[0].text == name


@pytest.mark.parametrize("status", [200, 400, 401, 402, 404, 429, 500])
def test_an_error_that_echoes_secrets_is_shown_without_them(server, status):
    server.step = lambda body: (status, {}, f"No route for {ECHO} with pin 77 \ud83d")
    with pytest.raises((InputError, ServerError)) as caught:
        innersay.load("openai:m", base_url=with_secrets(server)).generate(["Hi"])
    assert leaked("".join(traceback.format_exception(caught.value))) == []
    assert b"pin 77" not in str(caught.value).encode()


def test_echoed_secrets_reach_no_file_and_no_output(server, tmp_path):
    def step(body):
        if len(server.bodies) == 20:  # one study fails, so that its error is stored too
            return 400, {}, f"No route for {ECHO}"
        text = "A" if body["max_tokens"] == 1 else f"I saw {ECHO}"
        return completion(text, top=[("A", -0.7), ("Yes", -0.7), *((secret, -20) for secret in SECRETS)])

    server.step = step
    options = ("--judge", "none", "--size", "smoke", "--out", tmp_path / "run")
    code, out, err = cli("audit", "openai:m", "--base-url", with_secrets(server), *options)
    assert code == 2
    assert "No route for [key]" in (tmp_path / "run/manifest.json").read_text()
    assert b"I saw [key]" in Cache().path.read_bytes()
    files = [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert leaked(out + err + "".join(files)) == []


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("http://127.0.0.1:99999/v1", "port is no number from 1 to 65535"),
        ("http://127.0.0.1:0/v1", "port is no number"),
        ("http://127.0.0.1:80v1", "port is no number"),
        ("http://me:hunter/2@127.0.0.1:8000/v1", "write / as %2F"),
        ("http://127.0.0.1:8000/v1?key=a#hunter", "has a #"),
        ("me:hunter@127.0.0.1:8000/v1", "no web address"),
        ("http://me:hunter@[::1/v1", "no web address"),
        ("http:///v1", "no web address"),
    ],
)
def test_a_bad_address_is_named_and_not_quoted(url, message):
    with pytest.raises(InputError, match=message) as caught:
        innersay.load("openai:m", base_url=url)
    assert "hunter" not in str(caught.value)


@pytest.mark.parametrize("seconds", ["inf", "nan", "0", "-1"])
def test_a_time_out_must_be_a_positive_number(server, tmp_path, seconds):
    message = refusal("run", "metacognition", "openai:m", "--timeout", seconds, "--out", tmp_path / "run")
    assert f"time-out must be a positive number of seconds, not {seconds}." in message


@pytest.mark.parametrize(
    ("key", "message", "sent"),
    [
        (f"{KEY}\nsecond line", "line break or another invisible character", 0),
        (f"\x1b[200~{KEY}", "line break or another invisible character", 0),
        (f"{KEY}\u200b", "outside ASCII", 0),
        (f'"{KEY}"', "space or a quotation mark", 1),
        (f"Bearer {KEY}", "space or a quotation mark", 1),
    ],
)
def test_a_key_with_stray_characters_is_named(server, monkeypatch, key, message, sent):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.step = lambda body: (401, {}, "Incorrect API key")
    with pytest.raises(InputError, match=f"{message}.*OPENAI_API_KEY") as caught:
        innersay.load("openai:m", base_url=server.url).generate(["Hi"])
    assert KEY not in str(caught.value)
    assert len(server.bodies) == sent


def test_the_time_out_bounds_a_reply_that_never_ends(server):
    server.step = lambda body: "drip"
    with pytest.raises(ServerError, match="keeps timing out"):
        innersay.load("openai:m", base_url=server.url, timeout=0.3).generate(["Hi"])


def test_a_hosted_model_answers_inside_an_event_loop(server):
    async def notebook_cell():
        return innersay.load("openai:m", base_url=server.url).generate(["Hi"])

    assert asyncio.run(notebook_cell())[0].text == "Yes"


COMMAND = "from innersay.cli.main import main; main()"
SCRIPT = "import polars, innersay; innersay.load('openai:m', timeout=600).generate(list('abcdefghij'))"


@pytest.mark.parametrize(
    ("program", "number", "code"),
    [(COMMAND, signal.SIGINT, 130), (COMMAND, signal.SIGTERM, 143), (SCRIPT, signal.SIGINT, -signal.SIGINT)],
    ids=["Ctrl-C", "kill", "Ctrl-C in a script"],
)
def test_a_signal_stops_a_run_while_the_server_hangs(server, tmp_path, program, number, code):
    server.script = ["answer"] * 3
    server.step = lambda body: "hang"
    arguments = ["run", "metacognition", "openai:m", "--size", "smoke", "--timeout", "600", "--out", tmp_path / "run"]
    # A process that was started in the background inherits a SIGINT that is ignored.
    program = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {program}"
    with subprocess.Popen([sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            while len(server.bodies) <= 3 or not Cache().usage()[0][1] > 3:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            process.send_signal(number)
            _, err = process.communicate(timeout=30)  # the server would hang for two minutes
        finally:
            process.kill()
    assert process.returncode == code
    assert ("Traceback" in err) == (code < 0)


def test_examples_name_no_model_that_is_being_shut_down():
    _, _, deprecated = Path(chat_model.__file__).read_text().partition("Deprecated values")
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("configs/*.toml")]
    named = {name for page in pages for name in re.findall(r"openai:(gpt-[\w.-]*\w)", page.read_text())}
    assert named
    assert [name for name in named if f'"{name}"' in deprecated] == []
