"""The pieces of an envelope, gathered from an authored factory or model.

With `is_stable` false they are the reference implementation's to the byte. With it true they are fit for a
snapshot: see `anarres_adapters.envelope.values`.
"""

import importlib
import json
from collections.abc import Callable, Mapping, Set
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.authored import Authored, at_most, attribute, rlmesh_base
from anarres_adapters.envelope.binding import bind
from anarres_adapters.envelope.runtime import runtime
from anarres_adapters.envelope.signatures import params_piece
from anarres_adapters.envelope.values import stable
from anarres_adapters.spaces.export import closing, env_spec, error_spec

SpecOf = Callable[[dict[str, Any]], dict[str, Any]]
MAX_VALUES = 2**21
"""Of one axis of variation: no more fit the 4 MiB of an envelope."""


def gather_target(target: str, kind: str | None, is_stable: bool) -> dict[str, Any]:
    """`{"kind", "pieces"}` of what `MODULE:NAME` names. A model is neither instantiated nor loaded."""
    module, _, name = target.partition(":")
    authored = Authored(attribute(importlib.import_module(module), name), kind)
    return {"kind": authored.kind, "pieces": gather_pieces(authored, target, is_stable)}


def gather_pieces(
    authored: Authored, entrypoint: str | None, is_stable: bool, spec_of: SpecOf | None = None
) -> dict[str, Any]:
    """`spec_of` gives a branch's `env_spec` where the caller has built its environment already."""
    pieces = {
        "target": {"entrypoint": entrypoint, "qualname": authored.qualname},
        "params": params_piece(authored.signature, is_stable),
        "variants": _variants(authored, is_stable) or None,
    }
    if authored.kind == "model":
        pieces |= _model(authored, is_stable)
    else:
        pieces |= _contracts(authored, spec_of or (lambda branch: _built_spec(authored, branch)), is_stable)
    if is_stable:
        # Spaces are plain JSON already, and may nest deeper than `stable` goes.
        pieces = {name: it if name.startswith("env_") else stable(it) for name, it in pieces.items()}
    try:
        return {**json.loads(json.dumps(pieces, default=repr)), "runtime": runtime()}
    except (TypeError, ValueError, RecursionError) as error:
        raise AnarresError(
            f"`{authored.qualname}` declares something that JSON cannot hold: {error}. Use plain values in "
            "its variants, variations and tags."
        ) from None


def _attempt(gather: Callable[[], Any]) -> Any:
    try:
        return gather()
    except Exception as error:
        return {"error": str(error)}


def _declared(declaration: Any, is_stable: bool) -> Any:
    """Tags or a model's spec: an object with `to_dict` or, in a snapshot, any value."""
    if declaration is None or (is_stable and not hasattr(declaration, "to_dict")):
        return declaration
    return declaration.to_dict()


def _model(authored: Authored, is_stable: bool) -> dict[str, Any]:
    spec, chunk = (getattr(authored.thing, name, None) for name in ("spec", "native_chunk"))
    # The reference ignores any spec but its own; a snapshot that did so would miss drift in it.
    is_spec = rlmesh_base(type(spec), "ModelSpec") or (
        is_stable and (isinstance(spec, Mapping) or hasattr(spec, "to_dict"))
    )
    return {
        "model_spec": _attempt(lambda: _declared(spec, is_stable)) if is_spec else None,
        "corners": authored.corners() or None,
        "native_chunk": chunk if isinstance(chunk, int) and not isinstance(chunk, bool) else None,
    }


def _contracts(authored: Authored, spec_of: SpecOf, is_stable: bool) -> dict[str, Any]:
    encode = stable if is_stable else lambda value: value

    def contract(branch: dict[str, Any], is_default: bool) -> dict[str, Any]:
        spec = spec_of(branch)
        tags = _attempt(lambda: _declared(_tags(authored.cls, branch, is_default, is_stable), is_stable))
        return {"env_spec": encode(spec) if "error" in spec else spec, "env_tags": encode(tags)}

    branches = _attempt(authored.branches)
    if isinstance(branches, dict):
        return contract({}, True) | {"env_contracts": encode(branches)}
    contracts = [contract(branch, index == 0) for index, branch in enumerate(branches)]
    rows = [
        {"params": encode(branch), "default": index == 0, **contracts[index]}
        for index, branch in enumerate(branches)
    ]
    table = {"discriminants": list(branches[0]), "branches": rows} if branches[0] else None
    return contracts[0] | {"env_contracts": table}


def _tags(cls: Any, branch: dict[str, Any], is_default: bool, is_stable: bool) -> Any:
    """The reference reads `tags` for the default branch. A snapshot uses whichever the class has."""
    tags = getattr(cls, "tags", None)
    if is_stable and not (branch and hasattr(cls, "tags_for")):
        return tags
    if is_default and (tags is not None or not is_stable):
        return tags
    return cls.tags_for(**branch)


def _built_spec(authored: Authored, branch: dict[str, Any]) -> dict[str, Any]:
    try:
        env = authored.build(authored.arguments(branch))
    except Exception as error:
        return error_spec(error)
    with closing(env):
        return env_spec(env)


def _variants(authored: Authored, is_stable: bool) -> dict[str, Any]:
    gatherers: dict[str, tuple[str, Callable[[], Any]]] = {
        "variations": ("enumerate_params", lambda: _variations(authored.cls.enumerate_params(), is_stable)),
        "catalog": ("enumerate_variants", lambda: [_checked(authored, it) for it in authored.variants()]),
    }
    found = {}
    for name, (method, gather) in gatherers.items():
        if callable(authored.declaration(method)):
            try:
                found[name] = gather()
            except Exception as error:
                found[f"{name}_error"] = str(error)
    return found


def _variations(axes: Any, is_stable: bool) -> dict[str, list[Any]]:
    if not isinstance(axes, Mapping):
        raise TypeError("enumerate_params() must return a mapping of axis -> values")

    def listed(axis: Any, values: Any) -> list[Any]:
        if is_stable and isinstance(values, Set):
            return list(stable(values)["<set>"])
        return (
            [values] if isinstance(values, str) else list(at_most(MAX_VALUES, values, f"values of {axis!r}"))
        )

    return {str(axis): listed(axis, values) for axis, values in axes.items()}


def _checked(authored: Authored, variant: dict[str, Any]) -> dict[str, Any]:
    try:
        bind(authored.signature, variant["params"])
    except Exception as error:
        return variant | {"error": str(error)}
    return variant
