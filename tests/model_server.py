"""OpenAI-compatible servers on 127.0.0.1: a scripted one, and a real small model for heavy tests.

    with ModelServer(lambda request: '{"guess": 4}') as server:
        workspace.anarres("probe", ..., env=server.env)

A script gets the request's JSON and gives the model's text, a whole `completion(...)`, or a `Response`.
"""

import contextlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

KEY = "sk-test-0f9e8d7c6b5a"
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Response(NamedTuple):
    status: int | None
    """None hangs up without a word."""
    body: object = ""
    headers: tuple = ()


def completion(text, tokens=7, finish_reason="stop", prompt_tokens=11, **message):
    """`tokens=None` leaves the usage out, as some servers do."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": tokens}
    return {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [choice | {"finish_reason": finish_reason}],
        **({} if tokens is None else {"usage": usage}),
    }


def in_turn(*answers):
    """A script that gives these answers one after another, and then the last for good."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


class ModelServer(ThreadingHTTPServer):
    """`requests` and `keys` hold what arrived, and `peak` the most requests that were open at once."""

    request_queue_size = 128

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.keys = script, [], []
        self.open = self.peak = 0
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.keys.append(self.headers["Authorization"])
            server.open += 1
            server.peak = max(server.peak, server.open)
        try:
            answer = server.script(request) if self.path.endswith("/v1/chat/completions") else Response(404)
        finally:
            with server.lock:
                server.open -= 1
        if not isinstance(answer, Response):
            answer = Response(200, completion(answer) if isinstance(answer, str) else answer)
        if answer.status is not None:
            with contextlib.suppress(ConnectionError):  # the client may have given up
                self._send(answer)

    def _send(self, response):
        body = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        for header in (
            ("Content-Type", "application/json"),
            ("Content-Length", len(body)),
            *response.headers,
        ):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def real_model():
    """The environment variables that reach `REAL_MODEL`, which is downloaded on first use."""
    from tests.interpreters import interpreter

    python = interpreter("torch==2.13.0", "transformers")
    # -P, or this folder's packages (tests/gymnasium and the like) would hide the libraries of those names.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-P", __file__], **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), "the model did not load"
            yield {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": KEY}
        finally:
            process.kill()


def _serve_real_model():
    import os

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(REAL_MODEL)
    model = AutoModelForCausalLM.from_pretrained(REAL_MODEL, dtype=torch.float32)
    one_at_a_time = threading.Lock()

    def generate(request):
        if request["model"] != REAL_MODEL:
            return Response(404, {"error": {"code": "model_not_found"}})
        temperature = request.get("temperature", 1.0)
        with one_at_a_time:
            prompt = tokenizer.apply_chat_template(
                request["messages"], add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            torch.manual_seed(request.get("seed", 0))
            output = model.generate(
                **prompt,
                max_new_tokens=request.get("max_tokens", 64),
                **({"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}),
            )
            generated = output[0, prompt["input_ids"].shape[1] :]
            return completion(tokenizer.decode(generated, skip_special_tokens=True), len(generated))

    with ModelServer(generate) as server:
        print(server.url, flush=True)
        sys.stdin.read()  # ends with the process that started this one, however that ends


if __name__ == "__main__":
    _serve_real_model()
