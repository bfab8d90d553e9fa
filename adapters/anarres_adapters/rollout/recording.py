"""Episodes that keep every step, so that two of them can be compared."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

from anarres_adapters.api.env import Env, Step, Task
from anarres_adapters.policies.policy import Policy
from anarres_adapters.rollout.loop import Episode, one_number, play_episode, play_episodes
from anarres_adapters.rollout.values import fingerprint

_INTERFERENCE_STEPS = 20


class RecordedEpisode(Episode):
    def __init__(self, task: Task, policy_seed: int, max_steps: int | None) -> None:
        super().__init__(task, policy_seed, max_steps)
        self.actions: list[Any] = []
        """With the one that failed, if one did."""
        self.rewards: list[float] = []
        self.rows: list[dict[str, str]] = []
        """The signals of the reset and of each step."""
        self.should_stop = self.record

    def reset(self, env: Env) -> Step:
        def step(action: Any) -> Step:
            self.actions.append(action)
            return env.step(action)

        self.step = step
        return env.reset(self.task)

    def record(self, step: Step) -> bool:
        if self.actions:
            self.rewards.append(one_number(step.rewards.get(self.env.agent, 0.0)))
        self.rows.append(self.signals(step))
        return False

    def signals(self, step: Step) -> dict[str, str]:
        return signals(self.env, step)

    def first_difference(self, other: "RecordedEpisode") -> tuple[int, str] | None:
        """The first step and signal in which the two differ, as far as both go."""
        for step, (ours, theirs) in enumerate(zip(self.rows, other.rows, strict=False)):
            if ours != theirs:
                return step, min(name for name, _ in ours.items() ^ theirs.items())
        return None


def signals(env: Env, step: Step) -> dict[str, str]:
    """What two runs of an episode must agree on, bit for bit."""
    return {
        "observation": fingerprint(env.comparable(step.observation)),
        "reward": str(one_number(step.rewards.get(env.agent, 0.0))),
        "ending": f"{bool(step.terminated)} {bool(step.truncated)}",
    }


class SpaceSampler(Policy):
    """`action_space.sample()`, which a user can repeat without us. Slot `n` plays `envs[n]`."""

    def __init__(self, *envs: Env) -> None:
        self._envs = envs
        self._spaces: dict[int, Any] = {}

    def begin(self, slot: int, seed: int) -> None:
        self._spaces[slot] = self._envs[slot].native.action_space  # some replace it at every reset
        self._spaces[slot].seed(seed)

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        return [self._spaces[slot].sample() for slot in slots]


class _SameInSlotZero(SpaceSampler):
    """Slot 0 takes the same actions in every episode, even if all instances share one space.

    The space is still sampled, for an environment that samples it too.
    """

    def __init__(self, taken: list[Any], *envs: Env) -> None:
        super().__init__(*envs)
        self._taken, self._steps = taken, 0

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        actions = list(super().act(slots, observations))
        if slots[0] == 0:
            if self._steps == len(self._taken):
                self._taken.append(actions[0])
            actions[0] = deepcopy(self._taken[self._steps])
            self._steps += 1
        return actions


def interference(make: Callable[[], Env]) -> int | None:
    """The step at which an episode changes because another instance plays beside it; None if none does."""
    single, *pair = envs = [make(), make(), make()]
    alone, *together = (
        RecordedEpisode({"reset_seed": seed}, seed, _INTERFERENCE_STEPS) for seed in (0, 0, 1)
    )
    taken: list[Any] = []
    play_episode(single, _SameInSlotZero(taken, single), alone)
    for episode in (alone, *play_episodes(pair.__getitem__, _SameInSlotZero(taken, *pair), together, 2)):
        if episode.error:
            raise episode.error
    for env in envs:
        env.close()
    difference = alone.first_difference(together[0])
    return None if difference is None else difference[0]
