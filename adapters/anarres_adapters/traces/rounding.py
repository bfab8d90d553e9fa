"""Find the step at which an episode starts to magnify rounding errors.

Another NumPy, processor or order of operations changes the last digit of a number, and unstable dynamics
blow that up. So each episode is played again with last digits changed on purpose, and ends before that shows.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from anarres_adapters.api.env import Step
from anarres_adapters.spaces.model import kind
from anarres_adapters.traces.episode import LOOSEST, TOLERANCE, TracedEpisode, first_difference
from anarres_adapters.traces.recorder import Recorder, TraceJob, replaced

_SINGLE = 1 - 2.0**-23  # the last digit of a float32
_DOUBLE = 1 + 2.0**-44  # a few hundred of a float64's
MARGIN = 4
_TOLERANCES = (TOLERANCE, 1e-3, LOOSEST)
_LEAST_SHARE = 0.1


def perturbed_replay(job: TraceJob, episodes: Sequence[TracedEpisode]) -> list[TracedEpisode]:
    scripts = [episode.script for episode in episodes]
    with _perturbed_generators():
        perturbed = _PerturbedRecorder(job).replay_all(scripts)
    # A reset that moves this much uses its draws as seeds or keys, where a perturbation is no rounding error.
    if 0 in unstable_steps(episodes, perturbed, _TOLERANCES[-1]):
        return _PerturbedRecorder(job).replay_all(scripts)
    return perturbed


def unstable_steps(
    episodes: Sequence[TracedEpisode], perturbed: Sequence[TracedEpisode], tolerance: float
) -> list[int | None]:
    """For each episode, the first step that the perturbation moved by a good part of the tolerance."""
    found = (first_difference(*pair, tolerance / MARGIN) for pair in zip(episodes, perturbed, strict=True))
    return [difference.step if difference else None for difference in found]


def fitting_tolerance(episodes: Sequence[TracedEpisode], perturbed: Sequence[TracedEpisode]) -> float:
    """The usual one, unless the environment loses so many digits that it would leave next to no trace."""
    for tolerance in _TOLERANCES:
        steps = zip(episodes, unstable_steps(episodes, perturbed, tolerance), strict=True)
        kept = sum(episode.steps if step is None else step for episode, step in steps)
        if kept >= _LEAST_SHARE * sum(episode.steps for episode in episodes):
            return tolerance
    return TOLERANCE


class _PerturbedRecorder(Recorder):
    def decode(self, token: str) -> Any:
        perturbed, space = _perturbed(super().decode(token)), getattr(self.env.native, "action_space", None)
        # Towards zero is out of bounds for an action on the floor of a space such as [0.5, 1].
        return perturbed if not kind(space) or perturbed in cast(Any, space) else super().decode(token)

    def step(self, action: str) -> Step:
        """Perturb the attributes that the step computed, for an environment with no other real input."""
        before = dict(self.state)
        step = super().step(action)
        for name, value in list(self.state.items()):
            if value is not before.get(name):
                self.state[name] = _perturbed_state(value)
        return step


def _perturbed(value: Any) -> Any:
    if type(value) is dict:
        return {key: _perturbed(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_perturbed, value))
    if isinstance(value, float):
        return value * _SINGLE
    if getattr(getattr(value, "dtype", None), "kind", None) == "f":
        value *= _SINGLE
    return value


def _perturbed_state(value: Any) -> Any:
    """Round numbers stay: an environment may well test them for equality."""
    if isinstance(value, float):
        return value * _DOUBLE if abs(value - round(value, 6)) > 1e-10 else value
    if type(value) is tuple and all(isinstance(item, float) for item in value):
        return tuple(map(_perturbed_state, value))
    if type(value).__name__ == "ndarray" and value.dtype == float and value.ndim and value.flags.owndata:
        return value + value * (_DOUBLE - 1) * (abs(value - value.round(6)) > 1e-10)
    return value


@contextmanager
def _perturbed_generators() -> Iterator[None]:
    """Perturb the real numbers that Gymnasium's `np_random` gives, and with them the first state."""
    seeding = sys.modules.get("gymnasium.utils.seeding")
    if seeding is None:
        yield
        return
    import numpy as np

    def perturbing(name: str) -> Any:
        return lambda *given, **named: _perturbed(getattr(np.random.Generator, name)(*given, **named))

    methods = {name: perturbing(name) for name in ("normal", "random", "standard_normal", "uniform")}
    generator_type, original = type("Generator", (np.random.Generator,), methods), seeding.np_random

    def np_random(seed: int | None = None) -> Any:
        generator, used = original(seed)
        return generator_type(generator.bit_generator), used

    with replaced(vars(seeding), {"np_random": np_random}):
        yield
