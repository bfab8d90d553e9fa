"""What a parameter's annotation admits, however it is spelled."""

import ast
from collections.abc import Set

_LONGEST = 2000
_ALIASES = {"NoneType": "None", "NDArray": "ndarray", "FrozenSet": "frozenset"} | {
    name: name.lower() for name in ("List", "Dict", "Tuple", "Set", "Type")
}
_WIDER = {
    "int": {"float"},
    "list": {"Sequence", "Collection", "Iterable"},
    "tuple": {"Sequence", "Collection", "Iterable"},
    "dict": {"Mapping"},
}


def alternatives(annotation: str) -> frozenset[str]:
    """`typing.Optional[typing.List[int]]` and `list[int] | None` both give `{"list[int]", "None"}`."""
    try:
        if len(annotation) <= _LONGEST:
            return _alternatives(ast.parse(annotation, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    return frozenset([annotation])


def admits(now: Set[str], was: Set[str]) -> bool:
    """Whether every value of the alternatives `was` is one of `now`."""
    return bool(now & {"Any", "object"}) or all(now & _covering(alternative) for alternative in was)


def _covering(alternative: str) -> set[str]:
    """`list[int]` is covered by itself, by `list` and by `Sequence[int]`; the literal `'top'` by `str`."""
    generic, bracket, arguments = alternative.partition("[")
    if alternative.startswith(("'", '"')):
        return {alternative, "str"}
    if alternative.lstrip("-").isdigit():
        return {alternative, "int", "float"}
    names = {generic, *_WIDER.get(generic, ())}
    return names | {name + bracket + arguments for name in names}


def _alternatives(node: ast.expr) -> frozenset[str]:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _alternatives(left) | _alternatives(right)
        case ast.Name(name) | ast.Attribute(attr=name):
            return frozenset([_ALIASES.get(name, name)])
        case ast.Subscript(generic, inner):
            return _subscripted(_spelled(generic), inner.elts if isinstance(inner, ast.Tuple) else [inner])
    return frozenset([ast.unparse(node)])


def _subscripted(generic: str, arguments: list[ast.expr]) -> frozenset[str]:
    if generic in ("Union", "Optional"):
        return frozenset(["None"] * (generic == "Optional")).union(*map(_alternatives, arguments))
    if generic == "Literal":
        return frozenset(map(ast.unparse, arguments))
    if generic == "ndarray":  # each version of NumPy spells its arguments in its own way
        return frozenset([generic])
    return frozenset([f"{generic}[{', '.join(map(_spelled, arguments))}]"])


def _spelled(node: ast.expr) -> str:
    return " | ".join(sorted(_alternatives(node)))
