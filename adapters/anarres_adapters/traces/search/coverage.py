"""Which branches of its own code an environment takes."""

import os
import sys
import sysconfig
from collections.abc import Callable
from types import FrameType
from typing import Any

Branch = tuple[str, int, int]
"""A file, and two lines of it that ran one after the other."""

_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_INSTALLED = ("site-packages", "dist-packages")


class Coverage:
    def __init__(self, env: Any) -> None:
        self.events = 0
        """Calls and lines seen so far: what watching has cost, in a unit that no other load changes."""
        self._branches: set[Branch] = set()
        self._own: dict[str, bool] = {}
        self._not_own = (_OURS + os.sep, sysconfig.get_path("stdlib") + os.sep, "<frozen")
        self._packages = _packages(env)

    def during(self, function: Callable[[Any], None], argument: Any) -> set[Branch]:
        self._branches = set()
        previous = sys.gettrace()
        sys.settrace(self._called)
        try:
            function(argument)
        finally:
            sys.settrace(previous)
        return self._branches

    def _called(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.events += 1
        file = frame.f_code.co_filename
        if file not in self._own:
            self._own[file] = self._is_own(file)
        if not self._own[file]:
            return None
        last, taken = -frame.f_code.co_firstlineno, self._branches.add

        def moved(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal last
            line = frame.f_lineno if event == "line" else 0
            taken((file, last, line))
            last = line
            self.events += 1
            return moved

        return moved

    def _is_own(self, file: str) -> bool:
        """The project's code, and the installed packages that define the environment or its wrappers."""
        if file.startswith(self._packages):
            return True
        return not (file.startswith(self._not_own) or any(folder in file for folder in _INSTALLED))


def _packages(env: Any) -> tuple[str, ...]:
    modules = set()
    while env is not None:
        modules |= {base.__module__ for base in type(env).__mro__}
        env = getattr(env, "__dict__", {}).get("env")
    names = {
        "gymnasium.envs" if module.startswith("gymnasium.envs.") else module.partition(".")[0]
        for module in modules
    }
    found: list[str] = []
    for name in names - {"gymnasium", "anarres_adapters", *sys.stdlib_module_names}:
        module = sys.modules.get(name)
        found += [folder + os.sep for folder in getattr(module, "__path__", ())]
        found += filter(None, [getattr(module, "__file__", None)])
    return tuple(found)
