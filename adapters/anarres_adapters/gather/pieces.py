"""The pieces of an envelope, gathered from an authored factory or model.

With `is_stable` false they are the reference implementation's to the byte. With it true they are fit for a
snapshot: see `anarres_adapters.gather.values`.
"""

import contextlib
import json
from collections.abc import Callable, Mapping, Set
from typing import Any

from anarres_adapters.errors import AnarresError
from anarres_adapters.gather.authored import Authored, is_rlmesh
from anarres_adapters.gather.binding import bind
from anarres_adapters.gather.runtime import runtime
from anarres_adapters.gather.signatures import params_piece
from anarres_adapters.gather.spaces import badge, env_spec
from anarres_adapters.gather.values import stable

SpecOf = Callable[[dict[str, Any]], dict[str, Any]]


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
    """Tags or a model's spec: an object with `to_dict` or, in a snapshot, also the dict itself."""
    if declaration is None:
        return None
    return dict(declaration) if is_stable and isinstance(declaration, Mapping) else declaration.to_dict()


def _model(authored: Authored, is_stable: bool) -> dict[str, Any]:
    spec, chunk = (getattr(authored.thing, name, None) for name in ("spec", "native_chunk"))
    # The reference passes over any spec but its own; a snapshot that did so would miss drift in it.
    is_spec = any(is_rlmesh(ancestor, "ModelSpec") for ancestor in type(spec).__mro__) or (
        is_stable and (isinstance(spec, Mapping) or hasattr(spec, "to_dict"))
    )
    return {
        "model_spec": _attempt(lambda: _declared(spec, is_stable)) if is_spec else None,
        "corners": authored.corners() or None,
        "native_chunk": chunk if isinstance(chunk, int) and not isinstance(chunk, bool) else None,
    }


def _contracts(authored: Authored, spec_of: SpecOf, is_stable: bool) -> dict[str, Any]:
    cls, spell = authored.cls, stable if is_stable else lambda value: value

    def contract(branch: dict[str, Any], is_default: bool) -> dict[str, Any]:
        def tags() -> Any:
            is_own = not is_default and (hasattr(cls, "tags_for") or not is_stable)
            return _declared(cls.tags_for(**branch) if is_own else getattr(cls, "tags", None), is_stable)

        spec = spec_of(branch)
        return {"env_spec": spell(spec) if "error" in spec else spec, "env_tags": spell(_attempt(tags))}

    branches = _attempt(authored.branches)
    if isinstance(branches, dict):
        return contract({}, True) | {"env_contracts": spell(branches)}
    contracts = [contract(branch, index == 0) for index, branch in enumerate(branches)]
    rows = [
        {"params": spell(branch), "default": index == 0, **contracts[index]}
        for index, branch in enumerate(branches)
    ]
    table = {"discriminants": list(branches[0]), "branches": rows} if branches[0] else None
    return contracts[0] | {"env_contracts": table}


def _built_spec(authored: Authored, branch: dict[str, Any]) -> dict[str, Any]:
    try:
        env = authored.build(authored.arguments(branch))
    except Exception as error:
        return badge(error)
    spec = env_spec(env)
    with contextlib.suppress(Exception):  # it may have no `close`; what was gathered stands
        env.close()
    return spec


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

    def listed(values: Any) -> list[Any]:
        if is_stable and isinstance(values, Set):
            return list(stable(values)["<set>"])
        return [values] if isinstance(values, str) else list(values)

    return {str(axis): listed(values) for axis, values in axes.items()}


def _checked(authored: Authored, variant: dict[str, Any]) -> dict[str, Any]:
    try:
        bind(authored.signature, variant["params"])
    except Exception as error:
        return variant | {"error": str(error)}
    return variant
