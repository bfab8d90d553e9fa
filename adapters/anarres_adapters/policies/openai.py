"""The arguments of `openai:MODEL`, which asks any OpenAI-compatible server for chat completions.

The endpoint and the key come from the environment alone, and no message made here holds either.
"""

import argparse
import os
from collections.abc import Sequence
from urllib.parse import SplitResult, urlsplit

from anarres_adapters.api.measuring import at_least, number_within
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.worker.secrets.redaction import ENDPOINT, KEY

UNRECORDED = ("retries",)
SAMPLING = {"temperature": 1.0, "max_tokens": 32768, "top_p": 1.0, "top_k": 0}
"""The defaults."""
CLIENT_ARGUMENTS = (*SAMPLING, "retries", "timeout", "timeout_is_given")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """For a probe that takes `openai:` policies. Its own `UNRECORDED` should include this module's."""
    parser.add_argument("--temperature", type=number_within(0, 2), help="of an openai: policy")
    parser.add_argument("--top-p", type=number_within(0, 1), help="of an openai: policy")
    parser.add_argument("--top-k", type=at_least(0), help="of an openai: policy; 0 is no limit")
    parser.add_argument(
        "--max-tokens", type=at_least(1), help="the longest answer of an openai: policy, thinking included"
    )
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
