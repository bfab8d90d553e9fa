"""A worker may print, hang, exit or crash; that costs one environment and leaves no process."""

import signal
import subprocess
import time

import psutil
import pytest

from anarres.common.threads import in_threads
from anarres.project.project import Project
from anarres.runner import workers
from tests.interpreters import interpreter
from tests.programs import compile_c
from tests.specimens import add_walk, drift, gated_walk, walk
from tests.workspace import BIN

LEAVES_CHILDREN = """
import subprocess
children = [subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)]
open("pids", "w").write(" ".join(str(child.pid) for child in children) + " " + str(__import__("os").getpid()))
"""
FAULTS = {
    "raises": ("raise ValueError('no licence')", "ValueError: no licence (at raises/walk.py:3)"),
    "exits": ("import sys; sys.exit(3)", "exit(3)"),
    "vanishes": (
        "import os; print('goodbye'); os._exit(4)",
        "status 4 before it had answered. It last printed:\n  goodbye",
    ),
    "segfaults": ("import ctypes; ctypes.string_at(0)", "signal 11"),
    "hangs": ("import time; time.sleep(600)", "no progress for 1 s"),
    "floods": ("while True: print('x' * 10000)", "no progress for 1 s"),
    "reads": ("input()", "EOFError"),
    "lacks": ("import no_such_simulator", f"{BIN}/python lacks it"),
}


def survivors(workspace):
    pids = [int(pid) for pid in (workspace / "pids").read_text().split()]
    processes = [process for process in psutil.process_iter() if process.pid in pids]
    return psutil.wait_procs(processes, timeout=10)[1]


@pytest.mark.heavy
def test_each_fault_costs_one_environment_with_a_message(workspace):
    for name, (code, _) in FAULTS.items():
        add_walk(workspace, name, top=code)
    add_walk(workspace, "noisy", top="import os; print('1 R{}'); os.write(1, b'\\xff' * 10**6)")
    limits = (f"[tool.anarres.environments.{name}]\ntimeout = 1\n" for name in ("hangs", "floods"))
    workspace.write("pyproject.toml", "".join(limits))
    output = workspace.anarres("accept", status=1).stdout.replace("\n" + " " * 14, "\n")
    for name, (_, cause) in FAULTS.items():
        assert cause in output.split(f"{name}\n")[1].split("\n\n")[0]
        assert not (workspace / name / "anarres.lock.json").exists()
    assert (workspace / "noisy/anarres.lock.json").exists()


def test_one_id_that_crashes_spares_the_others(workspace):
    gated_walk(workspace, ids={"A-v0": {}, "B-v0": {"size": 7}})
    workspace.edit(
        "envs/walk/walk.py", "self.size = size", "self.size = size if size < 7 else __import__('os').abort()"
    )
    (finding,) = drift(workspace)
    assert finding["severity"] == "error"
    assert finding["message"].startswith("`B-v0`: cannot be built: its process was killed by signal 6")


POOL = """
from concurrent.futures import ThreadPoolExecutor
POOL = ThreadPoolExecutor(2)
LEVELS = list(POOL.map(abs, range(8)))
"""
OPENMP = """
#include <omp.h>
int prize(void) {
    int sum = 0;
    #pragma omp parallel num_threads(2) reduction(+ : sum)
    sum += 1;
    return sum;
}
"""


def plays_with_threads(workspace, top, prize, *python):
    """Every command forks for each id, and `probe` again within that."""
    workspace.write("pyproject.toml", "[tool.anarres]\ntimeout = 60\n")
    add_walk(workspace, top=top, prize=prize, ids={"A-v0": {}, "B-v0": {"size": 4}})
    workspace.anarres("accept", *python)
    assert drift(workspace, "--no-cache", *python) == []
    workspace.anarres("pin")
    words = [
        "--policy",
        "random",
        "--policy-revision",
        "builtin:1",
        "-o",
        "out",
        *python,
        "--",
        "--tasks",
        "2",
    ]
    workspace.anarres("probe", "walk", *words)
    record = workspace.json("measure", "out")
    assert record["ready"] and {it["name"]: it["value"] for it in record["coordinates"]}["mean_return"] > 0
    workspace.edit("envs/walk/walk.py", "if done else 0.0", "if done else -1.0")
    assert {finding["rule"] for finding in drift(workspace, *python)} == {"trace-reward"}


@pytest.mark.heavy
def test_a_module_that_starts_a_thread_pool_just_works(workspace):
    plays_with_threads(workspace, POOL, "POOL.submit(abs, -1.0).result()")


@pytest.mark.heavy
def test_a_module_that_uses_openmp_at_import_just_works(workspace):
    compile_c(workspace, "sim.so", OPENMP, "-fopenmp")
    plays_with_threads(workspace, "import ctypes; SIM = ctypes.CDLL('./sim.so'); SIM.prize()", "SIM.prize()")


@pytest.mark.heavy
def test_a_module_that_uses_jax_at_import_just_works(workspace):
    top = "import jax, jax.numpy as jnp\nPRIZE = jax.jit(lambda x: x.sum())\nPRIZE(jnp.ones(3))"
    python = interpreter("gymnasium", "jax")
    plays_with_threads(workspace, top, "float(PRIZE(jnp.ones(5)))", "--python", python)


def test_no_process_outlives_the_command(workspace):
    add_walk(workspace, top=LEAVES_CHILDREN)
    workspace.anarres("accept")
    assert survivors(workspace) == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_a_killed_command(workspace, ending):
    for name in ("one", "two"):
        add_walk(
            workspace, name, top=LEAVES_CHILDREN + "import time; time.sleep(600)" if name == "one" else ""
        )
    command = subprocess.Popen(
        [BIN / "anarres", "accept"], cwd=workspace.root, env=workspace.env, stderr=subprocess.PIPE, text=True
    )
    while not ((workspace / "pids").exists() and (workspace / "pids").read_text()):
        assert command.poll() is None
        time.sleep(0.05)
    command.send_signal(ending)
    assert "Traceback" not in command.communicate(timeout=30)[1]
    assert survivors(workspace) == []


def test_users_code_gets_no_handle_on_git_or_the_job(workspace):
    add_walk(workspace, top="import os; assert not {'GIT_AUTHOR_NAME', 'GITHUB_OUTPUT'} & set(os.environ)")
    assert "updated" in workspace.anarres("accept", env={"GITHUB_OUTPUT": "outputs"}).stdout


def test_a_module_that_is_not_the_source_is_an_error(workspace):
    add_walk(workspace)
    (workspace / "envs/walk/walk.py").rename(workspace / "envs/walk/json.py")
    assert "not the source" in workspace.anarres("accept", status=1).stdout


def test_a_missing_interpreter_is_named(workspace):
    add_walk(workspace)
    assert "no/python" in workspace.anarres("check", "--python", "no/python", status=1).stderr


@pytest.mark.heavy
@pytest.mark.parametrize(("python", "library"), [("3.10", "gymnasium==0.26.3"), ("3.13", "gymnasium")])
def test_the_verdict_is_the_same_in_an_interpreter_with_nothing_of_ours(workspace, python, library):
    top = "import importlib.util, os; assert os.getenv('OURS') or not importlib.util.find_spec('pydantic')"
    add_walk(workspace, top=top)
    workspace.anarres("accept", env={"OURS": "1"})
    other = ["--python", interpreter(library, python=python)]
    assert drift(workspace, *other) == []
    workspace.write("envs/walk/walk.py", walk(top=top, prize="-1.0"))
    assert [finding["rule"] for finding in drift(workspace, *other)] == ["trace-reward"]


@pytest.mark.heavy
def test_a_missing_library_is_reported_with_the_interpreter_that_lacks_it(workspace):
    add_walk(workspace)
    bare = interpreter()
    output = workspace.anarres("accept", "--python", bare, status=1).stdout
    assert f"No module named 'gymnasium'. The interpreter {bare} lacks it" in output


def test_threads_that_ask_at_once_share_one_set_of_workers(workspace, monkeypatch):
    monkeypatch.setattr(workers, "Workers", lambda tree, real=workers.Workers: time.sleep(0.05) or real(tree))
    with Project.find(workspace.root) as project:
        assert len(set(in_threads(lambda _: project.workers, range(4), jobs=4))) == 1
