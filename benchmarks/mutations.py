"""How many changes to real environments' code the behaviour trace catches, and how often it cries wolf.

A mutant changes one constant, sign, comparison or `and`/`or` of an installed package. It counts if a long
brute-force comparison shows that it changes behaviour while the spaces stay as they were.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from anarres.common.terminal import table
from tests.interpreters import interpreter
from tests.workspace import REPOSITORY

REQUIREMENTS = ("gymnasium[mujoco,box2d]==1.4.0", "minigrid", "highway-env")
TARGET = 0.95


class Case(NamedTuple):
    environment: str
    modules: list[str]
    steps: int
    """Of brute force."""


def _gymnasium(environment: str, module: str, steps: int) -> Case:
    return Case(environment, [f"gymnasium.envs.{module}"], steps)


def _minigrid(environment: str, *modules: str) -> Case:
    names = [f"minigrid.{module}" for module in (*modules, "minigrid_env", "core.world_object")]
    return Case(f"minigrid:MiniGrid-{environment}-v0", names, 6_000)


def _highway(environment: str, *modules: str) -> Case:
    return Case(f"highway_env:{environment}", [f"highway_env.{module}" for module in modules], 300)


GROUPS = {
    "tuned on": [
        _gymnasium("CartPole-v1", "classic_control.cartpole", 20_000),
        _gymnasium("MountainCar-v0", "classic_control.mountain_car", 20_000),
        _gymnasium("Pendulum-v1", "classic_control.pendulum", 10_000),
        _gymnasium("FrozenLake-v1", "toy_text.frozen_lake", 20_000),
        _gymnasium("Taxi-v4", "toy_text.taxi", 20_000),
        _gymnasium("LunarLander-v3", "box2d.lunar_lander", 8_000),
        _gymnasium("Hopper-v5", "mujoco.hopper_v5", 4_000),
        _minigrid("DoorKey-5x5", "envs.doorkey"),
    ],
    "held out": [
        _gymnasium("Acrobot-v1", "classic_control.acrobot", 10_000),
        _gymnasium("MountainCarContinuous-v0", "classic_control.continuous_mountain_car", 20_000),
        _gymnasium("Blackjack-v1", "toy_text.blackjack", 10_000),
        _gymnasium("CliffWalking-v1", "toy_text.cliffwalking", 20_000),
        _gymnasium("BipedalWalker-v3", "box2d.bipedal_walker", 4_000),
        _gymnasium("Ant-v5", "mujoco.ant_v5", 3_000),
        _gymnasium("Reacher-v5", "mujoco.reacher_v5", 5_000),
        _minigrid("LavaGapS6", "envs.lavagap"),
        _minigrid("Fetch-6x6-N2", "envs.fetch"),
        _highway("merge-v0", "envs.merge_env", "vehicle.controller"),
    ],
}


def run(python: str, case: Case, mutants: int, refactors: int = 1, seed: int = 0) -> list[dict[str, str]]:
    """Each edit with its verdict."""
    paths = [str(REPOSITORY / folder) for folder in (".", "adapters", "core")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "results.json"
        job = case._asdict() | {
            "mutants": mutants,
            "refactors": refactors,
            "seed": seed,
            "output": str(output),
        }
        command = [python, "-W", "ignore", "-m", "benchmarks.mutants.trial", json.dumps(job)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{case.environment}: {done.stderr}")
        return json.loads(output.read_text(encoding="utf-8"))


def report(group: str, results: dict[str, list[dict[str, str]]]) -> None:
    columns = ["caught", "missed", "trace only", "no effect", "quiet", "false alarm"]
    counts = {name: Counter(result["verdict"] for result in found) for name, found in results.items()}
    print(table([group, *columns], [[name, *(count[c] for c in columns)] for name, count in counts.items()]))
    for name, found in results.items():
        for result in found:
            if result["verdict"] in ("missed", "false alarm"):
                print(f"  {result['verdict']}: {name}, {result['edit']}")
    total = sum(counts.values(), Counter())
    real, alarms = total["caught"] + total["missed"], total["false alarm"]
    print(
        f"{group}: caught {total['caught']} of {real} ({total['caught'] / max(real, 1):.1%}, "
        f"target {TARGET:.0%}); {alarms} false alarms in {alarms + total['quiet']} refactors (target 0)\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mutants", type=int, default=12, help="for each environment")
    parser.add_argument("--refactors", type=int, default=1, help="of each kind, for each environment")
    parser.add_argument("--seed", type=int, default=0, help="of the choice of mutants")
    parser.add_argument("--group", choices=GROUPS)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options, python = parser.parse_args(), interpreter(*REQUIREMENTS)

    def trial(case: Case) -> tuple[str, list[dict[str, str]]]:
        return case.environment, run(python, case, options.mutants, options.refactors, options.seed)

    with ThreadPoolExecutor(options.jobs) as pool:
        for group in [options.group] if options.group else GROUPS:
            report(group, dict(pool.map(trial, reversed(GROUPS[group]))))


if __name__ == "__main__":
    main()
