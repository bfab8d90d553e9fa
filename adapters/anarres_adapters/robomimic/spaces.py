"""In the worker: spaces for an interpreter that has no Gymnasium.

Envelopes, samplers and policies know a space by its class's name and these few attributes.
"""

from collections.abc import Mapping, Sequence
from typing import Any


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
