"""In the worker: robosuite, built as a dataset records it and set to the start of a demo."""

import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypedDict

from anarres_adapters.api.measuring import derived_seed
from anarres_adapters.api.protocol import Source
from anarres_adapters.common import introspection
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic import values
from anarres_adapters.formats.robomimic.dialects import DIALECTS
from anarres_adapters.formats.robomimic.format import SIMULATOR, dataset_path
from anarres_adapters.formats.robomimic.header import Header, env_kwargs
from anarres_adapters.formats.robomimic.opening import open_dataset
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.isolation import emit

_OLDEST = "1.4.1"
"""Of the releases on MuJoCo's own bindings, the last to take the controller settings of earlier ones."""
_HEADLESS = {
    "has_renderer": False,
    "has_offscreen_renderer": False,
    "use_camera_obs": False,
    "ignore_done": True,
}


class Unavailable(AnarresError):
    """This interpreter has no simulator for the dataset, which is no fault of the dataset."""


class Unloadable(Unavailable):
    """The cause, such as a missing system library, may pass with no change that the store can see."""


class Recipe(TypedDict):
    """What it takes to build a dataset's simulator."""

    env_name: str
    env_kwargs: dict[str, Any]
    version: str | None
    package: str | None
    modules: list[str]


class Recording(NamedTuple):
    name: str
    model: str | None
    ep_meta: Any
    states: Any
    actions: Any
    succeeded: bool | None
    """What the file says of it, if anything."""


def recipe_of(header: Header, modules: Sequence[str]) -> Recipe:
    version = header["env_args"].get("env_version")
    return {
        "env_name": str(header["env_args"].get("env_name")),
        "env_kwargs": env_kwargs(header),
        "version": None if version is None else str(version),
        "package": DIALECTS[header["dialect"]].package,
        "modules": list(modules),
    }


def installed_version() -> str:
    if importlib.util.find_spec("robosuite") is None:
        raise Unavailable(f"the environment's interpreter has no robosuite. There, pip install {SIMULATOR}")
    try:
        import robosuite
    except Exception as error:
        raise Unloadable(
            f"robosuite does not load ({of_exception(error)}). Mend that, or pip install {SIMULATOR}"
        ) from None
    emit(None)
    return str(robosuite.__version__)


def _environment_class(recipe: Recipe) -> Any:
    from robosuite.environments.base import REGISTERED_ENVS

    name, package = recipe["env_name"], recipe["package"]
    if package and importlib.util.find_spec(package.partition(".")[0]):
        importlib.import_module(package)
    for module in recipe["modules"]:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise AnarresError(f"--import {module} failed: {of_exception(error)}") from None
    if name not in REGISTERED_ENVS:
        install = f"Install {package.partition('.')[0]}, or name" if package else "Name"
        raise Unavailable(f"robosuite has no environment `{name}`. {install} its module with --import")
    return REGISTERED_ENVS[name]


def explained(error: Exception, recipe: Recipe) -> AnarresError:
    """Why robosuite raised, which is put down to its version where that explains it."""
    import mujoco

    if isinstance(error, AnarresError):
        return error
    here, wanted = sys.modules["robosuite"].__version__, _version_for(recipe)
    cause = " ".join(of_exception(error).split())[:300]
    if wanted is not None and _release(wanted) != _release(here):
        return Unavailable(
            f"robosuite {here} rejects this dataset ({cause}). Give the environment an interpreter with "
            f"robosuite {wanted}, or convert the dataset"
        )
    if _release(here) == (1, 5) and _release(mujoco.__version__) >= (3, 10):
        return Unavailable(
            f"robosuite fails on MuJoCo {mujoco.__version__} ({cause}). pip install {SIMULATOR}"
        )
    return AnarresError(cause)


def _version_for(recipe: Recipe) -> str | None:
    """The robosuite that should run a dataset. Older datasets record none, but their controller tells."""
    recorded, controller = recipe["version"], recipe["env_kwargs"].get("controller_configs")
    if recorded is None:
        return _OLDEST if controller and "body_parts" not in json.dumps(controller) else None
    return _OLDEST if _release(recorded) < _release(_OLDEST) else recorded


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdecimal())


class Simulator:
    def __init__(self, recipe: Recipe, cameras: dict[str, Any] | None = None) -> None:
        """`cameras` holds robosuite's arguments for rendering, which is otherwise off."""
        installed_version()
        seed_globals(0)
        try:
            cls = _environment_class(recipe)
            seed = {"seed": 0} if "seed" in introspection.signature(cls.__init__).parameters else {}
            settings = json.loads(json.dumps(recipe["env_kwargs"]))  # a copy, since robosuite changes it
            settings.pop("env_name", None)
            self.env = cls(**settings | _HEADLESS | seed | (cameras or {}))
        except Exception as error:
            raise explained(error, recipe) from None
        # As robomimic does when it extracts observations.
        for name in self.env.observation_names:
            if "joint_pos" in name or "eef_vel" in name:
                self.env.modify_observable(name, "active", True)
        emit(None)

    def restore(self, recording: Recording) -> dict[str, Any]:
        """Go to the recording's first state, and give the observation there."""
        env = self.env
        self._seed(derived_seed(recording.name))
        if recording.ep_meta is not None and hasattr(env, "set_ep_meta"):
            env.set_ep_meta(recording.ep_meta)
        env.reset()
        if recording.model is not None:
            env.reset_from_xml_string(env.edit_model_xml(recording.model))
        env.sim.reset()
        if recording.states[0].shape != self.state().shape:
            raise ValueError(
                f"`states` holds {recording.states[0].size} numbers a step, not {self.state().size}"
            )
        env.sim.set_state_from_flattened(recording.states[0])
        env.sim.forward()
        emit(None)
        return dict(env._get_observations(force_update=True))

    def _seed(self, seed: int) -> None:
        """What a recording leaves open, as the cube's size without a model, is drawn the same each time."""
        import numpy as np

        seed_globals(seed)
        if isinstance(own := getattr(self.env, "rng", None), np.random.Generator):
            own.bit_generator.state = type(own.bit_generator)(seed).state  # in place: samplers share it

    def step(self, action: Any) -> tuple[dict[str, Any], bool]:
        """The observation, and whether the task is now solved."""
        observation = self.env.step(action)[0]
        solved = self.env._check_success()
        return observation, bool(solved["task"] if isinstance(solved, dict) else solved)

    def warm_up(self) -> None:
        """Take a step, so that Numba compiles here and not in every fork."""
        with suppress(Exception):  # it will raise again where a demo can be named
            self.env.step(self.env.action_spec[0] * 0)

    def state(self) -> Any:
        return self.env.sim.get_state().flatten()


def read_recording(source: Source, name: str) -> Recording:
    """Only for a demo that a survey has read whole, and so has found no link out of."""
    path = dataset_path(source)
    with open_dataset(path) as file:
        demo = file["data"][name]
        found = values.attributes(demo.id, "model_file", "ep_meta", "success")
        succeeded = found.get("success")
        if succeeded is None and "rewards" in demo and not demo["rewards"][()].any():
            succeeded = False
        return Recording(
            name,
            _model(found.get("model_file"), path),
            json.loads(found["ep_meta"]) if found.get("ep_meta") else None,
            demo["states"][()],
            demo["actions"][()] if "actions" in demo else (),
            None if succeeded is None else bool(succeeded),
        )


def _model(text: str | None, dataset: str) -> str | None:
    if not text or "<" in text:
        return text or None
    # robosuite 1.0 kept each model in a file, in `models` beside the dataset.
    path = os.path.join(os.path.dirname(dataset), "models", os.path.basename(text))
    if not os.path.isfile(path):
        return None
    with open(path, encoding="utf-8-sig") as file:
        return file.read()
