"""An envelope whose variants are ids, each with spaces of its own: the one parameter is `id`."""

from collections.abc import Mapping
from typing import Any

Spec = dict[str, Any]
NOT_BUILT = {"error": "it could not be built where this envelope was made"}
_PARAMS = {
    "param_spec": None,
    "signature_tier": [{"default": None, "name": "id", "required": True, "type": "str"}],
}


def pieces_of(specs: Mapping[str, Spec | None]) -> dict[str, Any]:
    """The pieces for an `env_spec` by id; None stands for an id that could not be built."""
    built = {name: spec for name, spec in sorted(specs.items()) if spec is not None}
    default = next(iter(built), None)
    branches = [
        {
            "default": name == default,
            "env_spec": built.get(name, NOT_BUILT),
            "env_tags": None,
            "params": {"id": name},
        }
        for name in sorted(specs)
    ]
    differ = any(spec != built[default or ""] for spec in built.values())
    return {
        "env_spec": built.get(default or "", NOT_BUILT),
        "env_tags": None,
        "env_contracts": {"branches": branches, "discriminants": ["id"]} if differ else None,
        "params": _PARAMS,
        "variants": {
            "catalog": [{"id": name, "metadata": {}, "params": {"id": name}} for name in sorted(specs)]
        },
    }


def specs_of(envelope: Mapping[str, Any]) -> dict[str, Spec] | None:
    """The reverse of `pieces_of`; None for any other kind of envelope."""
    if envelope.get("params") != _PARAMS:
        return None
    if envelope.get("env_contracts"):
        return {
            branch["params"].get("id"): branch["env_spec"] for branch in envelope["env_contracts"]["branches"]
        }
    return {item["id"]: envelope["env_spec"] for item in (envelope.get("variants") or {}).get("catalog", ())}
