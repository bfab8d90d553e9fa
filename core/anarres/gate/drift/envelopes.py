"""Drift in an envelope: each branch's or id's spaces and tags, the variants, and the other fields."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from anarres.gate.drift.params import by_name
from anarres.gate.envelope import FIELDS, Envelope, is_error
from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.drift import spaces
from anarres_adapters.drift.values import (
    EXTENDED,
    arrow,
    details,
    differing_keys,
    guarded,
    is_extension,
    listed,
    missing_from,
    same,
    show,
    unknown_changes,
)
from anarres_adapters.envelope.names import DEFAULT, branch_name
from anarres_adapters.spaces.model import facts_from_spec

NUM_ENVS = Rule(
    "num-envs", "breaking", "the size of a vector environment changed, or it became or ceased to be one"
)
TAGS = Rule("tags", "breaking", "anything about an environment's tags changed")
BRANCH_REMOVED = Rule("branch-removed", "breaking", "a contract branch is gone")
DEFAULT_MOVED = Rule("branch-default", "breaking", "another branch is the default")
BRANCH_ADDED = Rule("branch-added", "compatible", "a contract branch is new")

VARIANT_REMOVED = Rule("variant-removed", "breaking", "an id or variant is gone from the catalog")
REBOUND = Rule("variant-params", "breaking", "a variant binds other parameters")
AXIS_NARROWED = Rule("variation-removed", "breaking", "an axis of variation, or a value of one, is gone")
INSTRUCTION = Rule("variant-instruction", "behavior", "a variant's `instruction` changed")
VARIANT_ADDED = Rule("variant-added", "compatible", "an id or variant is new")
AXIS_WIDENED = Rule("variation-added", "compatible", "an axis of variation, or a value of one, is new")
DESCRIBED = Rule("variant-described", "compatible", "only other metadata or order changed")

KIND = Rule("kind", "breaking", "an environment became a model, or the reverse")
MODEL_SPEC = Rule("model-spec", "breaking", "anything about a model's inputs or outputs changed")
NATIVE_CHUNK = Rule(
    "native-chunk", "breaking", "a model's chunk length changed, or is newly or no longer declared"
)
CORNER_REMOVED = Rule("corner-removed", "breaking", "a predict method is gone")
CORNER_ADDED = Rule("corner-added", "compatible", "a predict method is new")
TARGET = Rule("target", "compatible", "the described class or function was renamed or moved")
RUNTIME = Rule("runtime", "info", "another Python, system or framework version made the envelope")

BROKEN = Rule("undescribable", "error", "a piece that could be described is now an error")
FIXED = Rule("describable", "compatible", "a piece that was an error is now described")
UNCOMPARED = Rule("not-compared", "info", "a piece is an error on both sides")

_KNOWN = ("schema_version", "kind", "generated_at", *FIELDS["env"], *FIELDS["model"])

SPACES = "spaces"
"""The subject of a change in whether the spaces can be described at all."""
_PIECES = ("env_spec", "env_tags")

Contract = dict[str, Any]


class Pairing(NamedTuple):
    """The contracts of two envelopes by entry name."""

    old: dict[str, Contract]
    new: dict[str, Contract]
    renamed: dict[str, str]
    """The new names of branches that gained or lost a discriminant; `old` already has those."""
    by_id: bool


def pair(old: Envelope, new: Envelope) -> Pairing:
    if (old_ids := _by_id(old)) is not None and (new_ids := _by_id(new)) is not None:
        return Pairing(old_ids, new_ids, {}, by_id=True)
    before, after = _by_branch(old), _by_branch(new)
    old_default, new_default = _default_branch(old).get("params", {}), _default_branch(new).get("params", {})
    renamed = {}
    for name, branch in before.items():
        binding = branch.get("params", {})
        # A call that worked before gets the default of a new discriminant, and may omit a dropped one.
        if all(key in new_default or value == old_default.get(key) for key, value in binding.items()):
            renamed[name] = branch_name({key: binding.get(key, value) for key, value in new_default.items()})
    renamed = {name: now for name, now in renamed.items() if now != name and now in after}
    return Pairing(
        {renamed.get(name, name): branch for name, branch in before.items()}, after, renamed, False
    )


def branch_table(envelope: Envelope) -> dict[str, Any]:
    table = envelope.get("env_contracts") or {}
    return {} if is_error(table) else table


def _default_branch(envelope: Envelope) -> Contract:
    return next(
        (branch for branch in branch_table(envelope).get("branches", ()) if branch.get("default")), {}
    )


def _top_level(envelope: Envelope) -> Contract:
    return {piece: envelope.get(piece) for piece in _PIECES}


def _by_branch(envelope: Envelope) -> dict[str, Contract]:
    branches = branch_table(envelope).get("branches", ())
    return {branch_name(branch["params"]): branch for branch in branches} or {DEFAULT: _top_level(envelope)}


def _by_id(envelope: Envelope) -> dict[str, Contract] | None:
    """Where each variant is an id, it has a contract whether or not the envelope needed branches."""
    catalog, table = _catalog_of(envelope), branch_table(envelope)
    if table.get("discriminants", ["id"]) != ["id"]:
        return None
    if not catalog or any(item.get("params") != {"id": name} for name, item in catalog.items()):
        return None
    if not table:
        return dict.fromkeys(catalog, _top_level(envelope))
    branches = {str(branch["params"].get("id")): branch for branch in table["branches"]}
    return branches if branches.keys() == catalog.keys() else None


def compare_branches(old: Envelope, new: Envelope, pairing: Pairing) -> Iterator[Change]:
    """Which branches there are, and what belongs to none of them."""
    errors = [(side.get("env_contracts") or {}).get("error") for side in (old, new)]
    if errors != [None, None]:
        yield _compare_errors("contract branches", *errors)
        return
    if not pairing.by_id:
        yield from BRANCH_REMOVED.says("branch removed").about(
            name for name in pairing.old if name not in pairing.new
        )
        yield from BRANCH_ADDED.says("branch added").about(
            name for name in pairing.new if name not in pairing.old
        )
        was, now = (branch_name(_default_branch(side).get("params", {})) for side in (old, new))
        if pairing.renamed.get(was, was) != now:
            yield DEFAULT_MOVED.change("default branch", f"`{was}` → `{now}`")
    yield from unknown_changes(
        "env_contracts", branch_table(old), branch_table(new), ("discriminants", "branches")
    )
    # The top level repeats the default branch, unless somebody has edited one of them.
    if any(
        branch_table(side) and _top_level(side) != _top_level(_default_branch(side)) for side in (old, new)
    ):
        defaults = [_top_level(_default_branch(side)) for side in (old, new)]
        if same(defaults[0], defaults[1]) or not same(defaults[1], _top_level(new)):
            yield from compare_contract(_top_level(old), _top_level(new))


def compare_contract(old: Contract, new: Contract) -> Iterator[Change]:
    yield from _compare_specs(old.get("env_spec"), new.get("env_spec"))
    yield from _compare_declaration(TAGS, "tags", old.get("env_tags"), new.get("env_tags"))
    yield from unknown_changes("branch", old, new, (*_PIECES, "params", "default"))


def _compare_declaration(rule: Rule, subject: str, old: Any, new: Any) -> Iterator[Change]:
    """Tags or a model's spec, every detail of which an adapter between the two depends on."""
    if is_error(old) or is_error(new):
        yield _compare_errors(subject, *(side["error"] if is_error(side) else None for side in (old, new)))
    elif (old is None) != (new is None):
        yield rule.change(subject, "added" if old is None else "removed")
    elif not same(old, new):
        yield rule.change(subject, details(old, new))


def _compare_specs(old: dict[str, Any] | None, new: dict[str, Any] | None) -> Iterator[Change]:
    if old is None and new is None:
        return
    if old is None or new is None or is_error(old) or is_error(new):
        errors = (side.get("error") if side else "there is no env_spec" for side in (old, new))
        yield _compare_errors(SPACES, *errors)
        return
    for key in spaces.BY_KEY:
        if old[key] != new[key]:
            yield from guarded(partial(_compare_space, key), key, old[key], new[key])
    if old.get("num_envs") != new.get("num_envs"):
        yield NUM_ENVS.change("num_envs", arrow(old.get("num_envs"), new.get("num_envs")))
    yield from unknown_changes("env_spec", old, new, (*spaces.BY_KEY, "num_envs"))


def _compare_space(key: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    return spaces.compare_spaces(key, facts_from_spec(old), facts_from_spec(new))


def _catalog_of(envelope: Envelope) -> dict[str, dict[str, Any]]:
    return {item["id"]: item for item in (envelope.get("variants") or {}).get("catalog") or ()}


def compare_variants(old: Envelope, new: Envelope) -> Iterator[Change]:
    before, after = old.get("variants") or {}, new.get("variants") or {}
    for piece, rule in (("catalog", _catalog), ("variations", _variations)):
        errors = before.get(f"{piece}_error"), after.get(f"{piece}_error")
        if errors != (None, None):
            yield _compare_errors(piece, *errors)
        elif before.get(piece) != after.get(piece):
            yield from rule(old, new)
    known = ("catalog", "variations", "catalog_error", "variations_error")
    yield from unknown_changes("variants", before, after, known)


def _catalog(old: Envelope, new: Envelope) -> list[Change]:
    before, after = _catalog_of(old), _catalog_of(new)
    changes = VARIANT_REMOVED.says("removed").about(name for name in before if name not in after)
    changes += VARIANT_ADDED.says("added").about(name for name in after if name not in before)
    for name, item in after.items():
        if before.get(name, item) != item:
            changes += [change._replace(entries=(name,)) for change in _variant(before[name], item)]
    if not changes and list(before) != list(after):
        changes.append(DESCRIBED.change("catalog", "reordered"))
    return changes


def _variant(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    if not same(was := old.get("params") or {}, now := new.get("params") or {}):
        yield (EXTENDED if is_extension(was, now) else REBOUND).change("params", details(was, now))
    was, now = old.get("metadata") or {}, new.get("metadata") or {}
    for key in differing_keys(was, now):
        rule = INSTRUCTION if key == "instruction" else DESCRIBED
        yield rule.change(f"metadata `{key}`", details(was.get(key), now.get(key)))
    if old.get("error") != new.get("error"):
        yield _compare_errors("variant", old.get("error"), new.get("error"))
    yield from unknown_changes("variant", old, new, ("id", "params", "metadata", "error"))


def _variations(old: Envelope, new: Envelope) -> Iterator[Change]:
    before, after = ((side.get("variants") or {}).get("variations") or {} for side in (old, new))
    params = [by_name(side.get("params") or {}) for side in (old, new)]
    for axis in differing_keys(before, after):
        was, now = before.get(axis), after.get(axis)
        if same([was, now], [side.get(axis, {}).get("choices") for side in params]):
            continue  # the axis is the parameter's choices, whose change is reported
        lost, gained = missing_from(was or [], now or []), missing_from(now or [], was or [])
        if now is None or lost:
            what = "removed" if now is None else f"{listed(lost, show)} removed"
            yield AXIS_NARROWED.change(f"variation `{axis}`", what)
        if was is None or gained:
            what = "added" if was is None else f"{listed(gained, show)} added"
            yield AXIS_WIDENED.change(f"variation `{axis}`", what)
        elif now is not None and not lost:
            yield DESCRIBED.change(f"variation `{axis}`", "reordered")


def compare_fields(old: Envelope, new: Envelope) -> Iterator[Change]:
    yield from _compare_declaration(MODEL_SPEC, "model spec", old.get("model_spec"), new.get("model_spec"))
    if old.get("native_chunk") != new.get("native_chunk"):
        yield NATIVE_CHUNK.change("native_chunk", arrow(old.get("native_chunk"), new.get("native_chunk")))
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


def _compare_errors(subject: str, old_error: str | None, new_error: str | None) -> Change:
    """At least one side has an error."""
    if new_error is None:
        return FIXED.change(subject, "could not be described before, and now can")
    cause = str(new_error).rstrip(".")
    if old_error is None:
        return BROKEN.change(subject, f"can no longer be described ({cause})")
    return UNCOMPARED.change(subject, f"not compared, since neither side could be described ({cause})")
