"""Deciding whether a stored result still holds, and storing one only if it can be trusted."""

import json
import os
import time
from functools import cached_property
from typing import Any, NamedTuple

from anarres.contents import CLOCK_TICK
from anarres.store.inputs import Inputs
from anarres.store.results import Result, Store, key_of
from anarres.version import __version__
from anarres_adapters.worker.places import is_installed


class Seen:
    """What a piece of work has depended on so far."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.installed: set[frozenset[str]] = set()
        """Names of installed files, in the groups that they came in, which most work has in common."""
        self.packages: dict[str, str] = {}
        self.is_incomplete = False

    def absorb(self, other: "Seen") -> None:
        self.names |= other.names
        self.installed |= other.installed
        self.packages |= other.packages
        self.is_incomplete |= other.is_incomplete

    def add(self, names: list[str]) -> None:
        installed = frozenset(filter(is_installed, names))
        self.names.update(name for name in names if name not in installed)
        if installed:
            self.installed.add(installed)


class Hit(NamedTuple):
    value: Any
    seen: Seen


class Cache:
    def __init__(self, store: Store, inputs: Inputs) -> None:
        self.store, self.inputs = store, inputs
        self._since = time.time_ns()
        self._valid_groups: dict[str, frozenset[str] | None] = {}
        self._stored_groups: dict[frozenset[str], str | None] = {}

    def settle(self) -> None:
        """Wait, if need be, until an edit would be stamped later than our first look at the project."""
        time.sleep(max(0, self._since + CLOCK_TICK - time.time_ns()) / 1e9)

    def find(self, work: Any, python: str) -> Hit | None:
        for result in self.store.results(key_of([self._own_code, work])):
            if all(self.inputs.state(name, python) == state for name, state in result.inputs.items()):
                installed = self._valid_group(result.installed, python)
                value = self.store.blob(result.value)
                if installed is not None and value is not None:
                    seen = Seen()
                    seen.names, seen.installed, seen.packages = (
                        set(result.inputs),
                        {installed},
                        result.packages,
                    )
                    return Hit(json.loads(value), seen)
        return None

    def keep(self, work: Any, python: str, value: Any, seen: Seen) -> None:
        """Store a value, unless something that it depends on changed while it was computed."""
        if self.store.backend is None or seen.is_incomplete:
            return
        inputs = self._steady_states(frozenset(seen.names), python)
        group = frozenset().union(*seen.installed)
        if group not in self._stored_groups:
            states = self._steady_states(group, python)
            self._stored_groups[group] = (
                None if states is None else self.store.add_blob(json.dumps(states).encode())
            )
        installed = self._stored_groups[group]
        if inputs is not None and installed is not None:
            blob = self.store.add_blob(json.dumps(value).encode())
            self.store.add(key_of([self._own_code, work]), Result(inputs, installed, seen.packages, blob))

    def _steady_states(self, names: frozenset[str], python: str) -> dict[str, str] | None:
        states = {name: self.inputs.state(name, python) for name in sorted(names)}
        steady = all(self.inputs.was_steady(name, state, self._since) for name, state in states.items())
        return states if steady else None

    def _valid_group(self, digest: str, python: str) -> frozenset[str] | None:
        if digest not in self._valid_groups:
            blob = self.store.blob(digest)
            states: dict[str, str] = json.loads(blob or "{}")
            holds = blob and all(self.inputs.state(name, python) == state for name, state in states.items())
            self._valid_groups[digest] = frozenset(states) if holds else None
        return self._valid_groups[digest]

    @cached_property
    def _own_code(self) -> str:
        """Two installs from git can share a version; the hashes in the installer's record tell them apart."""
        site = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        record = os.path.join(site, f"anarres_ci-{__version__}.dist-info", "RECORD")
        if not os.path.isfile(record):
            return __version__
        with open(record, encoding="utf-8") as lines:
            return key_of([__version__, sorted(line for line in lines if ".py,sha256=" in line)])
