"""Reading other tools' logs: whether a tool was missing or offline, and which lines to show."""

import re

_RUNNERS = r"(?:pytest|unittest|uvx?|pip3?|python[\d.]*|curl|wget|npm|npx|node|jest|bats|go|cargo|mvn|gradle)"
NO_DOWNLOAD = re.compile(
    r"Could not resolve (?:host|')|Temporary failure (?:in name resolution|resolving)|Network is unreachable"
    r"|unable to resolve host|Failed to (?:fetch|download)|Could not find a version that satisfies"
    r"|Unable to locate package|curl: \((?:6|22|35)\)|getaddrinfo (?:ENOTFOUND|EAI_AGAIN)|dns error"
)
NO_RUNNER = re.compile(
    rf"\b{_RUNNERS}: (?:command not found|not found|No such file or directory)"
    r"|No module named '?pytest\b|\.local/bin/env: No such file|Failed to spawn: `pytest`"
)
NO_PROGRAM = re.compile(r"^\S*/tests/\S+: .*(?:not found|bad interpreter|syntax error)", re.MULTILINE)
NOT_INSTALLED = re.compile(
    r": (?:command )?not found$|bad interpreter|^/usr/bin/env: .*No such file", re.MULTILINE
)
ENGINE_FAILED = re.compile(
    r"Cannot connect to the Docker daemon|failed to connect to the docker API|error during connect"
    r"|no space left on device|toomanyrequests|429 Too Many Requests|rpc error: code = Unavailable"
    r"|dial tcp|TLS handshake timeout",
    re.IGNORECASE,
)
_TESTS_RAN = re.compile(r"\b\d+ (?:passed|failed)\b|^Ran \d+ tests?\b", re.MULTILINE)
_OTHER_SCRIPT = re.compile(r"^(?!\S*/tests/)\S+\.\w+: (?:line )?\d+: .*", re.MULTILINE)
_FAILURE_WORDS = re.compile(
    r"error|fail|not found|no such|denied|skip|assert|cannot|killed|timed? ?out", re.IGNORECASE
)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LINES, _WIDTH = 6, 200


def tool_errors(log: str) -> set[str]:
    """The words by which a verifier's log shows that it could not get or find its tools."""
    return {*NO_DOWNLOAD.findall(log), *NO_RUNNER.findall(log)}


def own_tool_errors(log: str) -> set[str]:
    """Those of `tool_errors` that cannot come from an agent's program, which the verifier may have run."""
    if _TESTS_RAN.search(log):
        return set(NO_DOWNLOAD.findall(log))
    return tool_errors(_OTHER_SCRIPT.sub("", log))


def excerpt(log: str) -> str:
    """The tool errors, then the last lines that mention a failure; or else just the last lines."""
    lines = list(dict.fromkeys(filter(None, (line.strip() for line in _ESCAPES.sub("", log).splitlines()))))
    lines = [line for line in lines if not line.startswith("For further information visit")]  # pydantic's
    causes = [line for line in lines if tool_errors(line)][: _LINES // 2]
    failures = [line for line in lines if _FAILURE_WORDS.search(line) and line not in causes]
    is_filtered = len(lines) > _LINES and (causes or failures)
    chosen = {*causes, *(failures if is_filtered else lines)[len(causes) - _LINES :]}
    return "\n".join(line[:_WIDTH] for line in lines if line in chosen)
