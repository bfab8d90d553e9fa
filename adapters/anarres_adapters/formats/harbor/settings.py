"""A task's `task.toml`, normalized so that equivalent spellings compare equal."""

import contextlib
import math
import os
from collections import defaultdict
from typing import Any, NamedTuple

from anarres_adapters.common import toml
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.harbor.tasks import SETTINGS, TaskFolder

LARGEST = 1 << 20


class Key(NamedTuple):
    part: str | None
    """The part of the lock entry that it counts towards; None if it has no effect."""
    default: Any = None
    is_number: bool = False


def _timeout(default: float | None) -> Key:
    return Key("timeouts", default, is_number=True)


_RESOURCE = Key("resources", is_number=True)
_NETWORK = {"network_mode": Key("network"), "allowed_hosts": Key("network", [])}
_HEALTHCHECK = {
    "command": Key("setup"),
    "interval_sec": Key("setup", 5, is_number=True),
    "retries": Key("setup", 3, is_number=True),
    "start_interval_sec": Key("setup", 5, is_number=True),
    "start_period_sec": Key("setup", 0, is_number=True),
    "timeout_sec": _timeout(30),
}
_ENVIRONMENT = {
    **_NETWORK,
    "network_mode": Key("network", "public"),
    "build_timeout_sec": _timeout(600),
    "docker_image": Key("image"),
    "os": Key("image", "linux"),
    "cpus": _RESOURCE,
    "memory_mb": _RESOURCE,
    "storage_mb": _RESOURCE,
    "gpus": Key("resources", 0, is_number=True),
    "gpu_types": Key("resources", []),
    "tpu": Key("resources"),
    "env": Key("setup", {}),
    "healthcheck": _HEALTHCHECK,
    "mcp_servers": Key("setup", []),
    "skills_dir": Key("setup"),
    "workdir": Key("setup"),
}
_AGENT = {**_NETWORK, "timeout_sec": _timeout(None), "user": Key("setup")}
_VERIFIER = {
    **_NETWORK,
    "timeout_sec": _timeout(600),
    "collect": Key("verifier", []),
    "env": Key("verifier", {}),
    "environment": _ENVIRONMENT,
    "environment_mode": Key("verifier"),
    "user": Key("verifier"),
}
_STEP = {
    "name": Key(None),
    "agent": _AGENT,
    "artifacts": Key("verifier", []),
    "healthcheck": _HEALTHCHECK,
    "min_reward": Key("verifier"),
    "verifier": _VERIFIER,
}
_DESCRIPTIVE: dict[str, Any] = {"version": None, "description": "", "authors": [], "keywords": []}
_TASK = {
    "version": Key(None),
    "schema_version": Key(None),
    "source": Key("description"),
    "metadata": Key("description", {}),
    "task": {"name": Key("name")} | {key: Key("description", empty) for key, empty in _DESCRIPTIVE.items()},
    "agent": _AGENT,
    "environment": _ENVIRONMENT,
    "verifier": _VERIFIER | {"environment_mode": Key("verifier", "shared")},
    "solution": {"env": Key("solution", {})},
    "artifacts": Key("verifier", []),
    "multi_step_reward_strategy": Key("verifier", "mean"),
    "steps": Key(None),
}
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}
_SERVER_DEFAULTS = {"transport": "sse", "args": [], "headers": {}}
_ITEM_DEFAULTS: dict[str, dict[str, Any]] = {
    "artifacts": {"exclude": [], "service": "main"},
    "collect": {"service": "main", "timeout_sec": 60},
}


class TaskToml:
    """What differs from Harbor's defaults. `${VAR}` is never expanded."""

    def __init__(self, content: bytes) -> None:
        self.parts: dict[str, dict[str, Any]] = defaultdict(dict)
        """Values by part and dotted key. Keys that Harbor does not know are the part `unknown`."""
        self.valid_keys: dict[str, list[str]] = {}
        """For each unknown key, the names that its table may have."""
        document = toml.parse(_text(content), SETTINGS)
        self.is_empty = not document
        self._gather(document, _TASK, "")
        steps = document.get("steps", [])
        if not isinstance(steps, list) or not all(isinstance(s, dict) and "name" in s for s in steps):
            raise AnarresError(f"{SETTINGS}: each step must be a [[steps]] table with a `name`")
        self.steps = [str(_plain(step["name"])) for step in steps]
        for name, step in zip(self.steps, steps, strict=True):
            self._gather(step, _STEP, f"steps.{name}.")
        self.values = {key: value for part in self.parts.values() for key, value in part.items()}

    def _gather(self, table: Any, keys: dict[str, Any], path: str) -> None:
        if not isinstance(table, dict):
            raise AnarresError(f"{SETTINGS}: `{path[:-1]}` must be a table")
        if keys is _ENVIRONMENT:
            table = _normalized(table, path)
        elif path.endswith("verifier.") and "environment" in table:
            table = {"environment_mode": "separate"} | table
        for name, value in table.items():
            key = keys.get(name)
            if isinstance(key, dict):
                self._gather(value, key, f"{path}{name}.")
            elif key is None:
                self.parts["unknown"][path + name] = _plain(value)
                self.valid_keys[path + name] = list(keys)
            elif key.part is not None:
                value = _number(value, path + name) if key.is_number else _plain(value)
                if name == "allowed_hosts" and isinstance(value, list):
                    value = sorted({str(host).strip().lower().rstrip(".") for host in value})
                if name in _ITEM_DEFAULTS and isinstance(value, list):
                    value = [_without_defaults(item, _ITEM_DEFAULTS[name]) for item in value]
                if value != key.default:
                    self.parts[key.part][path + name] = value


def read(task: TaskFolder) -> bytes:
    path = f"{task.folder}/{SETTINGS}"
    if not os.path.isfile(path):
        raise AnarresError(f"{SETTINGS} is not a regular file")
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise AnarresError(f"{SETTINGS}: {error.strerror}") from None
    if len(content) > LARGEST:
        raise AnarresError(f"{SETTINGS} is over the limit of 1 MiB")
    return content


def _text(content: bytes) -> str:
    try:
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise AnarresError(f"{SETTINGS} is not UTF-8 text. Save it as UTF-8")


def _normalized(environment: dict[str, Any], path: str) -> dict[str, Any]:
    table = dict(environment)
    for old in ("memory", "storage"):
        if isinstance(table.get(old), str):  # Harbor drops any other type, so that stays an unknown key
            size = _megabytes(table.pop(old), path + old)
            if table.setdefault(f"{old}_mb", size) != size:
                raise AnarresError(f"{SETTINGS}: `{path}{old}` and `{old}_mb` disagree. Keep one")
    if isinstance(table.get("allow_internet"), bool):
        mode = "public" if table.pop("allow_internet") else "no-network"
        if "allowed_hosts" not in table:
            table.setdefault("network_mode", mode)
    if isinstance(table.get("os"), str):
        table["os"] = table["os"].lower()
    if isinstance(table.get("mcp_servers"), list):
        table["mcp_servers"] = [_server(each) for each in table["mcp_servers"]]
    return table


def _megabytes(size: str, key: str) -> int:
    size = size.strip().upper()
    try:
        return int(float(size[:-1]) * _MEGABYTES[size[-1:]])
    except (KeyError, ValueError, OverflowError):
        raise AnarresError(f'{SETTINGS}: `{key}` must be a size such as "2G" or "512M"') from None


def _server(server: Any) -> Any:
    if not isinstance(server, dict):
        return server
    server = _SERVER_DEFAULTS | server
    return server | {"transport": "streamable-http"} if server["transport"] == "http" else server


def _without_defaults(item: Any, defaults: dict[str, Any]) -> Any:
    """A table without its defaults. An artifact with only a source is that path."""
    if not isinstance(item, dict):
        return item
    rest = {key: value for key, value in item.items() if value != defaults.get(key)}
    return rest["source"] if rest.keys() == {"source"} else rest


def _number(value: Any, key: str) -> Any:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return _plain(float(value))  # Harbor reads "120" as a number too
    raise AnarresError(f"{SETTINGS}: `{key}` must be a number")


def _plain(value: Any, depth: int = 0) -> Any:
    """As JSON can hold it, with 60.0 the same as 60."""
    if depth > 32:
        raise AnarresError(f"{SETTINGS} is nested more than 32 levels deep")
    if isinstance(value, dict):
        return {key: _plain(value[key], depth + 1) for key in sorted(value)}
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, int) and value.bit_length() > 64:
        raise AnarresError(f"{SETTINGS} holds a whole number that is too large for TOML. Put it in quotes")
    return value if isinstance(value, (str, int)) else str(value)
