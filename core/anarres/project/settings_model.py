"""What `[tool.anarres]` may hold. The defaults are in `anarres.project.settings`."""

from typing import Literal

from pydantic import Field

from anarres.common.schema import Closed, Text

Gate = Literal["behavior", "interface"]


class EnvironmentTable(Closed):
    python: Text | None = None
    gate: Gate | None = None
    timeout: float | None = Field(None, gt=0)
    qualify: list[str] = Field(default_factory=list)
    unchecked: list[Text] = Field(default_factory=list)


class PolicyTable(Closed):
    policy: Text
    revision: Text | None = None
    python: Text | None = None


class PanelTable(Closed):
    environments: list[Text] = Field(min_length=1)
    policy: Text
    args: list[str] = Field(default_factory=list)


class SettingsTable(Closed):
    python: Text | None = None
    gate: Gate | None = None
    timeout: float | None = Field(None, gt=0)
    store: Text | None = None
    exclude: list[Text] = Field(default_factory=list)
    environments: dict[str, EnvironmentTable] = Field(default_factory=dict)
    policies: dict[str, PolicyTable] = Field(default_factory=dict)
    panels: dict[str, PanelTable] = Field(default_factory=dict)


class _Tools(Closed):
    anarres: SettingsTable


class SettingsFile(Closed):
    """Our part of a `pyproject.toml`, at its own depth so that messages give whole keys."""

    tool: _Tools
