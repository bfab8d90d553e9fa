"""Record a small Lift dataset in robomimic's format. It needs robosuite and h5py, and no display."""

import argparse
import json
from collections import defaultdict

import h5py
import numpy as np
import robosuite
from scripted import Policy

OBSERVATIONS = ("object", "robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")
MOST_STEPS = 200
STEPS_SOLVED = 5  # a demo goes on for a moment after it succeeds, as people's do


def observed(observation):
    named = {**observation, "object": observation["object-state"]}
    return {key: np.array(named[key]) for key in OBSERVATIONS}


def start(env):
    """Draw a scene, then load it as a replay will, so that a replay meets the very same simulator."""
    env.reset()
    model, state = env.sim.model.get_xml(), env.sim.get_state().flatten()
    env.reset_from_xml_string(env.edit_model_xml(model))
    env.sim.reset()
    env.sim.set_state_from_flattened(state)
    env.sim.forward()
    return model, observed(env._get_observations(force_update=True))


def play(env, policy):
    """The scene's XML, and the arrays of one episode by their paths in a demo."""
    model, observation = start(env)
    arrays = defaultdict(list)
    while len(arrays["actions"]) < MOST_STEPS and sum(arrays["dones"]) < STEPS_SOLVED:
        row = {f"obs/{key}": value for key, value in observation.items()}
        row |= {"states": env.sim.get_state().flatten(), "actions": policy.predict(observation)}
        after, reward, _, _ = env.step(row["actions"])
        observation = observed(after)
        row |= {f"next_obs/{key}": value for key, value in observation.items()}
        row |= {"rewards": reward, "dones": int(env._check_success())}
        for key, value in row.items():
            arrays[key].append(value)
    return model, arrays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the HDF5 file to write, which must not exist")
    parser.add_argument("--demos", type=int, default=8)
    parser.add_argument("--noise", type=float, default=0.05, help="added to the policy's movements")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    settings = {
        "robots": ["Panda"],
        "controller_configs": robosuite.load_composite_controller_config(robot="Panda"),
        "control_freq": 20,
        "reward_shaping": False,
        "has_renderer": False,
        "has_offscreen_renderer": False,
        "use_camera_obs": False,
        "ignore_done": True,
    }
    env_args = {"env_name": "Lift", "env_version": robosuite.__version__, "type": 1, "env_kwargs": settings}
    with h5py.File(args.output, "x") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps(env_args)  # now, since robosuite adds to the settings
        np.random.seed(args.seed)
        env = robosuite.make("Lift", seed=args.seed, **settings)
        names = [f"demo_{number}" for number in range(args.demos)]
        for name in names:
            model, arrays = play(env, Policy(args.noise))
            demo = data.create_group(name)
            demo.attrs.update(model_file=model, num_samples=len(arrays["actions"]))
            for key, values in arrays.items():
                demo[key] = np.array(values)
            print(f"{name}: {len(arrays['actions'])} steps, {'solved' if any(arrays['dones']) else 'failed'}")
        data.attrs["total"] = sum(demo.attrs["num_samples"] for demo in data.values())
        split = len(names) - len(names) // 4
        file["mask/train"] = np.array(names[:split], dtype="S")
        file["mask/valid"] = np.array(names[split:], dtype="S")


if __name__ == "__main__":
    main()
