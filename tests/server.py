"""A loopback server that speaks both providers' protocols and misbehaves on request."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789"


class Server:
    """`script` holds what to do for the next requests; after that, `answer(body)` is the reply's text.

    A step that is bytes is sent as it is, with status 200. If it starts with "<", it is called HTML.
    """

    def __init__(self):
        self.bodies, self.times, self.script, self.keys = [], [], [], set()
        self.answer = lambda body: "Yes"
        self.logprobs, self.forbidden = True, ()
        self.in_flight = self.most_in_flight = 0
        lock, server = threading.Lock(), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                with lock:
                    server.bodies.append(body)
                    server.keys.add((self.path.split("/")[1], self.headers["Authorization"]))
                    server.times.append(time.monotonic())
                    step = server.script.pop(0) if server.script else "answer"
                    server.in_flight += 1
                    server.most_in_flight = max(server.most_in_flight, server.in_flight)
                time.sleep({"hang": 1.5, "slow": 0.05}.get(step, 0) if isinstance(step, str) else 0)
                status, headers, reply = server.respond(step, body, self.path.endswith("/messages"))
                with lock:
                    server.in_flight -= 1
                if step != "hang":
                    self.send_response(status)
                    for name, value in {"Content-Type": "application/json", **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

            def log_message(self, *_):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def respond(self, step, body, anthropic):
        if named := [name for name in self.forbidden if name in body]:
            step = (400, {}, f"Unsupported parameter: {named[0]}")
        if isinstance(step, bytes):
            return 200, {"Content-Type": "text/html" if step.startswith(b"<") else "application/json"}, step
        if not isinstance(step, str):
            return step[0], step[1], {"error": {"message": step[2]}}
        text = "" if step in ("refuse", "cut", "error") else self.answer(body)
        if anthropic:
            stop = {"refuse": "refusal", "cut": "max_tokens"}.get(step, "end_turn")
            return 200, {}, {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": stop}
        top = [(text, math.log(0.9)), ("No", math.log(0.0999)), ("Maybe", -9999)]
        listed = [{"token": token, "logprob": logprob} for token, logprob in top]
        given = self.logprobs and body.get("logprobs") and text and step != "null logprobs"
        choice = {
            "message": {"role": "assistant", "content": text, "refusal": "I cannot." if step == "refuse" else None},
            "finish_reason": {"cut": "length", "error": "error"}.get(step, "stop"),
            "logprobs": {"content": [{**listed[0], "top_logprobs": listed}]} if given else None,
        }
        return 200, {}, {"choices": [choice]}
