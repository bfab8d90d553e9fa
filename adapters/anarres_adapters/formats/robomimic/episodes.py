"""In the worker: a policy's episodes in robosuite, each from the first state of a demo."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypedDict

from anarres_adapters.api.measuring import Attempt, Outcome, ProbeRequest
from anarres_adapters.api.protocol import Source
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic.demos import Layout
from anarres_adapters.formats.robomimic.names import listed
from anarres_adapters.formats.robomimic.simulator import Recipe, Simulator, explained, read_recording
from anarres_adapters.formats.robomimic.spaces import Box, Dict
from anarres_adapters.policies.carryover import carries_state
from anarres_adapters.policies.load import load
from anarres_adapters.policies.policy import Misfit, NonFinite
from anarres_adapters.rollout.attempts import play
from anarres_adapters.rollout.gym_env import GymEnv
from anarres_adapters.worker.failure import of_exception

_IMAGE = "_image"


class Setup(TypedDict):
    recipe: Recipe
    observations: Layout
    """Those to give the policy, as recorded; if none are, it gets all that the simulator has."""
    bounded: bool


def is_image(key: str) -> bool:
    return key.endswith(_IMAGE)


class DemoStarts:
    """A Gymnasium-like environment whose reset seed is a place in `names`.

    Its reward is 1 on success, which ends the episode. A shaped reward would differ from dataset to dataset,
    and would pay more for being slow.
    """

    def __init__(self, source: Source, setup: Setup, names: Sequence[str]) -> None:
        self._source, self._names = source, names
        self._simulator = Simulator(setup["recipe"], _cameras(setup["observations"]))
        env, self._steps = self._simulator.env, 0
        self.max_episode_steps = env.horizon
        given = _as_recorded(env._get_observations(force_update=True))
        recorded = setup["observations"] or dict.fromkeys(given, ("float64", None))
        self.observation_space = Dict(
            {key: Box(kind, given[key].shape) for key, (kind, _) in recorded.items() if key in given}
        )
        self.action_space = Box("float64", (env.action_dim,), env.action_spec if setup["bounded"] else None)

    def reset(self, *, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
        self._steps = 0
        return self._observe(self._simulator.restore(read_recording(self._source, self._names[seed]))), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, bool]]:
        observation, solved = self._simulator.step(action)
        self._steps += 1
        out_of_time = self._steps >= self._simulator.env.horizon
        return self._observe(observation), float(solved), solved, out_of_time, {"success": solved}

    def close(self) -> None:
        self._simulator.env.close()

    def _observe(self, observation: dict[str, Any]) -> dict[str, Any]:
        given = _as_recorded(observation)
        return {key: given[key].astype(box.dtype) for key, box in self.observation_space.spaces.items()}


def _as_recorded(observation: dict[str, Any]) -> dict[str, Any]:
    """robomimic stores `object-state` as `object`, and images the right way up."""
    import numpy as np

    given = {
        key: np.asarray(value)[::-1] if is_image(key) else np.asarray(value)
        for key, value in observation.items()
    }
    return given | {"object": given["object-state"]} if "object-state" in given else given


def _cameras(observations: Layout) -> dict[str, Any] | None:
    sizes = {
        key.removesuffix(_IMAGE): step for key, (_, step) in observations.items() if is_image(key) and step
    }
    if not sizes:
        return None
    return {
        "has_offscreen_renderer": True,
        "use_camera_obs": True,
        "camera_depths": False,
        "camera_segmentations": None,
        "camera_names": list(sizes),
        "camera_heights": [step[0] for step in sizes.values()],
        "camera_widths": [step[1] for step in sizes.values()],
    }


def try_policy(
    source: Source, setup: Setup, request: ProbeRequest, name: str
) -> tuple[dict[str, list[int]], bool]:
    """Refuse a simulator that cannot restore the demo, or a policy that does not fit.

    Gives the shape of each observation that the simulator supplies, and whether the policy carries state.
    """
    env = DemoStarts(source, setup, [name])
    try:
        seen, _ = env.reset(seed=0)
    except Exception as error:
        raise AnarresError(f"{name} cannot be restored: {explained(error, setup['recipe'])}") from None
    policy, label = None, request["policy"]["name"]
    try:
        policy = load(request["policy"], env, request["arguments"])
        policy.begin(0, 0)
        policy.act([0], [seen])
        policy.end(0)
    except NonFinite:
        pass
    except Exception as error:
        cause = of_exception(error).rstrip(".")
        if policy is None and not isinstance(error, Misfit):
            raise AnarresError(f"the policy `{label}` does not load: {cause}") from None
        raise AnarresError(
            f"the policy `{label}` does not fit: {cause}. It is given {listed(list(seen), 20)}. "
            "Choose another policy, or its keys with --obs-key, which is also how images are asked for"
        ) from None
    shapes = {key: list(value.shape) for key, value in seen.items()}
    reload = partial(load, request["policy"], env, request["arguments"])
    return shapes, policy is not None and carries_state(policy, [seen], reload)


def play_shard(source: Source, setup: Setup, request: ProbeRequest, attempts: list[Attempt]) -> list[Outcome]:
    names = [attempt["task"]["task_id"] for attempt in attempts]
    placed: list[Attempt] = [{**each, "task": {"reset_seed": place}} for place, each in enumerate(attempts)]
    env = DemoStarts(source, setup, names)
    policy = load(request["policy"], env, request["arguments"], attempts[0]["seed"])
    policy.lanes = 1  # another simulator takes longer to build than batching saves
    max_steps = request["arguments"]["max_steps"]
    # robosuite's sensor noise and delays come from NumPy's global generator.
    return play(
        lambda: GymEnv(DemoStarts(source, setup, names)),
        GymEnv(env),
        policy,
        placed,
        max_steps,
        uses_globals=True,
    )
