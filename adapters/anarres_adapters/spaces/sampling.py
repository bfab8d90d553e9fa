"""Seeded actions for any Gymnasium space, which no upgrade changes.

`space.sample()` changes with NumPy and Gymnasium. These draws rest only on `random.Random.random`, whose
sequence Python guarantees, and on arithmetic that IEEE 754 fixes. Each leaf of a space has a stream of its
own, so adding a key leaves the other keys' actions as they were.
"""

import random
from collections.abc import Callable, Iterator
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.spaces.model import Kind, bounds, kind

Sampler = Callable[[], Any]
Seed = int | str

_HUGE = 1e30  # a bound such as the largest float32 means "unbounded"
_LARGEST_BLOCK = 4096
_MOST_ITEMS = 4  # in a Sequence or a Graph


def stream(seed: Seed) -> Callable[[], float]:
    """Uniform numbers in [0, 1)."""
    return random.Random(f"anarres/{seed}").random


def sampler(space: Any, seed: Seed) -> Sampler:
    """A function that gives a new action each call, uniform where the space is bounded."""
    return _SAMPLERS.get(kind(space), _custom)(space, seed)


def noop(space: Any) -> Any:
    """The action nearest to doing nothing: zero, or the nearest that the space allows."""
    import numpy as np

    match kind(space):
        case "Discrete":
            return _scalar_type(space)(min(max(0, space.start), space.start + space.n - 1))
        case "Box" | "MultiDiscrete" | "MultiBinary":
            return np.asarray(np.clip(np.zeros(space.shape), *bounds(space)), dtype=space.dtype)
        case "Text":
            return min(space.character_set) * int(space.min_length)
        case "Dict":
            return {key: noop(part) for key, part in space.spaces.items()}
        case "Tuple":
            return tuple(noop(part) for part in space.spaces)
        case "OneOf":
            return np.int64(0), noop(space.spaces[0])
        case "Sequence":
            return _as_sequence(space, [])
        case "Graph":
            return _as_graph([noop(space.node_space)], None, None)
    return sampler(space, 0)()


def extreme(space: Any, action: Any) -> Any:
    """`action` with each bounded element pushed to its nearer end, or to zero."""
    import numpy as np

    match kind(space):
        case "Dict":
            return {key: extreme(part, action[key]) for key, part in space.spaces.items()}
        case "Tuple":
            return tuple(map(extreme, space.spaces, action))
        case "Box":
            low, high = (bound.astype(np.float64) for bound in bounds(space))
            bounded = (abs(low) < 1e15) & (abs(high) < 1e15)
            low, high = np.where(bounded, low, action), np.where(bounded, high, action)
            cases = [action <= low + 0.4 * (high - low), action >= low + 0.6 * (high - low)]
            return np.select(cases, [low, high], noop(space)).astype(space.dtype)
    return action


def _scalar_type(space: Any) -> Any:
    import numpy as np

    return np.dtype(space.dtype or np.int64).type


def _discrete(space: Any, seed: Seed) -> Sampler:
    draw, scalar, start, count = stream(seed), _scalar_type(space), int(space.start), int(space.n)
    if count > 256:
        return lambda: scalar(start + int(draw() * count))
    choices = [scalar(start + index) for index in range(count)]
    return lambda: choices[int(draw() * count)]


def _array(space: Any, seed: Seed) -> Sampler:
    import numpy as np

    draw, shape = stream(seed), space.shape
    low, high = (np.asarray(bound, dtype=np.float64) for bound in bounds(space))
    spread = _reals(low, high) if np.dtype(space.dtype).kind == "f" else _integers(low, high)

    def actions() -> Iterator[Any]:
        # NumPy costs by the call, so draw in blocks; they start small because many episodes are short.
        rows = max(1, min(16, _LARGEST_BLOCK // max(1, low.size)))
        while True:
            uniform = np.fromiter(iter(draw, None), np.float64, rows * low.size).reshape(rows, *shape)
            block = spread(uniform).astype(space.dtype)
            yield from block if shape else map(np.asarray, block)
            if 0 < block.size < _LARGEST_BLOCK:
                rows *= 2

    return actions().__next__


def _reals(low: Any, high: Any) -> Callable[[Any], Any]:
    import numpy as np

    no_floor, no_ceiling = low < -_HUGE, high > _HUGE
    floor, ceiling = np.where(no_floor, 0.0, low), np.where(no_ceiling, 0.0, high)

    def between(uniform: Any) -> Any:
        return floor + uniform * (ceiling - floor)

    def anywhere(uniform: Any) -> Any:
        centred = 2 * uniform - 1
        bell = centred / np.sqrt(1.1 - centred * centred)  # within ±3.2, and needs no platform's logarithm
        cases = [no_floor & no_ceiling, no_floor, no_ceiling]
        return np.select(cases, [bell, ceiling - abs(bell), floor + abs(bell)], between(uniform))

    return anywhere if (no_floor | no_ceiling).any() else between


def _integers(low: Any, high: Any) -> Callable[[Any], Any]:
    import numpy as np

    exact = 2.0**52  # past this a float skips integers, and rounding could leave the space
    floor, ceiling = np.maximum(low, np.minimum(high, -exact)), np.minimum(high, np.maximum(low, exact))
    return lambda uniform: floor + np.floor(uniform * (ceiling - floor + 1))


def _text(space: Any, seed: Seed) -> Sampler:
    draw, characters = stream(seed), sorted(space.character_set)

    def text() -> str:
        length = space.min_length + int(draw() * (space.max_length - space.min_length + 1))
        return "".join(characters[int(draw() * len(characters))] for _ in range(length))

    return text


def _dict(space: Any, seed: Seed) -> Sampler:
    parts = [(key, sampler(part, f"{seed}/{key}")) for key, part in space.spaces.items()]
    return lambda: {key: part() for key, part in parts}


def _parts(space: Any, seed: Seed) -> list[Sampler]:
    return [sampler(part, f"{seed}/{index}") for index, part in enumerate(space.spaces)]


def _tuple(space: Any, seed: Seed) -> Sampler:
    parts = _parts(space, seed)
    return lambda: tuple([part() for part in parts])


def _one_of(space: Any, seed: Seed) -> Sampler:
    import numpy as np

    draw, parts = stream(seed), _parts(space, seed)

    def one() -> Any:
        index = int(draw() * len(parts))
        return np.int64(index), parts[index]()

    return one


def _sequence(space: Any, seed: Seed) -> Sampler:
    draw, item = stream(seed), sampler(space.feature_space, f"{seed}/item")
    return lambda: _as_sequence(space, [item() for _ in range(1 + int(draw() * _MOST_ITEMS))])


def _as_sequence(space: Any, items: list[Any]) -> Any:
    if not getattr(space, "stack", False):
        return tuple(items)
    from gymnasium.vector.utils import concatenate, create_empty_array

    stacked: Any = create_empty_array(space.feature_space, len(items))
    return concatenate(space.feature_space, items, stacked) if items else stacked


def _graph(space: Any, seed: Seed) -> Sampler:
    draw, node = stream(seed), sampler(space.node_space, f"{seed}/node")
    edge = None if space.edge_space is None else sampler(space.edge_space, f"{seed}/edge")

    def graph() -> Any:
        nodes = [node() for _ in range(1 + int(draw() * _MOST_ITEMS))]
        if edge is None:
            return _as_graph(nodes, None, None)
        links = [[int(draw() * len(nodes)), int(draw() * len(nodes))] for _ in nodes]
        return _as_graph(nodes, [edge() for _ in links], links)

    return graph


def _as_graph(nodes: list[Any], edges: list[Any] | None, links: list[list[int]] | None) -> Any:
    import numpy as np
    from gymnasium.spaces import GraphInstance

    if edges is None:
        return GraphInstance(np.stack(nodes), None, None)
    return GraphInstance(np.stack(nodes), np.stack(edges), np.array(links, dtype=np.int32))


def _custom(space: Any, seed: Seed) -> Sampler:
    """Only its author knows what a custom space holds, so it draws for itself, from a seeded copy."""
    import copy

    own = copy.deepcopy(space)
    try:
        own.seed(int(stream(seed)() * 2**31))
        own.sample()
    except (AttributeError, NotImplementedError) as error:
        raise AnarresError(
            f"cannot draw actions from a {type(space).__name__}: give it `seed` and `sample` methods"
        ) from error
    return lambda: own.sample()


_SAMPLERS: dict[Kind | None, Callable[[Any, Seed], Sampler]] = {
    "Box": _array,
    "Dict": _dict,
    "Discrete": _discrete,
    "Graph": _graph,
    "MultiBinary": _array,
    "MultiDiscrete": _array,
    "OneOf": _one_of,
    "Sequence": _sequence,
    "Text": _text,
    "Tuple": _tuple,
}
