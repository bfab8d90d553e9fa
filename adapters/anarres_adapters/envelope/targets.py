"""In the worker: describing what `MODULE:NAME` names."""

import importlib
from types import ModuleType
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.authored import Authored, is_describable
from anarres_adapters.envelope.pieces import gather_pieces


def gather_target(target: str, kind: str | None, stable: bool) -> dict[str, Any]:
    """`{"kind", "pieces"}`. A model is neither instantiated nor loaded."""
    module, _, name = target.partition(":")
    authored = Authored(attribute(importlib.import_module(module), name), kind)
    return {"kind": authored.kind, "pieces": gather_pieces(authored, target, stable)}


def attribute(module: ModuleType, name: str) -> Any:
    """The factory, model or callable at a dotted `name`."""
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            import difflib

            close = difflib.get_close_matches(part, dir(found), n=1)
            advice = f"Did you mean `{close[0]}`?" if close else "Name a class or function that it defines."
            raise AnarresError(f"the module `{module.__name__}` has no `{name}`. {advice}")
        found = getattr(found, part)
    if not is_describable(found):
        raise AnarresError(
            f"`{module.__name__}:{name}` is a {type(found).__name__}. Name a factory, a model or a function."
        )
    return found
