import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from anarres_adapters.errors import AnarresError
from anarres_adapters.policies import openai
from tests.model_server import KEY, ModelServer, Response, completion, in_turn

ARGUMENTS = {"temperature": 0.5, "max_tokens": 9, "retries": 2, "timeout": 5}
HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(openai, "_FIRST_WAIT", 0.001)
    with ModelServer(in_turn("hi")) as made:
        for name, value in made.env.items():
            monkeypatch.setenv(name, value)
        yield made


def chat(**arguments):
    return openai.Client("tiny", ARGUMENTS | arguments).chat(HELLO, 3)


def test_a_request_carries_the_model_the_sampling_and_the_key(server):
    assert chat() == ("hi", 7, [])
    assert server.requests == [
        {"model": "tiny", "messages": HELLO, "seed": 3, "temperature": 0.5, "max_tokens": 9}
    ]
    assert server.keys == [f"Bearer {KEY}"]


@pytest.mark.parametrize("tokens", [None, 0, -1])
def test_a_count_that_the_server_does_not_keep_is_unknown(server, tokens):
    server.script = in_turn(completion("hi", tokens))
    assert chat().tokens is None
    assert openai.total([3, None]) is None
    assert openai.total([3, 0, 4]) == 7


def test_silence_is_the_models_own_answer(server):
    server.script = in_turn(completion(None, 9))
    assert chat() == ("", 9, [])


@pytest.mark.parametrize(
    "failure", [Response(429), Response(503), Response(None), Response(200, "<html>"), {"choices": []}]
)
def test_a_passing_failure_is_tried_again_a_bounded_number_of_times(server, failure):
    server.script = in_turn(failure, failure, "hi", failure)
    assert chat().text == "hi"
    with pytest.raises(openai.EndpointError):
        chat()
    assert len(server.requests) == 6


def test_the_servers_advice_on_waiting_is_taken(server):
    server.script = in_turn(Response(429, headers=[("Retry-After", "0.3")]), "hi")
    began = time.monotonic()
    chat()
    assert time.monotonic() - began >= 0.3


def test_an_endpoint_that_is_down_gets_one_try_a_request_until_it_is_back(server):
    server.script = in_turn(*[Response(500)] * 4, "hi", Response(500), "again")
    client = openai.Client("tiny", ARGUMENTS)
    for _ in range(2):
        with pytest.raises(openai.EndpointError):
            client.chat(HELLO, 0)
    assert [client.chat(HELLO, 0).text for _ in range(2)] == ["hi", "again"]


def test_a_stalled_request_is_given_up(server):
    server.script = lambda request: time.sleep(0.5) or "late"
    with pytest.raises(openai.EndpointError, match="TimeoutError"):
        chat(timeout=0.1, retries=0)


@pytest.mark.parametrize("status", [400, 401, 404, 500])
def test_no_message_repeats_what_the_server_echoes(server, status):
    server.script = in_turn(Response(status, {"error": {"message": f"bad seed for {KEY} at {server.url}"}}))
    with pytest.raises(openai.EndpointError, match=f"HTTP {status}") as raised:
        chat()
    assert KEY not in str(raised.value) and str(server.server_port) not in str(raised.value)
    assert len(server.requests) == (3 if status == 500 else 1)


def test_a_redirect_does_not_take_the_key_elsewhere(server):
    with ModelServer(in_turn("hi")) as other:
        server.script = in_turn(Response(307, headers=[("Location", f"{other.url}/chat/completions")]))
        with pytest.raises(openai.EndpointError, match="HTTP 307"):
            chat()
    assert other.requests == []


def test_a_model_that_wants_the_newer_name_of_the_limit_gets_it(server):
    server.script = in_turn(Response(400, "Use 'max_completion_tokens' instead."), "hi")
    assert chat().text == "hi"
    assert server.requests[1]["max_completion_tokens"] == 9 and "max_tokens" not in server.requests[1]


def test_a_full_context_is_told_apart(server):
    said = "'max_tokens' or 'max_completion_tokens' is too large: the maximum context length is 64"
    server.script = in_turn(Response(400, said))
    with pytest.raises(openai.ContextFull):
        chat()


def test_open_requests_are_bounded(server):
    server.script = lambda request: time.sleep(0.05) or "hi"
    client = openai.Client("tiny", ARGUMENTS, concurrency=3)
    with ThreadPoolExecutor(12) as pool:
        assert len(list(pool.map(lambda seed: client.chat(HELLO, seed), range(12)))) == 12
    assert 1 < server.peak <= 3


@pytest.mark.parametrize("address", ["", "127.0.0.1:1/v1", "http://me:secret@127.0.0.1/v1", "http://[/v1"])
def test_there_is_no_default_endpoint_and_a_bad_one_is_not_repeated(monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    with pytest.raises(AnarresError, match="OPENAI_BASE_URL") as raised:
        openai.endpoint()
    assert "127.0.0.1" not in str(raised.value)
