"""Stable-Baselines3's own MLP policies in NumPy, each attempt with a stream of noise of its own."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from anarres_adapters.policies.policy import SLOTS, Policy
from anarres_adapters.policies.sb3_files import Normalize
from anarres_adapters.spaces.fitting import NonFinite
from anarres_adapters.spaces.model import kind
from anarres_adapters.spaces.tensors import stack

_NOISE_BLOCK = 128
_LOG_STD_RANGE = (-20, 2)

# Class: how actions come of the output, the default activation, and the prefixes of the layers in order.
_FAMILIES = {
    "common.policies.ActorCriticPolicy": ("plain", "Tanh", ("mlp_extractor.policy_net.", "action_net.")),
    "sac.policies.SACPolicy": ("squashed", "ReLU", ("actor.latent_pi.", "actor.mu.")),
    "td3.policies.TD3Policy": ("fixed", "ReLU", ("actor.mu.",)),
    "dqn.policies.DQNPolicy": ("greedy", "ReLU", ("q_net.q_net.",)),
}
_ACTION_SPACES = {
    "plain": ("Box", "Discrete"),
    "squashed": ("Box",),
    "fixed": ("Box",),
    "greedy": ("Discrete",),
}
# Any other keyword may change what the network computes.
_HARMLESS = {
    *("activation_fn", "net_arch", "log_std_init", "ortho_init", "n_critics"),
    *("optimizer_class", "optimizer_kwargs", "share_features_extractor"),
}
# Any other tensor is of a layer that is pruned, reparametrised, shared or not linear.
_PLAIN_TENSOR = re.compile(
    r"log_std|("
    r"action_net|value_net|mlp_extractor\.(policy|value)_net\.\d*[02468]"
    r"|actor(_target)?\.(mu|log_std|(mu|latent_pi)\.\d*[02468])|critic(_target)?\.qf\d+\.\d*[02468]"
    r"|q_net(_target)?\.q_net\.\d*[02468]"
    r")\.(weight|bias)"
)


class Network(NamedTuple):
    family: str
    activation: str
    layers: list[tuple[Any, Any]]
    log_std: Any
    exploration: float


def read(saved: dict[str, Any], tensors: dict[str, Any]) -> Network | None:
    """None unless the checkpoint is exactly one of the networks written out here."""
    import numpy as np

    found = _FAMILIES.get(saved["policy_class"].origin.removeprefix("stable_baselines3."))
    keywords = {
        key: value for key, value in saved["policy_kwargs"].items() if (key, value) != ("use_sde", False)
    }
    if found is None or saved.get("use_sde") or keywords.keys() - _HARMLESS:
        return None
    family, activation, prefixes = found
    if "activation_fn" in keywords:
        activation = keywords["activation_fn"].origin.removeprefix("torch.nn.modules.activation.")
    seen, taken = saved["observation_space"], saved["action_space"]
    flat = kind(seen) == "Discrete" or (kind(seen) == "Box" and len(seen.shape) < 3)
    if (
        not flat
        or activation not in ("Tanh", "ReLU")
        or kind(taken) not in _ACTION_SPACES[family]
        or any(getattr(space, "start", 0) for space in (seen, taken))
        or (kind(taken) == "Box" and taken.dtype.kind != "f")
        or not all(_PLAIN_TENSOR.fullmatch(name) for name in tensors)
    ):
        return None

    def layer(name: str) -> tuple[Any, Any]:
        return np.ascontiguousarray(tensors[f"{name}weight"].T), tensors[f"{name}bias"]

    layers = [
        layer(name.removesuffix("weight"))
        for prefix in prefixes
        for name in tensors
        if name.startswith(prefix) and name.endswith("weight")
    ]
    if any(weight.ndim != 2 for weight, _ in layers):
        return None
    if family == "squashed":  # one product gives the mean and the spread side by side
        weight, bias = zip(layers[-1], layer("actor.log_std."), strict=True)
        layers[-1] = (np.hstack(weight), np.hstack(bias))
    return Network(family, activation, layers, tensors.get("log_std"), saved.get("exploration_rate", 0.0))


class MlpPolicy(Policy):
    slots = SLOTS

    def __init__(self, network: Network, env: Any, normalize: Normalize, deterministic: bool) -> None:
        import numpy as np

        self._np, self._network, self._normalize = np, network, normalize
        self._space, self._sampling = env.action_space, not deterministic and network.family != "fixed"
        self._one_hot = kind(env.observation_space) == "Discrete"
        self._discrete = kind(self._space) == "Discrete"
        self._width = int(self._space.n) if self._discrete else self._space.low.size
        self._std = None if network.log_std is None else np.exp(network.log_std)
        self._choose: Callable[[Any, Any], Sequence[Any]] = self._point
        if self._discrete:
            self._choose = self._greedy if network.family == "greedy" else self._category
        self._generators: dict[int, Any] = {}
        self._noise = np.zeros((SLOTS, _NOISE_BLOCK, self._width), "float32")
        self._step = 0
        self._all = list(range(SLOTS))

    def begin(self, slot: int, seed: int) -> None:
        if self._sampling:
            self._generators[slot] = self._np.random.Generator(self._np.random.PCG64(seed))
            self._draw(slot)

    def _draw(self, slot: int) -> None:
        """Fill the rest of the slot's block. A stream gives the same numbers however it is cut."""
        generator, size = self._generators[slot], (_NOISE_BLOCK - self._step, self._width)
        if self._network.family == "greedy":
            drawn = generator.random(size)
        else:
            drawn = generator.gumbel(size=size) if self._discrete else generator.standard_normal(size)
        self._noise[slot, self._step :] = drawn

    def _next_noise(self, slots: Sequence[int]) -> Any:
        if self._step == _NOISE_BLOCK:
            self._step = 0
            for slot in slots:
                self._draw(slot)
        noise = self._noise[:, self._step]
        self._step += 1
        return noise if slots == self._all else noise.take(slots, 0)

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        np, layers = self._np, self._network.layers
        batch = self._normalize(
            stack(observations) if hasattr(observations[0], "detach") else np.array(observations)
        )
        if self._one_hot:
            values = layers[0][0].take(batch, 0)
        else:
            values = batch.astype("float32", copy=False).reshape(len(slots), -1).dot(layers[0][0])
        values += layers[0][1]
        tanh = self._network.activation == "Tanh"
        for weight, bias in layers[1:]:
            values = (np.tanh(values, values) if tanh else np.maximum(values, 0, out=values)).dot(weight)
            values += bias
        flat = values.ravel()
        if (square := flat.dot(flat)) != square:
            raise NonFinite("the policy's network gives a NaN")
        return self._choose(values, self._next_noise(slots) if self._sampling else None)

    def _category(self, logits: Any, gumbel: Any) -> Sequence[Any]:
        # The largest logit after Gumbel noise is a draw from their softmax.
        chosen: list[int] = (logits if gumbel is None else logits + gumbel).argmax(1).tolist()
        return chosen

    def _greedy(self, values: Any, uniform: Any) -> Sequence[Any]:
        best = values.argmax(1)
        if uniform is not None and (rate := self._network.exploration):
            coin = uniform[:, 0]  # below the rate it is uniform again, and picks the action too
            best = self._np.where(coin < rate, (coin / rate * self._width).astype(int) % self._width, best)
        chosen: list[int] = best.tolist()
        return chosen

    def _point(self, values: Any, normal: Any) -> Sequence[Any]:
        np, family, low, high = self._np, self._network.family, self._space.low, self._space.high
        std = self._std
        if family == "squashed":
            values, std = values[:, : self._width], np.exp(values[:, self._width :].clip(*_LOG_STD_RANGE))
        if normal is not None:
            values = values + std * normal
        values = values.reshape(-1, *low.shape)
        if family == "plain":
            return list(np.minimum(np.maximum(values, low), high))
        return list(low + 0.5 * (np.tanh(values) + 1.0) * (high - low))
