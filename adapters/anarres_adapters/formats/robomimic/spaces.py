"""In the worker: spaces for an interpreter that has no Gymnasium.

Envelopes, samplers and policies know a space by its class's name and these few attributes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from anarres_adapters.api.dataset import Layout, part_of


class Box:
    def __init__(self, kind: str, shape: Sequence[int], bounds: tuple[Any, Any] | None = None) -> None:
        """Without `bounds`, it holds whatever its dtype can."""
        import numpy as np

        self.dtype, self.shape = np.dtype(kind), tuple(shape)
        if bounds is None and self.dtype.kind in "iu":
            bounds = np.iinfo(kind).min, np.iinfo(kind).max
        elif bounds is None:
            bounds = (False, True) if self.dtype.kind == "b" else (-np.inf, np.inf)
        self.low, self.high = (np.broadcast_to(np.asarray(bound, self.dtype), self.shape) for bound in bounds)

    def __repr__(self) -> str:
        return f"Box({self.low.min()}, {self.high.max()}, {self.shape}, {self.dtype})"


class Dict:
    def __init__(self, spaces: Mapping[str, Any]) -> None:
        self.spaces = dict(sorted(spaces.items()))

    def __repr__(self) -> str:
        return f"Dict({', '.join(f'{key!r}: {space}' for key, space in self.spaces.items())})"


def nested(boxes: Mapping[str, Box]) -> Dict:
    """A Dict for each group in the paths of `boxes`."""
    groups: dict[str, dict[str, Box]] = {}
    for path, box in boxes.items():
        group, slash, rest = path.partition("/")
        if slash:
            groups.setdefault(group, {})[rest] = box
    leaves = {path: box for path, box in boxes.items() if "/" not in path}
    return Dict({**leaves, **{group: nested(inner) for group, inner in groups.items()}})


def boxes(layout: Layout, part: str, bounded: bool = False) -> dict[str, Box]:
    """A Box for each array of numbers in a top-level group. A number a step counts as a vector of one."""
    return {
        key.partition("/")[2]: Box(kind, step or (1,), (-1, 1) if bounded and "float" in kind else None)
        for key, (kind, step) in layout.items()
        if part_of(key) == part and key != "obs" and _has_numbers(kind, step)
    }


def action_space(layout: Layout, bounded: bool) -> Box | Dict:
    """An empty Dict for a dataset without actions."""
    found = boxes(layout, "actions", bounded)
    return found[""] if "" in found else nested(found)


def is_shown(layout: Layout, key: str) -> bool:
    """Whether a space gives all of an array's form."""
    kind, step = layout[key]
    in_space = key == "actions" or key.startswith(("obs/", "actions/"))
    return in_space and _has_numbers(kind, step) and step != []


def _has_numbers(kind: str, step: list[int] | None) -> bool:
    return kind not in ("text", "other", "float128") and step is not None and all(step)
