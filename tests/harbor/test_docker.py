"""Real Harbor over a mock `docker`: an engine's failure is never a task's."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.harbor.specimens import DOCKERFILE, init, write_task
from tests.interpreters import interpreter
from tests.workspace import BIN

pytestmark = pytest.mark.heavy
SOUND = ("sound", "not_probed")


@pytest.fixture
def engine(project):
    """The mock's folder."""
    program = (Path(__file__).parent / "mock_docker.py").read_text()
    project.write("../bin/docker", f"#!{sys.executable} -IS\n{program}")
    folder = project.write("../engine/calls", "").parent.resolve()
    project.env["MOCK_DOCKER"] = str(folder)
    return folder


def qualify(project, status=0):
    report = project.json("qualify", "tasks", "--", "--repeats", "1", status=status)
    qualify.details = {task["task_id"]: task["detail"] for task in report["tasks"]}
    return {task["task_id"]: (task["status"], task["reason"]) for task in report["tasks"]}


@pytest.mark.parametrize("outage", ["dead-container", "engine-down"])
def test_an_outage_fails_the_command_blames_no_task_and_is_not_stored(project, engine, outage):
    write_task(project, "a")
    init(project)
    (engine / outage).touch()
    assert qualify(project, status=1) == {"a": ("not_tried", "infrastructure_invalid")}
    (engine / outage).unlink()
    assert qualify(project) == {"a": SOUND}


def test_the_engine_is_asked_before_the_first_trial_only_and_may_be_slow_once(project, engine):
    write_task(project, "a")
    write_task(project, "b")
    init(project)
    (engine / "slow-info").touch()
    assert qualify(project) == {"a": SOUND, "b": SOUND}
    assert (engine / "calls").read_text().splitlines().count('["info"]') == 2


def test_a_task_is_tried_again_when_its_base_image_changes_and_not_when_that_is_pruned(project, engine):
    def builds(images):
        (engine / "images").write_text(images)
        (engine / "calls").write_text("")
        assert qualify(project) == {"a": SOUND}
        return '"build"]' in (engine / "calls").read_text()

    write_task(project, "a")
    init(project)
    first, second = (f"debian:bookworm-slim sha256:{digit * 64}" for digit in "12")
    assert [builds(images) for images in (first, first, "", second)] == [True, False, False, True]


def test_a_failed_build_is_the_tasks_fault(project, engine):
    write_task(project, "a", dockerfile=DOCKERFILE + "RUN false\n")
    init(project)
    assert qualify(project, status=1) == {"a": ("repair", "build_failed")}
    assert qualify.details["a"].startswith('ERROR: process "/bin/sh -c false"')


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_removes_the_containers_of_separate_verifiers(project, engine, jobs):
    separate = '[verifier]\nenvironment_mode = "separate"\n'
    steps = '[[steps]]\nname = "First"\n[[steps]]\nname = "last"\n'
    instructions = {f"steps/{name}/instruction.md": "Go.\n" for name in ("First", "last")}
    write_task(project, "a", settings=separate + steps, more=instructions)
    write_task(project, "b", settings=separate)
    init(project)
    (engine / "hanging-verifier").touch()
    words = [BIN / "anarres", "qualify", "tasks", "--jobs", str(jobs)]
    with subprocess.Popen(words, cwd=project.root, env=project.env) as command:
        deadline = time.monotonic() + 180
        while len(list(engine.glob("*.hangs"))) < jobs:
            assert command.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        assert list(engine.glob("*__verifier__first.up"))
        command.send_signal(signal.SIGINT)
    assert list(engine.glob("*.up")) == []


def test_an_older_harbor_is_named_and_blames_no_task(project, engine):
    write_task(project, "a")
    init(project)
    python = interpreter("harbor==0.25.*", python="3.12")
    said = project.anarres("qualify", "tasks", "--python", python, status=1).output
    assert "has Harbor 0.25" in said and "harbor>=0.26" in said
    assert "repair" not in said and "TypeError" not in said
