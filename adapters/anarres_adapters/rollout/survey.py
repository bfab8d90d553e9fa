"""In the worker: many short episodes of random actions, to meet a reward too rare for a probe's attempts."""

from collections.abc import Callable
from functools import partial

from anarres_adapters.api import rewards
from anarres_adapters.api.env import Env
from anarres_adapters.api.measuring import Attempt, AttemptResult, derived_seed
from anarres_adapters.policies.policy import Scripted
from anarres_adapters.rollout.attempts import play
from anarres_adapters.spaces import sampling

STEPS = 50_000
"""About the most that the surveys of one probe take."""
EPISODES_PER_ATTEMPT = 8
_FIRST_EPISODES = 4


def survey(make: Callable[[], Env], attempts: int, steps: int, seed: int) -> rewards.Survey:
    """It stops early where `steps` would not go as far as the probe's own `attempts` do."""
    first_seed, env = derived_seed(seed, "survey"), make()
    policy = Scripted(partial(sampling.sampler, env.native.action_space))
    declared = rewards.reward_range(env.reward_range)

    def played(env: Env, numbers: range, max_steps: int) -> list[AttemptResult]:
        episodes: list[Attempt] = [
            {"task": {"reset_seed": first_seed + n}, "sample_index": 0, "seed": derived_seed(first_seed, n)}
            for n in numbers
        ]
        return play(make, env, policy, episodes, max_steps)

    longest = max(1, min(2 * steps // attempts, steps // _FIRST_EPISODES))
    outcomes = played(env, range(_FIRST_EPISODES), longest)
    length = sum(outcome["cost"] or longest for outcome in outcomes) / _FIRST_EPISODES
    count = min(EPISODES_PER_ATTEMPT * attempts, int(steps / length))
    if count >= attempts and any(outcome["ending"] in ("terminated", "truncated") for outcome in outcomes):
        outcomes += played(make(), range(_FIRST_EPISODES, count), longest)
    whole = (outcome["reward"] for outcome in outcomes if outcome["ending"] != "capped")
    return {
        "rewards": rewards.union([declared, rewards.of_attempts(outcomes)]),
        "returns": [reward for reward in whole if reward is not None] if count >= attempts else [],
    }
