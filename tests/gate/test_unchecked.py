"""`unchecked` excuses what this machine lacks, and never a mistake in the code."""

import json
import shutil

import pytest

from tests.interpreters import interpreter
from tests.specimens import drift, manifest, walk
from tests.workspace import REPOSITORY

LACKS = {
    "Package": "import not_installed_simulator",
    "Wrapped": "try: import not_installed_simulator\nexcept ImportError: raise RuntimeError('see README')",
    "Optional": "cupy.zeros(3)",
    "Extension": "from pack import _native",
    "Library": "import ctypes; ctypes.CDLL('libabsent.so.1')",
    "Program": "import subprocess; subprocess.run(['absent-simulator'])",
    "Data": "open('data/weights.bin')",
    "Gpu": "raise RuntimeError('Found no NVIDIA driver on your system')",
    "Asserted": "cuda_is_available = False\nassert cuda_is_available",
    "Display": "raise type('NoSuchDisplayException', (Exception,), {})('None')",
    "Licence": "os.environ['ABSENT_LICENSE_FILE']",
    "Aborts": "print('GLFW: failed to open display'); os._exit(1)",
}
MISTAKES = {
    "Name": "cuda_devce",
    "Attribute": "gym.spaces.Discrete(2).no_gpu",
    "Key": "{}['no display']",
    "Argument": "gym.spaces.Discrete(m=2)",
    "Value": "int('five')",
    "OwnModule": "import helpres",
    "OwnSubmodule": "import pack.elsewhere",
    "OwnName": "from helpers import absent",
    "Deleted": "import former",
    "Syntax": "import broken",
    "Library": "import nmupy",
    "LibraryName": "from gymnasium import spacse",
    "Disguised": "try: import pack.elsewhere\nexcept ImportError: raise ImportError('needs a GPU')",
    "Asset": "open('envs/walk/asets.xml')",
}
UNCLEAR = {"Raises": "raise RuntimeError('the driver is not on the track')", "Exits": "os._exit(1)"}
CASES = {f"Lacks{name}-v0": code for name, code in LACKS.items()}
CASES |= {f"Wrong{name}-v0": code for name, code in MISTAKES.items()}
CASES |= {f"Unclear{name}-v0": code for name, code in UNCLEAR.items()}
ENTRY_POINTS = {"WrongClass-v0": "walk:Wlak", "WrongModule-v0": "wlak:Walk"}
IDS = {*CASES, *ENTRY_POINTS}


def write(workspace, is_broken):
    code = walk(top="import os\ntry: import not_installed_arrays as cupy\nexcept ImportError: cupy = None")
    for name, lines in CASES.items():
        body = "".join(f"    {line}\n" for line in lines.splitlines()) if is_broken else ""
        code += f"def make():\n{body}    return Walk()\ngym.register({name!r}, make)\n"
    for name, entry_point in ENTRY_POINTS.items():
        code += f"gym.register({name!r}, {entry_point if is_broken else 'walk:Walk'!r})\n"
    workspace.write("envs/walk/walk.py", code)


def project(workspace):
    workspace.write(
        "pyproject.toml", '[tool.anarres.environments.walk]\ngate = "interface"\nunchecked = ["*"]'
    )
    workspace.write(".gitignore", "data/\n")
    workspace.write("envs/walk/anarres.toml", manifest(uri="walk.py"))
    for name in ("helpers", "former", "pack/__init__"):
        workspace.write(f"envs/walk/{name}.py", "")
    workspace.write("envs/walk/broken.py", "def (")
    workspace.commit()
    (workspace / "envs/walk/former.py").unlink()


def named(report, rule):
    return {name for name in IDS for it in report["findings"] if it["rule"] == rule and name in it["message"]}


def starting(*prefixes):
    return {name for name in IDS if name.startswith(prefixes)}


@pytest.mark.heavy
def test_an_id_that_built_before_is_excused_only_for_what_the_machine_lacks(workspace):
    project(workspace)
    write(workspace, is_broken=False)
    workspace.anarres("accept")
    lock = (workspace / "envs/walk/anarres.lock.json").read_text()
    assert json.loads(lock)["entries"].keys() >= IDS
    write(workspace, is_broken=True)
    report = workspace.json("check", status=1)
    assert named(report, "unchecked") == starting("Lacks")
    assert named(report, "cannot-build") == starting("Wrong", "Unclear")
    assert "excuses only what this machine lacks" in workspace.anarres("accept", status=1).stdout
    assert (workspace / "envs/walk/anarres.lock.json").read_text() == lock


@pytest.mark.heavy
def test_an_id_that_never_built_is_excused_unless_its_code_is_wrong(workspace):
    project(workspace)
    write(workspace, is_broken=True)
    said = workspace.anarres("accept", status=1).stdout
    errors = [line for line in said.splitlines() if line.lstrip().startswith("error")]
    assert {name for name in IDS if any(name in line for line in errors)} == starting("Wrong")


@pytest.mark.heavy
def test_qualify_excuses_the_same_failures(workspace):
    project(workspace)
    write(workspace, is_broken=True)
    tasks = workspace.json("qualify", "envs/walk", status=1)["tasks"]
    assert {task["task_id"] for task in tasks if task["status"] == "repair"} == starting("Wrong")
    assert {task["task_id"] for task in tasks if task["status"] == "reserve"} == starting("Lacks", "Unclear")


@pytest.mark.heavy
@pytest.mark.parametrize("place", ["class ", "    def reset"], ids=["at-import", "in-a-session"])
@pytest.mark.parametrize(("line", "status"), [("import not_installed_simulator", 0), ("gpu_misspelt", 1)])
def test_an_openenv_package_is_excused_alike(workspace, place, line, status):
    shutil.copytree(REPOSITORY / "examples/guess-openenv", workspace / "guess")
    python = interpreter("openenv==0.10.*")
    settings = f'[tool.anarres.environments.guess-openenv]\npython = "{python}"\nunchecked = ["*"]\n'
    workspace.write("pyproject.toml", settings)
    code = (workspace / "guess/server/game.py").read_text()
    fault = f"{line}\n" if place == "class " else f"    def __init__(self):\n        {line}\n"
    workspace.write("guess/server/game.py", code.replace(place, fault + place, 1))
    workspace.anarres("pin", "guess")
    assert [finding["rule"] for finding in drift(workspace)] == ["cannot-build"] * status
    workspace.anarres("qualify", "guess", status=status)
