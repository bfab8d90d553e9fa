"""Nested arrays, NumPy's or a framework's: converting them, and stacking them into batches."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

TENSOR_MAKERS = {"torch": ("torch", "as_tensor"), "jax": ("jax.numpy", "asarray")}


def each_array(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: each_array(function, part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(each_array(function, part) for part in value)
    return function(value) if hasattr(value, "shape") else value


def to_numpy(array: Any) -> Any:
    import numpy as np

    return np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)


def tensor_maker(framework: str | None) -> Any:
    """The function that makes a tensor of that framework; for any other, a NumPy array."""
    module, name = TENSOR_MAKERS.get(framework or "", ("numpy", "asarray"))
    return getattr(importlib.import_module(module), name)


def device_of(value: Any) -> Any:
    """The device of the first PyTorch tensor in `value`; None if it holds none."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    arrays: list[Any] = []
    each_array(arrays.append, value)
    return next((array.device for array in arrays if isinstance(array, torch.Tensor)), None)


def to_tensors_like(action: Any, observation: Any) -> Any:
    """The action as tensors on the observation's device, if that holds PyTorch tensors as Isaac Lab's do."""
    device = device_of(observation)
    if device is None:
        return action
    as_tensor = tensor_maker("torch")
    return each_array(lambda array: as_tensor(array, device=device) if array.shape else array, action)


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
