"""A shard's attempts on one environment, several at once where the policy takes batches."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from anarres_adapters.api.measuring import Attempt, Ending, Outcome, failed
from anarres_adapters.policies.policy import NonFinite, Policy
from anarres_adapters.policies.seeding import global_states, seed_globals, swap_globals
from anarres_adapters.rollout.limits import step_cap
from anarres_adapters.rollout.values import fingerprint, holds_nan, success
from anarres_adapters.spaces.tensors import device_of, in_kind
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.heartbeat import INTERVAL
from anarres_adapters.worker.isolation import emit

_SHORT = 64


class _Lane:
    """One instance of the environment, and the attempt that it is in."""

    __slots__ = (
        *("attempt", "env", "greatest", "has_nan", "least", "limit"),
        *("number", "reward", "seen", "start", "step", "steps"),
    )

    def __init__(self, number: int) -> None:
        self.number = number
        self.env: Any = None
        self.step: Callable[[Any], Any]
        self.has_nan: Callable[[Any], bool]
        self.seen: Any = None
        self.start: str | None = None
        self.attempt = self.steps = self.limit = 0
        self.reward = self.least = self.greatest = 0.0


def play(
    make: Callable[[], Any],
    first: Any,
    policy: Policy,
    attempts: Sequence[Attempt],
    max_steps: int | None,
    uses_globals: bool = False,
) -> list[Outcome]:
    """Each attempt is an episode from `reset(seed=task["reset_seed"])`, and costs its steps.

    `first` is an instance that is already built; `make` gives others, for more lanes and after a failure.
    `uses_globals` says that the environment draws on the global generators, as the policy may.
    An outcome also has `success`, from the last `info`, and the extremes of its steps' rewards. Counts of
    finished attempts are emitted.
    """
    return _Shard(make, policy, attempts, max_steps, uses_globals).play(first)


def _short_vector_has_nan(vector: Any) -> bool:
    try:
        total = sum(vector.tolist())  # several times quicker than any NumPy call
    except (AttributeError, TypeError):
        return holds_nan(vector)
    return bool(total != total) and holds_nan(vector)  # opposite infinities sum to NaN too


def _past_bookkeeping(env: Any) -> tuple[Any, int | None]:
    """The environment under Gymnasium's outermost counting wrappers, and the step limit that they set."""
    limits = []
    while type(env).__module__.startswith("gymnasium.wrappers.") and type(env).__name__ in (
        "TimeLimit",
        "OrderEnforcing",
    ):
        if type(env).__name__ == "TimeLimit":
            limits.append(env._max_episode_steps)
        env = env.env
    return env, min(limits, default=None)


def _with_own_streams(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`step` goes on from where `reset` left the global generators, or its noise would pass for signal."""
    own = global_states()

    def stepping(action: Any) -> Any:
        nonlocal own
        policys = swap_globals(own)
        try:
            return step(action)
        finally:
            own = swap_globals(policys)

    return stepping


class _Shard:
    def __init__(
        self,
        make: Callable[[], Any],
        policy: Policy,
        attempts: Sequence[Attempt],
        max_steps: int | None,
        uses_globals: bool,
    ) -> None:
        self._make, self._policy, self._attempts, self._max_steps = make, policy, attempts, max_steps
        self._uses_globals = uses_globals
        self._waiting = iter(range(len(attempts)))
        self._outcomes: dict[int, Outcome] = {}
        self._reported = self._cap = 0
        self._own_limit: int | None = None

    def play(self, first: Any) -> list[Outcome]:
        lanes = [_Lane(number) for number in range(min(self._policy.lanes, len(self._attempts)))]
        lanes[0].env = first
        running = [lane for lane in lanes if self._begin(lane)]
        while running:
            self._until_a_lane_is_idle(running)
            running = [lane for lane in running if lane.attempt not in self._outcomes]
        for lane in lanes:
            _close(lane)
        return [self._outcomes[index] for index in range(len(self._attempts))]

    def _until_a_lane_is_idle(self, running: list[_Lane]) -> None:
        act, now = self._policy.act, time.monotonic
        numbers = [lane.number for lane in running]
        beat_at, busy = now() + INTERVAL, True
        while busy:
            try:
                actions = act(numbers, [lane.seen for lane in running])
            except Exception as error:
                if len(running) > 1:
                    # Whose observation it was shows when the core tries each attempt alone. A `Misfit`
                    # must not leave as it is, for the core would take it for a refusal of the whole probe.
                    raise RuntimeError("the policy failed on a batch") from error
                busy = self._fail(running[0], "the policy", error)
                continue
            for lane, action in zip(running, actions, strict=True):
                try:
                    lane.seen, reward, terminated, truncated, info = lane.step(action)
                    reward = float(reward)
                    lane.reward += reward
                    if not lane.least <= reward <= lane.greatest:
                        lane.least, lane.greatest = min(lane.least, reward), max(lane.greatest, reward)
                    lane.steps += 1
                    nan = lane.has_nan(lane.seen)
                    over = terminated or truncated or lane.steps == lane.limit or nan
                    if over:
                        self._outcomes[lane.attempt] = self._outcome(lane, terminated, truncated, info)
                except Exception as error:
                    busy &= self._fail(lane, "step", error)
                    continue
                if over:
                    busy &= self._next(lane)
                if now() > beat_at:
                    self._beat()
                    beat_at = now() + INTERVAL

    def _beat(self) -> None:
        """Show that the work goes on, and how many more attempts are done."""
        emit(len(self._outcomes) - self._reported)
        self._reported = len(self._outcomes)

    def _outcome(self, lane: _Lane, terminated: Any, truncated: Any, info: Any) -> Outcome:
        if not math.isfinite(lane.reward):
            return failed("a reward is not finite", "non_finite")
        if lane.has_nan(lane.seen):
            return failed(f"the observation after step {lane.steps} holds a NaN", "non_finite")
        cut: Ending = "truncated" if truncated or lane.steps == self._own_limit else "capped"
        outcome: Outcome = {
            "reward": lane.reward,
            "cost": lane.steps,
            "ending": "terminated" if terminated else cut,
            "failure": None,
            "start": lane.start,
        }
        steps = {"least_step_reward": lane.least, "greatest_step_reward": lane.greatest}
        return cast(Outcome, {**outcome, **steps, "success": success(info)})

    def _fail(self, lane: _Lane, culprit: str, error: Exception) -> bool:
        if isinstance(error, NonFinite):
            self._outcomes[lane.attempt] = failed(str(error), "non_finite")
        else:
            self._outcomes[lane.attempt] = failed(f"{culprit} failed: {of_exception(error)}")
        return self._next(lane)

    def _next(self, lane: _Lane) -> bool:
        self._policy.end(lane.number)
        if self._outcomes[lane.attempt]["failure"]:
            _close(lane)  # its state may spoil the next attempt
        return self._begin(lane)

    def _begin(self, lane: _Lane) -> bool:
        """Start the next waiting attempt in `lane`, if there is one."""
        for index in self._waiting:
            attempt = self._attempts[index]
            try:
                self._reset(lane, attempt["task"])
            except Exception as error:
                self._outcomes[index] = failed(f"reset failed: {of_exception(error)}")
            else:
                if not lane.has_nan(lane.seen):
                    lane.attempt, lane.reward, lane.steps = index, 0.0, 0
                    lane.least, lane.greatest = math.inf, -math.inf
                    seed_globals(attempt["seed"])
                    self._policy.begin(lane.number, attempt["seed"])
                    return True
                self._outcomes[index] = failed("the first observation holds a NaN", "non_finite")
            _close(lane)
            self._beat()
        return False

    def _reset(self, lane: _Lane, task: dict[str, Any]) -> None:
        seed = task["reset_seed"]
        if lane.env is None:
            seed_globals(0)
            lane.env = self._policy.env = self._make()
            self._beat()
        self._cap = self._cap or step_cap(lane.env, self._max_steps)
        seed_globals(seed)
        lane.seen, _ = lane.env.reset(seed=seed)
        lane.start = fingerprint((task.get("variant"), lane.seen))
        inner, self._own_limit = _past_bookkeeping(lane.env)
        lane.step = _with_own_streams(inner.step) if self._uses_globals else inner.step
        if device_of(first := lane.seen) is not None:
            step = lane.step
            lane.step = lambda action: step(in_kind(action, first))
        lane.limit = min(self._cap, self._own_limit or self._cap)
        short = getattr(lane.seen, "ndim", None) == 1 and len(lane.seen) <= _SHORT
        lane.has_nan = _short_vector_has_nan if short else holds_nan


def _close(lane: _Lane) -> None:
    with suppress(Exception):  # the attempts are over, and none is the worse for it
        lane.env.close()
    lane.env = None
