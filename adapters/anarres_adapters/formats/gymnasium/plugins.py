"""In the worker: the ids that a source registers as a plugin, while Gymnasium before 1.0 is imported."""

import importlib
import sys
import traceback
from types import FrameType
from typing import Any

from anarres_adapters.rollout.gym_env import loads_plugins


def import_gymnasium(module: str | None) -> set[str]:
    """The ids that `module`, or a package above or below it, registered meanwhile."""
    own: set[str] = set()
    if module is None or "gymnasium" in sys.modules or not loads_plugins():
        importlib.import_module("gymnasium")
        return own
    before: dict[str, Any] = {}

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        if frame.f_code.co_name != "register" or _module_of(frame) != "gymnasium.envs.registration":
            return
        registry = frame.f_globals["registry"]
        if event == "call":
            before.update(registry)
        elif event == "return" and any(
            _is_related(_module_of(caller), module) for caller, _ in traceback.walk_stack(frame)
        ):
            own.update(name for name, spec in registry.items() if before.get(name) is not spec)

    previous = sys.getprofile()
    sys.setprofile(on_event)
    try:
        importlib.import_module("gymnasium")
    finally:
        sys.setprofile(previous)
    return own


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_related(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")
