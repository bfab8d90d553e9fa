"""Names for classes and functions that hold across versions of Python and NumPy."""

import ast
import hashlib
import linecache
import sys
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from anarres_adapters.worker import places


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "builtins").partition(".")[0]


def is_standard(thing: Any) -> bool:
    """Whether it is Python's or NumPy's own, and not a module of the user's that shares such a name."""
    package = package_of(thing)
    file = getattr(sys.modules.get(package), "__file__", None) or "<built-in>"
    return package == "numpy" or (package in sys.stdlib_module_names and places.is_standard(file))


def full_name(thing: Any) -> str:
    name = str(getattr(thing, "__qualname__", None) or getattr(thing, "__name__", type(thing).__name__))
    if type(thing).__name__ == "ufunc":
        return str(thing.__name__)
    if not is_standard(thing):
        return f"{thing.__module__}.{name}"
    # Both move things between their private modules from release to release.
    package = package_of(thing).lstrip("_")
    return name if package == "builtins" else f"{package}.{name.rstrip('_')}"


def lambda_digest(function: FunctionType) -> str:
    """What tells one lambda from another: its syntax tree, since bytecode changes with Python."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    nodes = _lambdas(source).get(code.co_firstlineno, [])
    if len(nodes) > 1:
        nodes = _compiled_to(code, source)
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


def _compiled_to(code: CodeType, source: str) -> list[ast.Lambda]:
    """Which of several lambdas on a line it is. Python 3.10 has no columns: each gets its own line."""
    tree = ast.parse(source)
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda)]
    beyond = source.count("\n") + 2
    marked = dict(enumerate((node for node in nodes if node.lineno == code.co_firstlineno), beyond))
    for line, node in marked.items():
        node.lineno = node.end_lineno = line
    compiled = [compile(tree, "", "exec", dont_inherit=True)]
    for found in compiled:
        if found.co_firstlineno in marked and _instructions(found) == _instructions(code):
            return [marked[found.co_firstlineno]]
        compiled += [part for part in found.co_consts if isinstance(part, CodeType)]
    return list(marked.values())


def _instructions(code: CodeType) -> list[Any]:
    constants = [_instructions(it) if isinstance(it, CodeType) else repr(it) for it in code.co_consts]
    return [code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants]


def _outline(node: Any) -> Any:
    if isinstance(node, list):
        return [_outline(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    # Empty fields are left out, since each version of Python adds some.
    fields = [(name, _outline(value)) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return [type(node).__name__, fields]
