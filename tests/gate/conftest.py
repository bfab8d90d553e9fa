import sys

import pytest

from anarres_hooks.check import Options, check


@pytest.fixture
def run(workspace, monkeypatch):
    """`check` in this process, as (severities, how many came from the store)."""
    monkeypatch.chdir(workspace.root)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "")

    def run(python=sys.executable, **options):
        outcome = check([], Options(python, **options))
        found = [(each.environment_id, each.severity) for each in outcome.findings if each.severity != "info"]
        return found, outcome.cached

    return run
