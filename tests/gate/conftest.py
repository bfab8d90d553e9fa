import sys

import pytest

from anarres_hooks.check import GateOptions, check


@pytest.fixture
def run(workspace, monkeypatch):
    """`check` in this process, as (severities, how many came from the store)."""
    monkeypatch.chdir(workspace.root)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "")

    def run(python=sys.executable, **options):
        result = check([], GateOptions(python, **options))
        found = [(each.environment_id, each.severity) for each in result.findings if each.severity != "info"]
        return found, result.cached

    return run
