"""Values that are nested arrays, NumPy's or a framework's."""

import sys
from collections.abc import Callable, Mapping
from typing import Any


def each_array(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: each_array(function, part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(each_array(function, part) for part in value)
    return function(value) if hasattr(value, "shape") else value


def to_numpy(array: Any) -> Any:
    import numpy as np

    return np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)


def device_of(value: Any) -> Any:
    """The device of the first PyTorch tensor in `value`; None if it holds none."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    arrays: list[Any] = []
    each_array(arrays.append, value)
    return next((array.device for array in arrays if isinstance(array, torch.Tensor)), None)


def in_kind(action: Any, observation: Any) -> Any:
    """An environment that answers in PyTorch's tensors, as Isaac Lab's do, is spoken to in them."""
    device = device_of(observation)
    if device is None:
        return action
    as_tensor = sys.modules["torch"].as_tensor
    return each_array(lambda array: as_tensor(array, device=device) if array.shape else array, action)
