import json
import shutil

import psutil
import pytest

from tests.openenv.conftest import EXAMPLE

pytestmark = pytest.mark.heavy

FIELD = 'description="Your guess.")'
EDITS = {
    "required": (FIELD, f"{FIELD}\n    why: str"),
    "optional": (FIELD, f"{FIELD}\n    why: str = ''"),
    "reworded": ("Your guess.", "A guess."),
    "wider": ("le=HIGHEST", "le=HIGHEST + 1"),
    "reward": ("reward=1.0", "reward=0.5"),
    "ending": ("done=left == 0", "done=left == 1"),
    "unseeded": ("random.Random(seed)", "random.Random()"),
    "spaceless": ("ge=0, le=GUESSES)", "ge=0, le=GUESSES)\n    note: str = ''"),
    "comment": ("HIGHEST = 15", "HIGHEST = 15  # 2**4 - 1"),
    "broken": ("import random", "import random, no_such_library"),
}
FOUND = {
    "required": {("breaking", "action-narrowed")},
    "optional": {("compatible", "action-widened")},
    "reworded": {("compatible", "schema-reworded")},
    "wider": {("breaking", "action-space"), ("compatible", "action-widened")},
    "reward": {("behavior", "trace-reward")},
    "ending": {("behavior", "trace-ending")},
    "unseeded": {("behavior", "trace-unrepeatable")},
    "spaceless": {("compatible", "observation-narrowed"), ("behavior", "trace-observation")},
    "broken": {("error", "cannot-build")},
}


def findings(workspace, status):
    found = {}
    for finding in workspace.json("check", status=status)["findings"]:
        if finding["severity"] != "info":
            found.setdefault(finding["environment_id"], []).append(finding)
    return found


def rules(findings):
    return {name: {(each["severity"], each["rule"]) for each in found} for name, found in findings.items()}


def test_each_edit_to_the_committed_example_is_found_for_what_it_is(workspace, packages):
    for name, edit in EDITS.items():
        shutil.copytree(EXAMPLE, workspace / name)
        workspace.edit(f"{name}/anarres.toml", "guess-openenv", name)
        packages.edit(name, edit)
    found = findings(workspace, 1)
    assert rules(found) == FOUND
    assert "`action.why`: added, and required" in found["required"][0]["message"]
    assert "no_such_library" in found["broken"][0]["message"]
    assert "server/game.py:3" in found["broken"][0]["message"]

    workspace.anarres("accept", "spaceless", "required")
    workspace.anarres("check", "spaceless", "required")
    assert "error" in json.loads((workspace / "spaceless/anarres.describe.json").read_text())["env_spec"]


def test_a_verdict_is_reused_until_something_that_the_server_read_changes(workspace, packages):
    workspace.write("prize.txt", "1.0")
    packages.add("guess", ("reward=1.0", "reward=float(open('../prize.txt').read())"))
    workspace.anarres("accept")
    workspace.anarres("check")
    assert "1 of them unchanged" in workspace.anarres("check", env={"UNRELATED": "1"}).output
    workspace.write("prize.txt", "0.5")
    assert rules(findings(workspace, 1)) == {"guess": {("behavior", "trace-reward")}}


def test_a_tool_environments_contract_is_its_tools(workspace, packages):
    packages.add_tools()
    workspace.anarres("accept")
    (entry,) = json.loads((workspace / "desk/anarres.lock.json").read_text())["entries"].values()
    assert entry["tools"]["submit"]["input_schema"]["required"] == ["answer"]
    assert any("1.0" in episode["reward"] for episode in entry["trace"]["episodes"])
    packages.edit("desk", ("server/app.py", "answer: str", "answer: str, sure: bool"))
    (finding,) = findings(workspace, 1)["desk"]
    assert "`submit().sure`: added, and required" in finding["message"]


def test_a_package_loads_whichever_way_it_imports_itself(workspace, packages):
    packages.add("relative", ("server/app.py", "from server.game", "from ..server.game"))
    packages.add("some-clone", ("server/app.py", "from server.game", "from guess.server.game"))
    packages.add(
        "page", ("server/app.py", "import create_app", "import create_app, WebInterfaceManager as Page")
    )
    packages.edit("page", ("server/app.py", "app = ", "assert Page\napp = "))
    for name in ("relative", "some-clone", "page"):
        assert json.loads(workspace.anarres("describe", name).stdout)["env_spec"]["action_space"]


LOOKS_AROUND = """
import os, pathlib, sys

assert os.environ["GRADIO_ANALYTICS_ENABLED"] == "False" and os.environ["ENABLE_WEB_INTERFACE"] == "false"

@app.middleware("http")
async def note(request, answer):
    pathlib.Path("../address").write_text(f"{request.scope['server'][0]} {os.getpid()}")
    return await answer(request)
"""


def test_the_server_is_on_loopback_without_telemetry_and_is_stopped_even_when_it_hangs(workspace, packages):
    packages.add("guess", ("        self._state.step_count += 1", "        __import__('time').sleep(600)"))
    with open(workspace / "guess/server/app.py", "a") as app:
        app.write(LOOKS_AROUND)
    workspace.edit("pyproject.toml", "[tool.anarres]", "[tool.anarres]\ntimeout = 5")
    assert (
        "no progress"
        in workspace.anarres("accept", env={"GRADIO_ANALYTICS_ENABLED": "True"}, status=1).output
    )
    host, pid = (workspace / "address").read_text().split()
    assert host == "127.0.0.1" and not psutil.pid_exists(int(pid))


def test_the_oracle_leads_the_trace_to_a_reward_that_chance_would_miss(workspace, packages):
    edits = ("HIGHEST = 15", "HIGHEST = 2**20 - 1"), ("GUESSES = 4", "GUESSES = 20")
    packages.add("guess", *edits, ("halving.py", "8, 4", "2**19, 2**18"))
    with open(workspace / "pyproject.toml", "a") as settings:
        settings.write('[tool.anarres.environments.guess]\nqualify = ["--oracle", "halving:Halving"]\n')
    workspace.anarres("accept")
    packages.edit("guess", ("reward=1.0", "reward=0.5"))
    assert rules(findings(workspace, 1)) == {"guess": {("behavior", "trace-reward")}}


def test_the_trace_takes_up_moves_that_become_legal_after_the_start(workspace, packages):
    packages.add(
        "guess",
        ("ge=0, le=GUESSES)", "ge=0, le=GUESSES)\n    legal_actions: list[int] = [1, 9]"),
        ('hint="start",', 'hint="start", legal_actions=[1],'),
        ("reward=0.0", "reward=0.25 * (action.number == 9)"),
    )
    workspace.anarres("accept")
    packages.edit("guess", ("0.25", "0.5"))
    assert rules(findings(workspace, 1)) == {"guess": {("behavior", "trace-reward")}}


def test_what_an_import_draws_from_numpy_is_the_same_in_every_process(workspace, packages):
    drawn = ("GUESSES = 4", "GUESSES = 4\nPRIZE = __import__('numpy').random.rand()")
    packages.add("guess", drawn, ("reward=1.0", "reward=PRIZE"))
    assert "untraced" not in workspace.anarres("accept").output


def test_a_snapshot_holds_in_a_checkout_elsewhere(workspace, packages):
    field = (
        "ge=0, le=GUESSES)",
        "ge=0, le=GUESSES)\n    origin: str = __file__\n    run: str = str(uuid4())",
    )
    fresh_ids = ('hint="start",', 'hint="start", run=f"{uuid4()} T-{uuid4().hex[:8].upper()} {uuid4().hex}",')
    packages.add("guess", field, fresh_ids, ("import random", "import random\nfrom uuid import uuid4"))
    assert "untraced" not in workspace.anarres("accept").output
    assert str(workspace.root) not in (workspace / "guess/anarres.lock.json").read_text()
    workspace.root = workspace.root.rename(workspace.root.with_name("elsewhere"))
    assert workspace.json("check", "--no-cache")["findings"] == []


def test_the_application_runs_its_own_shutdown(workspace, packages):
    packages.add()
    with open(workspace / "guess/server/app.py", "a") as app:
        app.write('app.router.on_shutdown.append(lambda: open("../stopped", "w").close())\n')
    workspace.anarres("describe", "guess")
    assert (workspace / "stopped").exists()
