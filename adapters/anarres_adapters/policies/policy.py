"""What a rollout expects of a policy, whatever its kind."""

from collections.abc import Callable, Sequence
from typing import Any

from anarres_adapters.common.errors import AnarresError

LANES = 16
"""Episodes that a batching policy plays at once. Fixed, since a batch's size changes float rounding."""


class Misfit(AnarresError):
    """A policy and a space do not agree."""


class NonFinite(Misfit):
    """An action holds a NaN."""


class Policy:
    """Plays up to `lanes` episodes at once; a lane is a number below that."""

    lanes = 1
    env: Any = None
    """The instance built last, which is the one being played by a policy of one lane."""

    def begin(self, lane: int, seed: int) -> None:
        """An episode starts in `lane`, and all of the policy's randomness in it follows from `seed`."""

    def act(self, lanes: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        """For each of these lanes, an action that the environment can take."""
        raise NotImplementedError

    def end(self, lane: int) -> None:
        """The episode in `lane` is over."""


class Scripted(Policy):
    """A policy that ignores what it sees: `script(seed)` gives an episode's source of actions."""

    def __init__(self, script: Callable[[int], Callable[[], Any]]) -> None:
        self._script = script

    def begin(self, lane: int, seed: int) -> None:
        self._next = self._script(seed)

    def act(self, lanes: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        return (self._next(),)
