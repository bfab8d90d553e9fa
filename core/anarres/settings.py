"""`[tool.anarres]` in `pyproject.toml`: how to run, never what an environment is."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anarres import files
from anarres.invalid import InvalidFile, Problem, check, parsed
from anarres.memo import Memo
from anarres.version import __version__

PYPROJECT = "pyproject.toml"
MAX_SIZE = files.MIB


class EnvironmentSettings(NamedTuple):
    python: str | None = None
    gate: str = "behavior"
    timeout: float = 120.0
    qualify: Sequence[str] = ()
    unchecked: Sequence[str] = ()


class PolicySettings(NamedTuple):
    policy: str
    revision: str | None = None
    python: str | None = None


class Panel(NamedTuple):
    environments: Sequence[str]
    policy: str
    args: Sequence[str] = ()


class Settings(NamedTuple):
    defaults: EnvironmentSettings
    store: str | None
    exclude: Sequence[str]
    environments: Mapping[str, EnvironmentSettings]
    policies: Mapping[str, PolicySettings]
    panels: Mapping[str, Panel]

    def of(self, environment_id: str) -> EnvironmentSettings:
        return self.environments.get(environment_id, self.defaults)


def has_settings(folder: Path) -> bool:
    path = folder / PYPROJECT
    return path.is_file() and "tool.anarres" in files.read_text(path, MAX_SIZE)


def read_settings(root: Path, memo: Memo) -> Settings:
    path = root / PYPROJECT
    text = files.read_text(path, MAX_SIZE) if path.is_file() else ""
    table = memo.get(str(path), __version__ + text)
    if table is None:
        table = _table(path, text)
        memo.put(str(path), __version__ + text, table)
    defaults = EnvironmentSettings(
        **{key: table[key] for key in ("python", "gate", "timeout") if key in table}
    )
    return Settings(
        defaults,
        table.get("store"),
        table.get("exclude", ()),
        {name: defaults._replace(**own) for name, own in table.get("environments", {}).items()},
        {name: PolicySettings(**policy) for name, policy in table.get("policies", {}).items()},
        {name: Panel(**panel) for name, panel in table.get("panels", {}).items()},
    )


def _table(path: Path, text: str) -> dict[str, Any]:
    for number, line in enumerate(text.split("\n"), 1):
        table = re.match(r"\s*\[\s*tool\.(a+n+a+r+e+s+(?:[-_]ci)?)\b", line, re.I)
        if table and table[1] != "anarres":
            raise InvalidFile(
                path, [Problem(number, f"`tool.{table[1]}` is not read. Write `tool.anarres`.")]
            )
    tools = parsed(path, text).get("tool") if "anarres" in text else None
    if not isinstance(tools, dict) or "anarres" not in tools:
        return {}
    from anarres.models.settings import SettingsFile

    check(SettingsFile, {"tool": {"anarres": tools["anarres"]}}, path, text)
    return dict(tools["anarres"])


def table_of(environment_id: str) -> str:
    """The heading of an environment's settings."""
    is_bare = re.fullmatch(r"[A-Za-z0-9_-]+", environment_id)
    return f"[tool.anarres.environments.{environment_id if is_bare else json.dumps(environment_id)}]"
