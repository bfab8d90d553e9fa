"""`anarres run` on 50 environments, beside Snakemake and DVC with our own commands as their steps."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from anarres.project.pinning import pin
from anarres.project.project import Project
from benchmarks.timing import compile_ours
from tests.interpreters import interpreter
from tests.specimens import manifest, walk
from tests.workspace import BIN, Workspace

ENVIRONMENTS = 50
SETTINGS = '[tool.anarres.panels.walks]\nenvironments = ["*"]\npolicy = "random"\n'
VARIABLES = {"DVC_NO_ANALYTICS": "1", "DAGSTER_DISABLE_TELEMETRY": "1"}
QUALIFY = "anarres qualify envs/{0} --json > out/{0}.qualified.json"
PROBE = "anarres probe envs/{0} --policy random --policy-revision builtin:1 --force -o out/{0}"
MEASURE = "anarres measure out/{0} --force -o out/{0}.record.json"
DESIGN = "anarres design {0} --force -o out/design.json"
SNAKEFILE = f"""
rule design:
    input: expand("out/{{name}}.record.json", name=glob_wildcards("envs/{{name}}/walk.py").name)
    output: "out/design.json"
    shell: "{DESIGN.format("{input}")}"
rule qualify:
    input: "envs/{{name}}/walk.py", "envs/{{name}}/anarres.toml"
    output: "out/{{name}}.qualified.json"
    shell: "{QUALIFY.format("{wildcards.name}")}"
rule probe:
    input: "envs/{{name}}/walk.py", "out/{{name}}.qualified.json"
    output: "out/{{name}}/profile-input.json"
    shell: "{PROBE.format("{wildcards.name}")}"
rule measure:
    input: "out/{{name}}/profile-input.json"
    output: "out/{{name}}.record.json"
    shell: "{MEASURE.format("{wildcards.name}")}"
"""
LOAD = """
import time
began = time.perf_counter()
import dagster
imported = time.perf_counter()
from dagster_anarres import build_definitions
build_definitions().get_repository_def().load_all_definitions()
print(imported - began, time.perf_counter() - imported)
"""


def names(count: int) -> list[str]:
    return [f"walk-{number:03}" for number in range(count)]


def write_project(folder: Path, count: int) -> Workspace:
    workspace = Workspace(folder)
    workspace.env |= VARIABLES
    for variable in ("DAGSTER_HOME", "PYTHONDONTWRITEBYTECODE"):
        workspace.env.pop(variable, None)
    workspace.git("init", "-q")
    workspace.write("pyproject.toml", SETTINGS)
    workspace.write(".gitignore", "out/\n.snakemake/\n__pycache__/\n")
    for number, name in enumerate(names(count)):
        workspace.write(f"envs/{name}/walk.py", walk(prize=f"{number + 1}.0"))
        workspace.write(f"envs/{name}/anarres.toml", manifest(name))
    workspace.anarres("pin")
    workspace.commit()
    (workspace / "out").mkdir()
    return workspace


def dvc_stages() -> dict[str, object]:
    def stage(command: str, deps: list[str], out: str) -> dict[str, object]:
        return {"cmd": command, "deps": deps, "outs": [out]}

    stages: dict[str, object] = {}
    for name in names(ENVIRONMENTS):
        source, out = [f"envs/{name}/walk.py", f"envs/{name}/anarres.toml"], f"out/{name}"
        stages[f"qualify-{name}"] = stage(QUALIFY.format(name), source, f"{out}.qualified.json")
        stages[f"probe-{name}"] = stage(PROBE.format(name), [*source, f"{out}.qualified.json"], out)
        stages[f"measure-{name}"] = stage(MEASURE.format(name), [out], f"{out}.record.json")
    records = [f"out/{name}.record.json" for name in names(ENVIRONMENTS)]
    return stages | {"design": stage(DESIGN.format(" ".join(records)), records, "out/design.json")}


def timed(workspace: Workspace, words: list[object]) -> float:
    began = time.perf_counter()
    workspace.execute(*words)
    return time.perf_counter() - began


def timed_within(workspace: Workspace, words: list[object], limit: float) -> float:
    """The limit itself if it took longer, in which case it is interrupted."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        words, cwd=workspace.root, env=workspace.env, start_new_session=True, **quiet
    ) as child:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if child.wait(limit):
                raise SystemExit(f"{words} failed")
            return time.perf_counter() - began
        os.killpg(child.pid, signal.SIGINT)
    return limit


def edited(workspace: Workspace, prize: int) -> Workspace:
    folder = workspace / "envs" / names(1)[0]
    (folder / "walk.py").write_text(walk(prize=f"{prize}.5"))
    with Project(workspace.root.resolve()) as project:
        pin(project, folder)
    return workspace


def tell(case: str, seconds: dict[str, float], target: float, stopped_at: float | None = None) -> None:
    ours = seconds.pop("anarres")
    peers = []
    for name, value in seconds.items():
        over = "over " if value == stopped_at else ""
        peers.append(f"{name} {over}{value:.2f} s, so {over}{value / ours:.1f}× faster")
    print(f"run, {case}: {ours:.2f} s; {'; '.join(peers)} (target {target:g}×)", flush=True)


def against_peers(scratch: Path) -> None:
    snakemake = Path(interpreter("snakemake")).with_name("snakemake")
    dvc = Path(interpreter("dvc")).with_name("dvc")
    commands: dict[str, list[object]] = {
        "anarres": [BIN / "anarres", "run"],
        "Snakemake": [snakemake, "--cores", "all", "--quiet", "all"],
        "DVC": [dvc, "repro", "--quiet"],
    }
    projects = {name: write_project(scratch / name, ENVIRONMENTS) for name in commands}
    projects["Snakemake"].write("Snakefile", SNAKEFILE)
    theirs = projects["DVC"]
    theirs.env["DVC_SITE_CACHE_DIR"] = str(scratch / "dvc-site")
    theirs.execute(dvc, "init", "--quiet")
    theirs.write(".dvc/config", "[core]\nanalytics = false\ncheck_update = false\n")
    theirs.write("dvc.yaml", json.dumps({"stages": dvc_stages()}))

    cold = {name: timed(projects[name], commands[name]) for name in ("anarres", "Snakemake")}
    # DVC runs one stage at a time, for minutes. Well past the target it stops, and takes Snakemake's outputs.
    limit = 3 * cold["anarres"]
    tell("everything cold", cold | {"DVC": timed_within(theirs, commands["DVC"], limit)}, 2, limit)
    shutil.rmtree(theirs / "out")
    shutil.copytree(projects["Snakemake"] / "out", theirs / "out")
    theirs.execute(dvc, "commit", "--force", "--quiet")

    idle = {name: min(timed(projects[name], words) for _ in range(3)) for name, words in commands.items()}
    tell("nothing to do", idle, 3)
    one = {
        name: min(timed(edited(projects[name], prize), words) for prize in range(2))
        for name, words in commands.items()
    }
    tell("one environment edited", one, 1)
    paths = [".anarres/records/walk-000/random.json", "out/walk-000.record.json", "out/walk-000.record.json"]
    if (
        len({(project / path).read_text() for project, path in zip(projects.values(), paths, strict=True)})
        > 1
    ):
        raise SystemExit("the three disagree on a record")


def main() -> None:
    compile_ours()
    with tempfile.TemporaryDirectory() as scratch:
        against_peers(Path(scratch))
        large = write_project(Path(scratch, "large"), 500)
        runs = [large.execute(sys.executable, "-c", LOAD).stdout.split() for _ in range(2)]
        importing, loading = min((tuple(map(float, run)) for run in runs), key=sum)
        print(
            f"definitions, 500 environments: {loading:.2f} s (target 2 s), "
            f"after {importing:.2f} s to import Dagster"
        )


if __name__ == "__main__":
    main()
