"""The variants of the robomimic format that different tools write, and what each must have."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from anarres_adapters.api.dataset import Header

# robosuite's own requirements let in a MuJoCo that it cannot run on.
SIMULATOR = "'robosuite==1.5.2' 'mujoco>=3.3,<3.10'"
ROBOSUITE = 1
"""The `type` in `env_args`."""
PARTS = ("env_args", "total", "num_samples", "model_file", "actions", "states", "obs", "rewards", "dones")
"""What a full robomimic dataset has."""
OPTIONAL_PARTS = ("next_obs", "mask")


class Hdf5Header(Header):
    dialect: str
    env_args: dict[str, Any]
    """In robomimic's form, whatever the dialect."""
    attributes: dict[str, str]
    """A digest of each of `data`'s attributes, and of the file's own as `/NAME`."""


class Dialect(NamedTuple):
    required: tuple[str, ...]
    """The parts that its own tools cannot do without."""
    package: str | None = None
    """The module that registers its environments with robosuite."""
    remark: str = ""
    bounded_actions: bool = True
    one_scene: bool = True
    """False where each demo has a scene of its own, and so `states` of another width."""


_TRAINABLE = ("env_args", "num_samples", "actions")
DIALECTS = {
    "robomimic": Dialect(_TRAINABLE),
    "raw robosuite": Dialect(("states",), remark="robomimic trains on it only after converting it"),
    "Isaac Lab": Dialect(_TRAINABLE, bounded_actions=False),
    "MimicGen": Dialect(_TRAINABLE, "mimicgen"),
    "LIBERO": Dialect(_TRAINABLE, "libero.libero.envs", "its last reward is 1 whatever happened"),
    "RoboCasa": Dialect((*_TRAINABLE, "ep_meta"), "robocasa", one_scene=False),
}
_SCENE_SETTINGS = {"layout_ids", "style_ids", "layout_and_style_ids"}


def dialect_of(data: Container[str], env_args: Mapping[str, Any], demo: Container[str], ep_meta: str) -> str:
    """From the names of `data`'s attributes, and the first demo's members and `ep_meta`."""
    marks = {
        "raw robosuite": "env_args" not in data and ("env" in data or "env_info" in data),
        "LIBERO": "problem_info" in data or "bddl_file_name" in data,
        "RoboCasa": '"layout_id"' in ep_meta
        or not _SCENE_SETTINGS.isdisjoint(env_args.get("env_kwargs", ())),
        "Isaac Lab": env_args.get("type") == 2 and ("env_kwargs" not in env_args or "initial_state" in demo),
        "MimicGen": "datagen_info" in demo or "src_demo_inds" in demo,
    }
    return next((name for name, is_marked in marks.items() if is_marked), "robomimic")


def is_absolute(controller: Any) -> bool:
    """Whether controller settings take poses in the world's units, which no range bounds."""
    if isinstance(controller, list):
        return any(map(is_absolute, controller))
    return isinstance(controller, dict) and (
        controller.get("control_delta") is False
        or controller.get("input_type") == "absolute"
        or is_absolute(list(controller.values()))
    )
