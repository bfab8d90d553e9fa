"""Edits of a module's syntax tree: mutations that may change behaviour, and refactors that must not."""

import ast
import random
from collections.abc import Iterator

SIGNS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
OPPOSITES = {
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}
BOUNDARIES = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
MIRRORS = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
DRAWING = ("render", "draw", "get_frame", "pprint", "close", "demo", "heuristic", "__str__", "main")
REFACTORS = ("reformat", "invert", "mirror", "rename", "reciprocal", "regroup", "square")


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Every node outside the functions that only draw, where no mutation could change a trace."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.FunctionDef) and any(word in child.name for word in DRAWING)):
            yield child
            yield from _nodes(child)


def _kinds(node: ast.AST) -> list[str]:
    match node:
        case ast.Constant(value=bool() | int() | float()):
            return ["constant"]
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in SIGNS:
            return ["sign"]
        case ast.UnaryOp(op=ast.USub()):
            return ["sign"]
        case ast.Compare(ops=[op]) if type(op) in OPPOSITES:
            return ["comparison", "boundary"] if type(op) in BOUNDARIES else ["comparison"]
        case ast.BoolOp():
            return ["logic"]
    return []


def mutations(tree: ast.AST) -> list[tuple[int, str]]:
    return [(index, kind) for index, node in enumerate(_nodes(tree)) for kind in _kinds(node)]


def mutate(tree: ast.AST, index: int, kind: str) -> str:
    """Change one node in place, and say how."""
    node = list(_nodes(tree))[index]
    before = ast.unparse(node)
    match node:
        case ast.Constant(value=bool(value)):
            node.value = not value
        case ast.Constant(value=int(value)):
            node.value = value + 1
        case ast.Constant(value=float(value)):
            node.value = value * 1.1 or 0.1
        case ast.UnaryOp():
            node.op = ast.UAdd()
        case ast.BinOp() | ast.AugAssign():
            node.op = SIGNS[type(node.op)]()
        case ast.Compare():
            node.ops = [(BOUNDARIES if kind == "boundary" else OPPOSITES)[type(node.ops[0])]()]
        case ast.BoolOp():
            node.op = ast.Or() if isinstance(node.op, ast.And) else ast.And()
    return f"line {node.lineno}: {before[:60]} → {ast.unparse(node)[:60]}"


def refactor(tree: ast.AST, kind: str, seed: int) -> ast.AST:
    """Rewrite the module everywhere (seed 0) or at a random half of the places."""
    draw = random.Random(seed)
    return ast.fix_missing_locations(_Refactor(kind, lambda: not seed or draw.random() < 0.5).visit(tree))


def _real(value) -> bool:
    return isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f"


ARITHMETIC = {
    # The same on paper, and otherwise in the last digit. Only real numbers allow them.
    "_reciprocal": lambda a, b: a * (1 / b) if _real(a) and _real(b) else a / b,
    "_product": lambda a, b, c: a * (b * c) if all(map(_real, (a, b, c))) else a * b * c,
    "_sum": lambda a, b, c: a + (b + c) if all(map(_real, (a, b, c))) else a + b + c,
    "_square": lambda a: a * a,
}


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Refactor(ast.NodeTransformer):
    def __init__(self, kind, here):
        self.kind, self.here = kind, here

    def visit(self, node):
        self.generic_visit(node)
        if not self.here():
            return node
        match self.kind, node:
            case "invert", ast.If(orelse=[_, *_]):
                return ast.If(ast.UnaryOp(ast.Not(), node.test), node.orelse, node.body)
            case "mirror", ast.Compare(ops=[op], comparators=[right]) if type(op) in MIRRORS:
                return ast.Compare(right, [MIRRORS[type(op)]()], [node.left])
            case "rename", ast.FunctionDef():
                _rename_locals(node)
            case "reciprocal", ast.BinOp(op=ast.Div()):
                return _call("_reciprocal", node.left, node.right)
            case "regroup", ast.BinOp(ast.BinOp(a, ast.Mult(), b), ast.Mult(), c):
                return _call("_product", a, b, c)
            case "regroup", ast.BinOp(ast.BinOp(a, ast.Add(), b), ast.Add(), c):
                return _call("_sum", a, b, c)
            case "square", ast.BinOp(a, ast.Pow(), ast.Constant(value=2)):
                return _call("_square", a)
        return node


def _rename_locals(function: ast.FunctionDef) -> None:
    nodes = list(ast.walk(function))
    if any(isinstance(node, (ast.Global, ast.Nonlocal, ast.ClassDef, ast.Import)) for node in nodes):
        return
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    assigned -= {node.arg for node in nodes if isinstance(node, ast.arg)}
    for name in names:
        if name.id in assigned:
            name.id += "_renamed"
