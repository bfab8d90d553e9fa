"""The client for `openai:MODEL`: chat completions from any OpenAI-compatible server.

The endpoint and the key come from the environment alone, and no message made here holds either.
"""

import argparse
import json
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from anarres_adapters.errors import AnarresError
from anarres_adapters.measuring import Arguments, at_least, number_within
from anarres_adapters.redaction import ENDPOINT, KEY
from anarres_adapters.worker import watch

UNRECORDED = ("retries",)
SAMPLING = {"temperature": 1.0, "max_tokens": 1024}
"""The defaults."""
_LARGEST_REPLY = 16 << 20
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0
_PASSING = (408, 409, 425, 429, 500, 502, 503, 504, 529)
_ADVICE = {
    401: f"Check {KEY}",
    403: f"Check {KEY}",
    404: f"Check the model's name, and that {ENDPOINT} ends in /v1",
}
_TOO_LONG = re.compile(r"context[ _-](length|window|size)|maximum model length|prompt is too long", re.I)


class EndpointError(Exception):
    """The server gave no answer. That is a failure of infrastructure: the attempt is invalid."""


class ContextFull(EndpointError):
    """The conversation has outgrown the model."""


class _Passing(EndpointError):
    """A failure that another try may not meet. `wait` is the server's own advice, in seconds."""

    wait = 0.0


class Reply(NamedTuple):
    text: str
    """Empty if the model said nothing, which is its own failure."""
    tokens: int | None
    """How many it generated; None if the server does not tell."""
    tool_calls: list[Any]
    """As the server gave them."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """For a probe that takes `openai:` policies. Its own `UNRECORDED` should include this module's."""
    parser.add_argument("--temperature", type=number_within(0, 2), help="of an openai: policy")
    parser.add_argument("--max-tokens", type=at_least(1), help="the longest answer of an openai: policy")
    parser.add_argument(
        "--retries", type=at_least(0, 10), default=4, help="more tries when the endpoint is busy or down"
    )
    parser.set_defaults(**SAMPLING)


def endpoint() -> SplitResult:
    """Raises `AnarresError` unless the environment names one. Contacts nothing, so `refuse` may call it.

    In the worker this read is observed, on purpose: two servers may give one name to different weights, so
    what one answered must not be recalled for the other. The store keeps only a digest of the variable.
    """
    try:
        url = urlsplit(os.environ.get(ENDPOINT, "").strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc:
            return url
    except ValueError:
        pass
    raise AnarresError(
        f"an `openai:` policy needs its server's address in {ENDPOINT}, as http(s)://HOST[:PORT]/v1 with no "
        f"user or password. Set that, and {KEY} if the server wants a key."
    )


def total(counts: Sequence[int | None]) -> int | None:
    """Generated tokens over several replies. One unknown count makes the sum unknown."""
    return None if None in counts else sum(filter(None, counts))


class Client:
    """Safe to share between threads, of which at most `concurrency` have a request open."""

    def __init__(
        self, model: str, arguments: Arguments, concurrency: int = 8, beat: Callable[[], None] = lambda: None
    ) -> None:
        """`arguments` holds those of `add_arguments`, and `timeout`. `beat` is called between waits."""
        self._url = endpoint()
        with watch.unobserved():
            self._key = os.environ.get(KEY, "").strip()
            self._opener = _opener(self._url)
        if not re.fullmatch(r"[!-~]*", self._key):
            raise AnarresError(f"{KEY} holds a space or a character that no key has. Set it again.")
        self._model, self._arguments, self._beat = model, arguments, beat
        self._slots = threading.BoundedSemaphore(concurrency)
        self._limit_name = "max_tokens"
        self._is_down = False

    def chat(self, messages: Sequence[dict[str, Any]], seed: int) -> Reply:
        """One completion. Raises `EndpointError`."""
        # Once a request has used up its tries, waiting as long again for each later one helps nobody.
        retries = 0 if self._is_down else self._arguments["retries"]
        body = {"model": self._model, "messages": messages, "seed": seed % 2**31}
        tries = 0
        with self._slots:
            while True:
                self._beat()
                try:
                    reply = self._ask(body)
                except _Passing as failure:
                    if tries == retries:
                        self._is_down = True
                        raise EndpointError(str(failure)) from None
                    self._pause(min(failure.wait or _FIRST_WAIT * 2**tries, _LONGEST_WAIT))
                    tries += 1
                else:
                    self._is_down = False
                    return reply

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._beat()
            time.sleep(min(left, 0.25))

    def _ask(self, body: dict[str, Any]) -> Reply:
        sampling = {
            "temperature": self._arguments["temperature"],
            self._limit_name: self._arguments["max_tokens"],
        }
        status, wait, content = self._post(sampling | body)
        if status == 200:
            return _reply(content)
        said = content[:4096].decode(errors="replace")
        if status == 400 and "max_completion_tokens" in said and "max_tokens" in sampling:
            self._limit_name = "max_completion_tokens"  # the only name that OpenAI's reasoning models take
            return self._ask(body)
        if status in (400, 413, 422) and _TOO_LONG.search(said):
            raise ContextFull("the conversation is longer than the model's context")
        message = f"the model's endpoint answered HTTP {status}"
        if status in _PASSING:
            failure = _Passing(message)
            failure.wait = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else 0.0
            raise failure
        raise EndpointError(f"{message}. {_ADVICE.get(status) or _faulted(said, sampling | body)}")

    def _post(self, body: dict[str, Any]) -> tuple[int, str, bytes]:
        import http.client
        import urllib.request

        url = self._url._replace(path=f"{self._url.path.rstrip('/')}/chat/completions").geturl()
        headers = {"Content-Type": "application/json", "User-Agent": "anarres"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            request = urllib.request.Request(url, json.dumps(body).encode(), headers)
            # Under the worker's own limit, so that a stalled request is tried again rather than killed.
            timeout = 0.8 * self._arguments["timeout"]
            with watch.unobserved(), self._opener.open(request, timeout=timeout) as response:
                return response.status, response.headers.get("Retry-After", ""), response.read(_LARGEST_REPLY)
        except (OSError, ValueError, http.client.HTTPException) as error:
            # Only the kind of error: its text may name the host.
            cause = getattr(error, "reason", None)
            kind = type(cause if isinstance(cause, Exception) else error).__name__
            raise _Passing(f"the model's endpoint did not answer ({kind}). Check {ENDPOINT}") from None


def _opener(url: SplitResult) -> Any:
    """One that follows no redirect, since urllib would hand the key to wherever that leads."""
    import urllib.request

    opener = urllib.request.OpenerDirector()
    if url.hostname not in ("localhost", "127.0.0.1", "::1"):
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    return opener


def _faulted(said: str, body: dict[str, Any]) -> str:
    """Which of our own fields an error names. Its text is never repeated: servers echo keys and hosts."""
    named = [f"`{name}`" for name in body if re.search(rf"\b{name}\b", said)]
    return f"Its error mentions {', '.join(named)}" if named else f"Check {ENDPOINT} and the server's log"


def _reply(content: bytes) -> Reply:
    try:
        document = json.loads(content)
        choice = document["choices"][0]
        text, calls = choice["message"].get("content") or "", choice["message"].get("tool_calls") or []
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        tokens = (document.get("usage") or {}).get("completion_tokens")
        is_whole = (
            isinstance(text, str) and isinstance(calls, list) and choice.get("finish_reason") != "error"
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_whole = False
    if not is_whole:
        raise _Passing(f"the model's endpoint sent something other than a chat completion. Check {ENDPOINT}")
    # Some servers fill in 0 for a count that they do not keep.
    is_counted = type(tokens) is int and tokens >= (1 if text or calls else 0)
    return Reply(text, tokens if is_counted else None, calls)
