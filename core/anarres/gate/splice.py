"""A snapshot made of two: some entries as they were committed, the rest as they are now."""

from collections.abc import Collection
from typing import Any

from anarres.gate.envelope import FIELDS
from anarres.gate.snapshot import Snapshot
from anarres_adapters.envelope.catalog import pieces_of, specs_of


def splice(base: Snapshot, other: Snapshot, names: Collection[str]) -> Snapshot:
    """`base`, with the named entries and what the envelope says of them as `other` has or lacks them."""
    if not names:
        return base
    entries = _spliced(base.entries, other.entries, names)
    specs, other_specs = specs_of(base.envelope), specs_of(other.envelope)
    if specs is not None and other_specs is not None and base.envelope["env_spec"] is not None:
        ids = _spliced(specs, other_specs, names)
        pieces = pieces_of({name: spec if name in entries else None for name, spec in ids.items()})
    else:
        pieces = _catalog(base.envelope, other.envelope, names) | _branches(
            base.envelope, other.envelope, names
        )
    merged = base.envelope | pieces
    order = ("schema_version", "kind", *FIELDS[merged["kind"]], *merged)
    envelope = {key: merged[key] for key in order if key in merged}
    if envelope.get("env_contracts", {}) is None:
        del envelope["env_contracts"]
    return Snapshot(envelope, entries)


def _spliced(base: dict[str, Any], other: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    taken = {name: value for name, value in other.items() if name in names}
    return {name: value for name, value in (base | taken).items() if name in taken or name not in names}


def _catalog(base: dict[str, Any], other: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    ours, theirs = (
        {str(item.get("id")): item for item in (envelope.get("variants") or {}).get("catalog") or ()}
        for envelope in (base, other)
    )
    if not ours and not theirs:
        return {}
    items = _spliced(ours, theirs, names)
    catalog = [items[name] for name in (sorted(items) if list(ours) == sorted(ours) else items)]
    return {"variants": dict(sorted(((base.get("variants") or {}) | {"catalog": catalog}).items()))}


def _branches(base: dict[str, Any], other: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    from anarres_adapters.envelope.names import DEFAULT, branch_name

    if not (base.get("env_contracts") and other.get("env_contracts")):
        return {key: other.get(key) for key in ("env_spec", "env_tags")} if DEFAULT in names else {}
    ours, theirs = (
        {branch_name(branch["params"]): branch for branch in envelope["env_contracts"]["branches"]}
        for envelope in (base, other)
    )
    branches = list(_spliced(ours, theirs, names).values())
    default = next((branch for branch in branches if branch.get("default")), base)
    contracts = base["env_contracts"] | {"branches": branches}
    return {
        "env_spec": default.get("env_spec"),
        "env_tags": default.get("env_tags"),
        "env_contracts": contracts,
    }
