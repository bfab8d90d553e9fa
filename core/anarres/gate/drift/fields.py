"""Drift in the rest of an envelope: what it is of, what made it, and a model's own fields."""

from collections.abc import Iterator
from typing import Any

from anarres.gate.drift.contracts import compare_declaration
from anarres.gate.envelope import FIELDS
from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.drift.values import arrow, details, listed, unknown_changes

KIND = Rule("kind", "breaking", "an environment became a model, or the reverse")
MODEL_SPEC = Rule("model-spec", "breaking", "anything about a model's inputs or outputs changed")
CHUNK = Rule("native-chunk", "breaking", "a model's chunk length changed, or is newly or no longer declared")
CORNER_REMOVED = Rule("corner-removed", "breaking", "a predict method is gone")
CORNER_ADDED = Rule("corner-added", "compatible", "a predict method is new")
TARGET = Rule("target", "compatible", "the described class or function was renamed or moved")
RUNTIME = Rule("runtime", "info", "another Python, system or framework version made the envelope")
RULES = (KIND, MODEL_SPEC, CHUNK, CORNER_REMOVED, CORNER_ADDED, TARGET, RUNTIME)

_KNOWN = ("schema_version", "kind", "generated_at", *FIELDS["env"], *FIELDS["model"])


def compare_fields(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    yield from compare_declaration(MODEL_SPEC, "model spec", old.get("model_spec"), new.get("model_spec"))
    if old.get("native_chunk") != new.get("native_chunk"):
        yield CHUNK.change("native_chunk", arrow(old.get("native_chunk"), new.get("native_chunk")))
    before, after = set(old.get("corners") or ()), set(new.get("corners") or ())
    if before - after:
        yield CORNER_REMOVED.change(listed(sorted(before - after)), "removed")
    if after - before:
        yield CORNER_ADDED.change(listed(sorted(after - before)), "added")
    was, now = old.get("target") or {}, new.get("target") or {}
    if not (was.get("entrypoint") and now.get("entrypoint")):  # null says only that a class was handed over
        was, now = was | {"entrypoint": None}, now | {"entrypoint": None}
    if was != now:
        yield TARGET.change("target", details(was, now))
    if (was := old.get("runtime") or {}) != (now := new.get("runtime") or {}):
        yield RUNTIME.change("runtime", details(was, now))
    yield from unknown_changes("field", old, new, _KNOWN)
