"""Finding and seeding the random generators that a Python policy holds.

Every shard builds the policy afresh, so a generator left at its own seed would repeat in all of them.
"""

import gc
import random
import sys
from collections import deque
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from anarres_adapters.api.measuring import derived_seed
from anarres_adapters.worker.places import is_users

_MOST_OBJECTS = 200_000  # nearest first, so a large table hides no generator beside it
_LEAVES = frozenset({int, float, complex, bool, str, bytes, type(None), CodeType, FrameType})


class Generators:
    """Those that the policy holds or its code names, except the environment's and the global ones."""

    def __init__(self, model: Any, env: Any, package: str) -> None:
        """`package` is the policy's top-level package, whose code is searched even if it is installed."""
        self._model, self._package = model, package
        self._others = {id(each): each for each in [*_global_generators(), *_reachable(env, package)]}
        self._found: dict[int, Any] = {}
        self.search()

    def search(self) -> bool:
        """Look again, and say whether there are new ones."""
        before = self._found
        reachable = _reachable(self._model, self._package)
        self._found = {id(each): each for each in reachable if id(each) not in self._others}
        return not self._found.keys() <= before.keys()

    def seed(self, seed: int) -> None:
        for number, generator in enumerate(self._found.values()):
            _seed(generator, derived_seed(seed, "generator", number))


def _seed(generator: Any, seed: int) -> None:
    if hasattr(generator, "manual_seed"):
        generator.manual_seed(seed)
    elif hasattr(generator, "seed"):
        generator.seed(seed)
    else:
        generator.state = type(generator)(seed).state


def _generator_types() -> tuple[type, ...]:
    """A NumPy `Generator` has no state but its bit generator's, which the search goes on to."""
    names = (("numpy.random", "RandomState"), ("numpy.random", "BitGenerator"), ("torch", "Generator"))
    found = (getattr(sys.modules.get(module), name, None) for module, name in names)
    return (random.Random, *filter(None, found))


def _global_generators() -> Iterator[Any]:
    for module, function in (("random", "random"), ("numpy.random", "rand")):
        yield getattr(getattr(sys.modules.get(module), function, None), "__self__", None)
    yield getattr(sys.modules.get("torch"), "default_generator", None)


def _reachable(start: Any, package: str) -> Iterator[Any]:
    """The generators within reach of `start`, in an order that is the same in every process."""
    kinds, queue, seen = _generator_types(), deque([start]), {id(start): start}
    while queue:
        thing = queue.popleft()
        if issubclass(type(thing), kinds):
            # SystemRandom takes no seed, and a RandomState's bit generator is seeded through it.
            if not isinstance(thing, random.SystemRandom):
                yield thing
        elif len(seen) < _MOST_OBJECTS:
            for part in _parts(thing, package)[: _MOST_OBJECTS // 8]:
                if type(part) not in _LEAVES and id(part) not in seen:
                    seen[id(part)] = part
                    queue.append(part)


def _parts(thing: Any, package: str) -> list[Any]:
    kind = type(thing)  # not `isinstance`, which asks a lazy proxy for its `__class__`
    if issubclass(kind, ModuleType):
        return list(vars(thing).values()) if _is_own(vars(thing), package) else []
    if issubclass(kind, type):
        module = sys.modules.get(thing.__module__)
        # The module of a policy at another commit has left `sys.modules` by now.
        is_own = module is None or _is_own(vars(module), package)
        return [*vars(thing).values(), *thing.__bases__] if is_own else []
    if kind is FunctionType:
        held = [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, thing.__dict__]
        return [*held, *_named_by(thing, package)] if _is_own(thing.__globals__, package) else held
    if kind is dict and "__builtins__" in thing:
        return []  # a module's globals, as a suspended frame holds them
    return gc.get_referents(thing)


def _named_by(function: FunctionType, package: str) -> Iterator[Any]:
    """The globals that a function names. Its module's others may be the environment's."""
    names = list(dict.fromkeys(_names_in(function.__code__)))
    parent = function.__globals__.get("__package__")
    imported = (sys.modules.get(full) for name in names for full in (name, f"{parent}.{name}"))
    scopes = [function.__globals__, *(vars(each) for each in imported if type(each) is ModuleType)]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope) if _is_own(scope, package) else ():
            if not issubclass(type(value), ModuleType):
                yield value
            elif not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_own(scope: dict[str, Any], package: str) -> bool:
    """Whether these globals are of the project's code or the policy's package."""
    folder = next(iter(scope.get("__path__") or ()), None)
    in_package = str(scope.get("__name__")).partition(".")[0] == package
    return in_package or is_users(str(scope.get("__file__") or folder or "<built in>"))
