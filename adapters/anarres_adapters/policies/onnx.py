"""`onnx:FILE`: a graph whose inputs are the observation and whose first output is the action."""

import mmap
import os
import re
from collections.abc import Sequence
from typing import Any

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.policies.policy import SLOTS, Policy
from anarres_adapters.policies.sb3_files import Normalize, read_vecnormalize
from anarres_adapters.spaces.fitting import NonFinite, SpaceMismatch, fitter
from anarres_adapters.spaces.model import kind
from anarres_adapters.spaces.tensors import stack

_DTYPES = {"float": "float32", "double": "float64"}
# How a tensor says in protobuf that it lies in another file: the key, the length of a name, and the name.
_LOCATION = rb"(?s)\n\x08location\x12([\x00-\x7f]|[\x80-\xff].)"


def weight_files(path: str) -> list[str]:
    """The files that hold a graph's weights outside it, as PyTorch exports them by default.

    For our own interpreter, which has no ONNX library.
    """
    if not os.path.getsize(path):
        return []
    names = set()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
        for end, digits in [(found.end(), found[1]) for found in re.finditer(_LOCATION, graph)]:
            length = sum((digit & 0x7F) << 7 * place for place, digit in enumerate(digits))
            names.add(os.fsdecode(graph[end : end + length]))
    return list(filter(os.path.isfile, (os.path.join(os.path.dirname(path), name) for name in sorted(names))))


def load(path: str, env: Any, arguments: Arguments, seed: int) -> Policy:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # shards are the parallelism
    onnxruntime.set_seed(seed)  # a graph that samples takes its seed once, as it loads
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors share no base class
        raise AnarresError(
            f"{os.path.basename(path)} is not an ONNX model that loads here ({error}). Export it again."
        ) from None
    return OnnxPolicy(session, env, read_vecnormalize(arguments.get("vecnormalize"), env.observation_space))


class OnnxPolicy(Policy):
    def __init__(self, session: Any, env: Any, normalize: Normalize) -> None:
        inputs, space = session.get_inputs(), env.observation_space
        self._keyed = kind(space) == "Dict"
        spaces = space.spaces if self._keyed else {inputs[0].name: space}
        for given in inputs:
            if given.name not in spaces:
                raise SpaceMismatch(f"its input `{given.name}` is not part of the observation space, {space}")
            shape = tuple(spaces[given.name].shape or ())
            sizes = given.shape[1:]
            if len(sizes) != len(shape) or any(
                isinstance(size, int) and size != wanted for size, wanted in zip(sizes, shape, strict=True)
            ):
                raise SpaceMismatch(
                    f"its input `{given.name}` has the shape {given.shape}, and a batch of observations "
                    f"has {['batch', *shape]}"
                )
        names = {given.name: given.type.removeprefix("tensor(").removesuffix(")") for given in inputs}
        self._dtypes = {name: _DTYPES.get(dtype, dtype) for name, dtype in names.items()}
        outputs = [output.name for output in session.get_outputs()]
        self._output = next((name for name in outputs if name in ("action", "actions")), outputs[0])
        self.slots = 1 if any(isinstance(given.shape[0], int) for given in inputs) else SLOTS
        self._session, self._normalize, self._fit = session, normalize, fitter(env.action_space)
        self._scores = int(env.action_space.n) if kind(env.action_space) == "Discrete" else 0
        self._first = int(getattr(env.action_space, "start", 0)) if self._scores else 0

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        batch = self._normalize(stack(observations))
        feed = {name: (batch[name] if self._keyed else batch).astype(to) for name, to in self._dtypes.items()}
        (output,) = self._session.run([self._output], feed)
        if self._scores > 1 and output.shape[1:] == (self._scores,) and output.dtype.kind == "f":
            if (output != output).any():
                raise NonFinite("the policy's network gives a NaN")
            output = output.argmax(1) + self._first
        if output.shape[:1] != (len(slots),):
            raise SpaceMismatch(f"its output has the shape {output.shape} for a batch of {len(slots)}")
        return [self._fit(action) for action in output]
