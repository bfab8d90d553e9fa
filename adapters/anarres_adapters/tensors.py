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


def in_kind(action: Any, observation: Any) -> Any:
    """An environment that answers in PyTorch's tensors, as Isaac Lab's do, is spoken to in them."""
    torch = sys.modules.get("torch")
    if torch is None:
        return action
    arrays: list[Any] = []
    each_array(arrays.append, observation)
    device = next((array.device for array in arrays if isinstance(array, torch.Tensor)), None)
    if device is None:
        return action
    return each_array(lambda array: torch.as_tensor(array, device=device) if array.shape else array, action)
