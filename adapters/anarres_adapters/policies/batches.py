"""Giving nested values a leading axis, and taking it away."""

from collections.abc import Mapping, Sequence
from typing import Any

from anarres_adapters.spaces.tensors import to_numpy


def stack(values: Sequence[Any]) -> Any:
    """One value of the same nesting whose every leaf has a row for each of `values`. Text stays a list."""
    import numpy as np

    first = values[0]
    if isinstance(first, Mapping):
        return {key: stack([value[key] for value in values]) for key in first}
    if isinstance(first, tuple):
        return tuple(stack(column) for column in zip(*values, strict=True))
    if isinstance(first, str):
        return list(values)
    return np.array(list(map(to_numpy, values)) if hasattr(first, "detach") else values)


def split(batch: Any, nested_tuples: bool = False) -> list[Any]:
    """The rows of a batch or the frames of a chunk. A tuple is a list of rows unless the space has tuples."""
    if isinstance(batch, Mapping):
        columns = [split(column, nested_tuples) for column in batch.values()]
        return [dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)]
    if nested_tuples and isinstance(batch, tuple):
        return list(zip(*(split(column, True) for column in batch), strict=True))
    return list(batch)
