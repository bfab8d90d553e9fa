"""Drift in the contracts of an envelope: the spaces and tags of each branch or id."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from anarres.gate.drift.badges import compare_badges
from anarres.gate.drift.variants import catalog_of
from anarres.gate.envelope_shape import is_badge
from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.drift import spaces
from anarres_adapters.drift.values import arrow, details, guarded, same, unknown_changes
from anarres_adapters.envelope.names import DEFAULT, branch_name
from anarres_adapters.spaces.export import whole_from_spec

NUM_ENVS = Rule(
    "num-envs", "breaking", "the size of a vector environment changed, or it became or ceased to be one"
)
TAGS = Rule("tags", "breaking", "anything about an environment's tags changed")
REMOVED = Rule("branch-removed", "breaking", "a contract branch is gone")
DEFAULT_MOVED = Rule("branch-default", "breaking", "another branch is the default")
ADDED = Rule("branch-added", "compatible", "a contract branch is new")
RULES = (spaces.OBSERVATION, spaces.ACTION, NUM_ENVS, TAGS, REMOVED, DEFAULT_MOVED, ADDED)

SPACES = "spaces"
"""The subject of a change in whether the spaces can be described at all."""
_PIECES = ("env_spec", "env_tags")

Envelope = dict[str, Any]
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


def table_of(envelope: Envelope) -> dict[str, Any]:
    table = envelope.get("env_contracts") or {}
    return {} if is_badge(table) else table


def _default_branch(envelope: Envelope) -> Contract:
    return next((branch for branch in table_of(envelope).get("branches", ()) if branch.get("default")), {})


def _top_level(envelope: Envelope) -> Contract:
    return {piece: envelope.get(piece) for piece in _PIECES}


def _by_branch(envelope: Envelope) -> dict[str, Contract]:
    branches = table_of(envelope).get("branches", ())
    return {branch_name(branch["params"]): branch for branch in branches} or {DEFAULT: _top_level(envelope)}


def _by_id(envelope: Envelope) -> dict[str, Contract] | None:
    """Where each variant is an id, it has a contract whether or not the envelope needed branches."""
    catalog, table = catalog_of(envelope), table_of(envelope)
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
        yield compare_badges("contract branches", *errors)
        return
    if not pairing.by_id:
        yield from REMOVED.says("branch removed").about(
            name for name in pairing.old if name not in pairing.new
        )
        yield from ADDED.says("branch added").about(name for name in pairing.new if name not in pairing.old)
        was, now = (branch_name(_default_branch(side).get("params", {})) for side in (old, new))
        if pairing.renamed.get(was, was) != now:
            yield DEFAULT_MOVED.change("default branch", f"`{was}` → `{now}`")
    yield from unknown_changes("env_contracts", table_of(old), table_of(new), ("discriminants", "branches"))
    # The top level repeats the default branch, unless somebody has edited one of them.
    if any(table_of(side) and _top_level(side) != _top_level(_default_branch(side)) for side in (old, new)):
        defaults = [_top_level(_default_branch(side)) for side in (old, new)]
        if same(defaults[0], defaults[1]) or not same(defaults[1], _top_level(new)):
            yield from compare_contract(_top_level(old), _top_level(new))


def compare_contract(old: Contract, new: Contract) -> Iterator[Change]:
    yield from _compare_specs(old.get("env_spec"), new.get("env_spec"))
    yield from compare_declaration(TAGS, "tags", old.get("env_tags"), new.get("env_tags"))
    yield from unknown_changes("branch", old, new, (*_PIECES, "params", "default"))


def compare_declaration(rule: Rule, subject: str, old: Any, new: Any) -> Iterator[Change]:
    """Tags or a model's spec, every detail of which an adapter between the two depends on."""
    if is_badge(old) or is_badge(new):
        yield compare_badges(subject, *(side["error"] if is_badge(side) else None for side in (old, new)))
    elif (old is None) != (new is None):
        yield rule.change(subject, "added" if old is None else "removed")
    elif not same(old, new):
        yield rule.change(subject, details(old, new))


def _compare_specs(old: dict[str, Any] | None, new: dict[str, Any] | None) -> Iterator[Change]:
    if old is None and new is None:
        return
    if old is None or new is None or is_badge(old) or is_badge(new):
        errors = (side.get("error") if side else "there is no env_spec" for side in (old, new))
        yield compare_badges(SPACES, *errors)
        return
    for key in spaces.BY_KEY:
        if old[key] != new[key]:
            yield from guarded(partial(_compare_space, key), key, old[key], new[key])
    if old.get("num_envs") != new.get("num_envs"):
        yield NUM_ENVS.change("num_envs", arrow(old.get("num_envs"), new.get("num_envs")))
    yield from unknown_changes("env_spec", old, new, (*spaces.BY_KEY, "num_envs"))


def _compare_space(key: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    return spaces.compare_spaces(key, whole_from_spec(old), whole_from_spec(new))
