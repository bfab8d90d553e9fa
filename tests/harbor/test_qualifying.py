"""Repeats, stored results, choosing tasks, and choosing the sandbox."""

import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests.harbor.specimens import REWARD, SETTINGS, SOLVED, graded, init, script, write_task
from tests.workspace import BIN

pytestmark = pytest.mark.heavy

COUNTING = '''
"""An environment of the project's own, which notes each trial and tells it its number."""
import os
from anarres_adapters.formats.harbor.sandbox.bubblewrap import Bubblewrap

class Counting(Bubblewrap):
    def __init__(self, *arguments, tree, **options):
        scratch = options["trial_paths"].trial_dir
        super().__init__(*arguments, rootfs=tree, scratch=scratch, **options)

    @classmethod
    def preflight(cls, kwargs):
        assert os.environ["HARBOR_TELEMETRY"] == "0"

    async def start(self, force_build):
        with open(os.environ["TRIALS"], "a+") as trials:
            trials.seek(0)
            number = trials.read().split().count(self.environment_name)
            print(self.environment_name, file=trials)
        if os.path.exists(os.environ["TRIALS"] + ".outage"):
            raise ConnectionError("the engine is down")
        await super().start(force_build)
        await self.exec(f"echo {number} > /trial")
'''


@pytest.fixture
def qualify(project, sandbox):
    """Gives each task's status and reason, and the tasks that had trials."""
    project.write("counting.py", COUNTING)
    log = project.write("../trials", "")
    project.env |= {"TRIALS": str(log), "HARBOR_TELEMETRY": "1"}
    own = ["--sandbox", "counting:Counting", "--sandbox-option", f"tree={sandbox.rootfs}"]

    def run(*words, status=0):
        log.write_text("")
        once = [] if "--repeats" in words else ["--repeats", "1"]
        run.report = project.json("qualify", "tasks", "--", *own, *once, *words, status=status)
        verdicts = {task["task_id"]: (task["status"], task["reason"]) for task in run.report["tasks"]}
        return verdicts, set(log.read_text().split())

    return run


SOUND = ("sound", "not_probed")


def test_repeats_expose_what_a_mean_of_rewards_would_hide(project, qualify):
    write_task(project, "one-pass", test=graded('[ "$(cat /trial)" -gt 1 ] && exit'))
    write_task(project, "lucky-nop", test=graded('[ "$(cat /trial)" = 3 ] && echo hello > /app/greeting'))
    init(project)
    assert qualify()[0] == {"one-pass": SOUND, "lucky-nop": SOUND}
    flaky = ("repair", "flaky_verifier")
    assert qualify("--repeats", "4", status=1)[0] == {"one-pass": flaky, "lucky-nop": flaky}
    details = [task["detail"].splitlines()[0] for task in qualify.report["tasks"]]
    assert details == ["nop scored 0, 1", "oracle scored 1, nothing"]


def test_a_waiver_keeps_the_failure_in_sight_and_needs_no_new_trial(project, qualify):
    write_task(project, "lax", test=script(f"echo 1 > {REWARD}"))
    init(project)
    assert qualify(status=1)[0] == {"lax": ("quarantine", "noop_accepted")}
    assert qualify("--waive", "noop_fails") == ({"lax": ("sound", "waived")}, set())
    [check] = [each for each in qualify.report["qualification_checks"] if each["check_id"] == "noop_fails"]
    assert (check["status"], check["severity"]) == ("fail", "warning")
    assert qualify.report["tasks"][0]["detail"] == "nop scored 1"
    project.anarres("qualify", "tasks", "--", "--waive", "verifier_works", status=2)


def test_a_trial_gets_the_ignored_data_that_the_pin_covers(project, qualify):
    project.write(".gitignore", "*.csv\n")
    write_task(project, "a", test=graded("grep -q 1 /tests/cases.csv || exit"), more={"tests/cases.csv": "1"})
    init(project)
    assert qualify()[0] == {"a": SOUND}
    project.write("tasks/a/tests/cases.csv", "2")
    project.anarres("pin")
    assert qualify(status=1)[0]["a"][0] == "repair"


def test_a_verifier_that_goes_by_the_clock_is_flaky(project, qualify):
    write_task(
        project,
        "clock",
        test=script(
            f"{SOLVED} && echo $(($(date +%s%N) / 1000 % 2)) > {REWARD} && exit", f"echo 0 > {REWARD}"
        ),
    )
    init(project)
    assert qualify("--repeats", "25", status=1)[0] == {"clock": ("repair", "flaky_verifier")}
    checks = {check["check_id"]: check["status"] for check in qualify.report["qualification_checks"]}
    assert checks["verifier_timeless"] == "fail"


@pytest.mark.parametrize("pin", ["sha256", "git"])
def test_only_an_edited_task_is_tried_again(project, qualify, pin):
    def pin_now():
        commit = project.commit()
        revision = ["--revision", f"git:{commit}"] if pin == "git" else []
        project.anarres("init", "tasks", "--adapter", "harbor", "--license", "MIT", "--force", *revision)

    for name in ("a", "b"):
        write_task(project, name)
    pin_now()
    assert qualify() == ({"a": SOUND, "b": SOUND}, {"a", "b"})
    write_task(project, "b", solve=script("true"))
    pin_now()
    assert qualify(status=1) == ({"a": SOUND, "b": ("quarantine", "oracle_failed")}, {"b"})
    assert qualify(status=1)[1] == set()


def test_changed_since_tries_only_what_the_branch_touched(project, qualify):
    project.write("base/Dockerfile", "FROM debian\nWORKDIR /app\n")
    for name in ("edited", "edited-on-main", "lost-a-file", "removed", "same"):
        write_task(project, name, more={"tests/extra": ""})
    write_task(project, "linked", dockerfile=None)
    (project / "tasks/linked/environment").symlink_to("../../base")
    init(project)
    project.commit()
    assert qualify("--changed-since", "main") == ({}, set())
    project.git("branch", "work")
    write_task(project, "edited-on-main", instruction="Later.")
    project.commit()
    project.git("checkout", "-q", "work")
    write_task(project, "edited", instruction="Otherwise.")
    write_task(project, "new")
    project.write("base/Dockerfile", "FROM ubuntu\nWORKDIR /app\n")
    (project / "tasks/lost-a-file/tests/extra").unlink()
    shutil.rmtree(project / "tasks/removed")
    project.commit()
    project.anarres("pin")
    touched = {"edited", "linked", "lost-a-file", "new"}
    assert qualify("--changed-since", "main") == (dict.fromkeys(touched, SOUND), touched)


def test_an_outage_is_not_stored_and_a_variable_that_the_task_names_counts(project, qualify):
    settings = SETTINGS + '[solution.env]\nWORD = "${FROM_HOST}"\n'
    write_task(project, "a", settings=settings, solve=script("echo $WORD > greeting"))
    init(project)
    project.env["FROM_HOST"] = "hello"
    outage = project.write("../trials.outage", "")
    assert qualify(status=1)[0] == {"a": ("not_tried", "infrastructure_invalid")}
    outage.unlink()
    assert qualify()[0] == {"a": SOUND}
    project.env["FROM_HOST"] = "goodbye"
    assert qualify(status=1)[0] == {"a": ("quarantine", "oracle_failed")}


def test_trials_see_only_what_the_revision_covers_and_a_reward_can_be_chosen(project, qualify):
    rewards = 'echo \'{"a": %d, "b": 0}\' > /logs/verifier/reward.json'
    write_task(
        project, "a", test=graded("[ -e /tests/local ] && exit", passing=rewards % 1, failing=rewards % 0)
    )
    init(project)
    project.commit()
    project.write("tasks/a/tests/local", "")
    assert qualify("--reward-key", "a")[0] == {"a": SOUND}


def test_docker_is_the_default_and_without_an_engine_nothing_runs(project):
    write_task(project, "a", solve=script(f"touch {project / 'ran'}"))
    init(project)
    done = project.anarres("qualify", "tasks")
    assert "unknown  sandbox_ready" in done.output
    assert "Docker daemon is not running" in done.output and "--sandbox bubblewrap" in done.output
    assert set((project / "../bin/docker.calls").read_text().split()) == {"info"}
    assert not (project / "ran").exists()
    assert (
        "one of docker" in project.anarres("qualify", "tasks", "--", "--sandbox", "dokcer", status=1).output
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_command_leaves_no_process(project, sandbox, stop):
    write_task(project, "a", solve=script("setsid sleep 4321 &", "sleep 4321"))
    init(project)
    words = [BIN / "anarres", "qualify", "tasks", "--", *sandbox.words]
    with subprocess.Popen(words, cwd=project.root, env=project.env, stderr=subprocess.DEVNULL) as command:
        family, deadline = [], time.monotonic() + 120
        while sum(map(_is_sleeping, family)) < 2:
            assert command.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
            family = psutil.Process(command.pid).children(recursive=True)
        os.kill(command.pid, stop)
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def _is_sleeping(process):
    try:
        return process.cmdline() == ["sleep", "4321"]
    except psutil.Error:
        return False
