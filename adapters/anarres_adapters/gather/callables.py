"""Names for classes and functions that hold across versions of Python and NumPy."""

import ast
import hashlib
import linecache
import sys
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "builtins").partition(".")[0]


def is_standard(thing: Any) -> bool:
    """Whether it is Python's or NumPy's own, and not a module of the user's that shares such a name."""
    package = package_of(thing)
    file = getattr(sys.modules.get(package), "__file__", None) or sys.base_prefix
    return package == "numpy" or (package in sys.stdlib_module_names and file.startswith(sys.base_prefix))


def full_name(thing: Any) -> str:
    name = str(getattr(thing, "__qualname__", None) or getattr(thing, "__name__", type(thing).__name__))
    if type(thing).__name__ == "ufunc":
        return f"ufunc {thing.__name__}"
    if not is_standard(thing):
        return f"{thing.__module__}.{name}"
    # Both move things between their private modules from release to release.
    package = package_of(thing).lstrip("_")
    return name if package == "builtins" else f"{package}.{name.rstrip('_')}"


def lambda_digest(function: FunctionType) -> str:
    """What tells one lambda from another: its syntax tree, since bytecode changes with Python."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    on_its_line = _lambdas(source).get(code.co_firstlineno, [])
    nodes = [node for node in on_its_line if _compiles_to(node, code)] or on_its_line
    constants = [constant for constant in code.co_consts if isinstance(constant, (str, int, float))]
    outline = _outline(nodes) if nodes else [code.co_names, constants]
    return hashlib.sha256(ascii(outline).encode()).hexdigest()[:12]


@lru_cache(maxsize=16)
def _lambdas(source: str) -> dict[int, list[ast.Lambda]]:
    by_line: dict[int, list[ast.Lambda]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Lambda):
            by_line.setdefault(node.lineno, []).append(node)
    return by_line


def _compiles_to(node: ast.Lambda, code: CodeType) -> bool:
    """By names and constants only, which are the same whether or not the lambda is a closure."""

    def words(found: CodeType) -> tuple[set[str], list[str]]:
        constants = [repr(constant) for constant in found.co_consts if not isinstance(constant, CodeType)]
        return {*found.co_names, *found.co_freevars, *found.co_varnames}, constants

    module = compile(ast.Expression(node), "", "eval")
    return words([part for part in module.co_consts if isinstance(part, CodeType)][-1]) == words(code)


def _outline(node: Any) -> Any:
    if isinstance(node, list):
        return [_outline(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    # Empty fields are left out, since each version of Python adds some.
    fields = [(name, _outline(value)) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return [type(node).__name__, fields]
