"""A loopback server that speaks both providers' protocols and misbehaves on request."""

import json
import math
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

KEY = "sk-test-0123456789"
LONGEST_HANG = 120  # seconds


def completion(content, finish="stop", top=None, lead_in=(), **message):
    """A step that sends this chat completion.

    `top` has a token's alternatives, with their logprobs. The tokens of `lead_in` come before it, and are certain.
    """
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    if top:
        tops = [*([(token, 0.0)] for token in lead_in), top]
        listed = [[{"token": token, "logprob": logprob} for token, logprob in one] for one in tops]
        choice["logprobs"] = {"content": [{**one[0], "top_logprobs": one} for one in listed]}
    return json.dumps({"choices": [choice]}).encode()


class Listener(ThreadingHTTPServer):
    request_queue_size = 64


class Server:
    """`script` holds the steps for the next requests. After that, `step(body)` chooses, and by default answers.

    A step is one of these:
    - "answer", which sends `answer(body)` as the reply's text, or another word that `respond` knows;
    - "hang", which sends nothing, or "drip", which sends a space now and then, both until the client hangs up;
    - bytes, which are sent as they are with status 200, and called HTML if they start with "<";
    - a status, headers, and an error's message or all of its fields.
    """

    def __init__(self):
        self.bodies, self.times, self.script, self.paths, self.keys = [], [], [], [], set()
        self.step = lambda body: "answer"
        self.answer = lambda body: "Yes"
        self.logprobs, self.forbidden = True, ()
        self.in_flight = self.most_in_flight = 0
        lock, server = threading.Lock(), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                with lock:
                    server.bodies.append(body)
                    server.paths.append(self.path)
                    server.keys.add((self.path.split("/")[1], self.headers["Authorization"]))
                    server.times.append(time.monotonic())
                    step = server.script.pop(0) if server.script else server.step(body)
                    server.in_flight += 1
                    server.most_in_flight = max(server.most_in_flight, server.in_flight)
                if step in ("hang", "drip"):
                    with suppress(OSError):
                        self.hang() if step == "hang" else self.drip()
                if step == "slow":
                    time.sleep(0.05)
                with lock:
                    server.in_flight -= 1
                if step not in ("hang", "drip"):
                    self.reply(*server.respond(step, body, urlsplit(self.path).path.endswith("/messages")))

            def reply(self, status, headers, reply):
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

            def hang(self):
                self.connection.settimeout(LONGEST_HANG)
                self.connection.recv(1)

            def drip(self):
                self.reply(200, {}, b"")
                for _ in range(20 * LONGEST_HANG):
                    self.wfile.write(b" ")
                    time.sleep(0.05)

            def log_message(self, *_):
                pass

        self.http = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def respond(self, step, body, anthropic):
        if named := [name for name in self.forbidden if name in body]:
            step = (400, {}, f"Unsupported parameter: {named[0]}")
        if isinstance(step, bytes):
            return 200, {"Content-Type": "text/html" if step.startswith(b"<") else "application/json"}, step
        if not isinstance(step, str):
            status, headers, error = step
            return status, headers, {"error": {"message": error} if isinstance(error, str) else error}
        text = "" if step in ("refuse", "cut", "error") else self.answer(body)
        if anthropic:
            stop = {"refuse": "refusal", "cut": "max_tokens"}.get(step, "end_turn")
            return 200, {}, {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": stop}
        top = [(text, math.log(0.9)), ("No", math.log(0.0999)), ("Maybe", -9999)]
        given = self.logprobs and body.get("logprobs") and text and step != "null logprobs"
        finish = {"cut": "length", "error": "error"}.get(step, "stop")
        refusal = "I cannot." if step == "refuse" else None
        return 200, {}, completion(text, finish, top if given else None, refusal=refusal)
