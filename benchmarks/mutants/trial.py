"""One environment's trial: trace it, then replay that trace on each edit of its code.

Run as `python -m benchmarks.mutants.trial JOB`. The edits exist only in the memory of a forked process.
"""

import ast
import builtins
import importlib
import importlib.machinery
import json
import random
import sys
from pathlib import Path

import gymnasium

from anarres_adapters.drift.traces import compare_traces, plan_of
from anarres_adapters.rollout.gym_env import GymEnv
from anarres_adapters.traces.trace import trace
from anarres_adapters.worker.isolation import isolated
from benchmarks.mutants import brute_force, edits


class Trial:
    def __init__(self, environment: str, modules: list[str], steps: int) -> None:
        self.environment, self.modules = environment, modules
        self.interface = _interface(self.make())
        self.trace = trace(lambda: GymEnv(self.make()), plan=None, search=True, deadline=None)
        self.log = brute_force.record(self.make, steps)

    def make(self):
        return gymnasium.make(self.environment, disable_env_checker=True)

    def sample(self, count: int, seed: int) -> list:
        found = [(name, *site) for name in self.modules for site in edits.mutations(_tree(name))]
        return random.Random(seed).sample(found, min(count, len(found)))

    def judge_mutant(self, mutant) -> dict:
        module, index, kind = mutant
        tree = _tree(module)
        edit = f"{module.rpartition('.')[2]} {edits.mutate(tree, index, kind)}"
        self._load({module: tree})
        if _interface(self.make()) != self.interface:
            return {"edit": edit, "verdict": "interface"}
        caught, real = bool(self._changes()), brute_force.differs(self.make, self.log)
        verdicts = {(1, 1): "caught", (0, 1): "missed", (1, 0): "trace only", (0, 0): "no effect"}
        return {"edit": edit, "verdict": verdicts[caught, real]}

    def judge_refactor(self, refactor) -> dict:
        trees = {name: edits.refactor(_tree(name), *refactor) for name in self.modules}
        if refactor[0] != "reformat" and all(
            ast.dump(trees[name]) == ast.dump(_tree(name)) for name in trees
        ):
            return {"edit": str(refactor), "verdict": "nothing to refactor"}
        vars(builtins).update(edits.ARITHMETIC)
        self._load(trees)
        changes = self._changes()
        return {"edit": f"{refactor} {changes}", "verdict": "false alarm" if changes else "quiet"}

    def _changes(self) -> list:
        replayed = trace(lambda: GymEnv(self.make()), plan=plan_of(self.trace), search=False, deadline=None)
        return [change.message for change in compare_traces(self.trace, replayed)]

    def _load(self, trees: dict) -> None:
        """Import the environment's package again, with these trees in place of their modules' files."""
        loader, original = importlib.machinery.SourceFileLoader, importlib.machinery.SourceFileLoader.get_code

        def get_code(self, name):
            return compile(trees[name], self.path, "exec") if name in trees else original(self, name)

        loader.get_code = get_code
        parts = self.modules[0].split(".")
        package = ".".join(parts[:3] if parts[0] == "gymnasium" else parts[:1])
        for name in [name for name in sys.modules if f"{name}.".startswith(f"{package}.")]:
            del sys.modules[name]


def _tree(module: str) -> ast.AST:
    return ast.parse(Path(importlib.import_module(module).__file__).read_text(encoding="utf-8"))


def _interface(env) -> list:
    spaces = env.observation_space, env.action_space
    return [repr(space).split(" at 0x")[0] for space in spaces]


def main() -> None:
    job = json.loads(sys.argv[1])
    trial = Trial(job["environment"], job["modules"], job["steps"])
    refactors = [(kind, seed) for kind in edits.REFACTORS for seed in range(job["refactors"])]
    results = [
        outcome.value or {"edit": f"{edit} {outcome.error}", "verdict": failed}
        for judge, todo, failed in [
            (trial.judge_mutant, trial.sample(job["mutants"], job["seed"]), "does not build"),
            (trial.judge_refactor, refactors, "false alarm"),
        ]
        for edit, outcome in isolated(judge, todo, timeout=30, jobs=1)
    ]
    Path(job["output"]).write_text(json.dumps(results), encoding="utf-8")


if __name__ == "__main__":
    main()
