"""The Action: its program directly, and the real `action.yml` under act."""

import json
import re
import shutil
import sys

import pytest
import yaml

from tests.harbor import sandbox
from tests.specimens import add_walk, drift, gated_walk, manifest
from tests.workspace import BIN, REPOSITORY, Workspace

CODE = "envs/walk/walk.py"
WORKFLOW = """
on: [push, pull_request, merge_group]
permissions: {{contents: read}}
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - run: cp -a "$CHECKOUT/." . && cp -a "$RELEASE" .action && echo .action >> .git/info/exclude
      - id: gate
        uses: ./.action
        with: {inputs}
      - if: always()
        env: {{OUTPUTS: "${{{{ toJSON(steps.gate.outputs) }}}}"}}
        run: echo "$OUTPUTS" > "$CHECKOUT/../outputs.json"
"""


def pull_request(commit):
    return {"pull_request": {"base": {"sha": commit}}}


def job(workspace, event=None, status=0, **inputs):
    files = {name: workspace.root.parent / name for name in ("event.json", "outputs", "summary.md")}
    for path in files.values():
        path.write_text("")
    files["event.json"].write_text(json.dumps(event or {}))
    variables = dict(
        zip(("GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"), files.values(), strict=True)
    )
    variables |= {f"ANARRES_INPUT_{name.upper()}": value for name, value in inputs.items()}
    variables |= {"RUNNER_TEMP": workspace.root.parent}
    done = workspace.execute(sys.executable, "-m", "anarres_hooks.action", status=status, env=variables)
    assert done.stderr == ""
    done.outputs = dict(line.split("=", 1) for line in files["outputs"].read_text().splitlines())
    done.summary = files["summary.md"].read_text()
    done.commands = [line for line in done.stdout.splitlines() if line.lstrip().startswith("::")]
    return done


def accepted_change(workspace):
    """The commit before a reward's sign was flipped and accepted."""
    gated_walk(workspace)
    base = workspace.git("rev-parse", "HEAD").stdout.strip()
    workspace.edit(CODE, "1.0", "-1.0")
    workspace.anarres("accept")
    workspace.commit()
    return base


@pytest.mark.heavy
def test_drift_is_annotated_on_its_line_and_the_patch_mends_it(workspace):
    gated_walk(workspace, "envs/a ré", ids={"A-v0": {}, "B-v0": {"size": 6}})
    workspace.anarres("check")
    workspace.edit("envs/a ré/walk.py", "Discrete(2)", "Discrete(size - 3)")
    add_walk(workspace, "envs/new")
    workspace.commit()
    done = job(workspace, status=1)
    assert (done.outputs["verdict"], done.outputs["breaking"], done.outputs["error"]) == ("fail", "1", "1")
    assert json.loads(done.outputs["changed-environments"]) == ["a ré", "new"]
    assert json.loads((workspace / done.outputs["report"]).read_text())["ok"] is False
    path, line = re.match(r"::error file=(.*),line=(\d+),title=a ré", done.commands[1]).groups()
    lines = (workspace / path).read_text().splitlines()
    assert '"action_space"' in lines[int(line) - 1] and '"B-v0"' in lines[int(line) - 3]
    assert "❌" in done.summary and "no base" in done.summary
    assert done.stdout.index("::error") < done.stdout.index("Making the same change for the `patch`")
    assert workspace.git("status", "--porcelain").stdout == ""
    workspace.git("apply", done.outputs["patch"])
    assert drift(workspace) == []


@pytest.mark.heavy
def test_an_accepted_change_stands_out_and_fails_only_when_asked(workspace):
    event = pull_request(accepted_change(workspace))
    done = job(workspace, event, fail_on="breaking")
    assert "Accepted under an unchanged version" in done.summary and "reward first differs" in done.summary
    assert [command.split()[0] for command in done.commands] == ["::warning"]
    assert done.stdout.index("Approved since the base") < done.stdout.index("reward first differs")
    assert job(workspace, event, fail_on="behavior", status=1).outputs["accepted"] == "1"


def test_a_removed_environment_is_breaking_and_a_moved_one_no_change(workspace):
    add_walk(workspace, "envs/doomed")
    gated_walk(workspace)
    workspace.git("mv", "envs/walk", "moved")
    workspace.git("rm", "-qr", "envs/doomed")
    workspace.commit()
    report = workspace.json("check", "--base", "HEAD~", "--fail-on", "breaking", status=1)
    assert [(each["environment_id"], each["severity"]) for each in report["accepted"]] == [
        ("doomed", "breaking")
    ]


@pytest.mark.heavy
def test_a_base_that_cannot_be_had_fails_only_if_something_rests_on_it(workspace):
    gated_walk(workspace)
    assert "no base" in job(workspace, {"before": "0" * 40}).summary
    assert "cannot be fetched" in job(workspace, {"before": "1" * 40}).summary
    assert "cannot be fetched" in job(workspace, {"before": "1" * 40}, fail_on="breaking", status=1).summary


def test_finding_no_manifest_is_a_failure(workspace):
    assert "no anarres.toml" in job(workspace, status=1).summary


def test_a_missing_interpreter_is_told_in_the_actions_own_words(workspace):
    assert "the input `python` names the interpreter" in job(workspace, python="gone/", status=1).stdout


def test_changed_since_without_harbor_names_a_way_that_a_workflow_has(workspace):
    shutil.copytree(REPOSITORY / "examples/harbor-tasks", workspace / "tasks")
    base = workspace.commit()
    workspace.write("tasks/greet/instruction.md", "Say it another way.")
    workspace.anarres("accept")
    error = job(workspace, changed_since=base, status=1).commands[0]
    assert "the `python` setting" in error and "--python" not in error


def test_what_an_environment_prints_or_is_named_stays_text(workspace):
    odd = "::error::x\n\n::set-output name=verdict::pass\r##[error] <img src=x> [link](x) \x1b[2J"
    add_walk(workspace, top=f"print({odd!r}); raise ValueError({odd!r})")
    workspace.write("envs/walk/anarres.toml", manifest(json.dumps(odd)[1:-1]))
    done = job(workspace, status=1)
    workspace.write("envs/walk/anarres.lock.json", '{"schema_version": "anarres-ci.lock.v1", "entries": {}}')
    workspace.write("envs/walk/anarres.describe.json", '{"schema_version": 1, "kind": "env"}')
    for run in (done, job(workspace, status=1)):
        assert len(run.commands) == 1 and run.commands[0].startswith("::error file=envs/walk/anarres.toml,")
        assert "##[" not in run.stdout and "\x1b" not in run.stdout + run.summary
        assert "<img" not in run.summary and "&lt;img" in run.summary
        assert "\n\n" not in run.summary.split("<table>")[1].split("</table>")[0]
        assert run.outputs["verdict"] == "fail"


def test_the_action_has_no_nested_action_and_zizmor_finds_nothing():
    steps = yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]
    assert not any("uses" in step or "${{" in step["run"] for step in steps)
    Workspace(REPOSITORY).execute(BIN / "zizmor", "--offline", "--persona=auditor", "action.yml", ".github")


def act(workspace, release, event_name, event, passes, **inputs):
    runner = Workspace(workspace.root.parent / "runner")
    runner.git("init", "-q")
    runner.write("gate.yml", WORKFLOW.format(inputs=json.dumps(inputs)))
    runner.write("event.json", json.dumps(event))
    runner.commit()
    done = runner.execute(
        *(BIN / "act", event_name, "-W", "gate.yml", "-e", "event.json", "-P", "ubuntu-latest=-self-hosted"),
        *("--no-cache-server", "--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
        *("--container-daemon-socket", "-", "--action-offline-mode", "--action-cache-path", runner / "cache"),
        *("--env", f"CHECKOUT={workspace.root}", "--env", f"RELEASE={release.root}"),
        env={"ACT_DISABLE_VERSION_CHECK": "1"},
        status=0 if passes else 1,
    )
    shutil.rmtree(runner.root)
    return json.loads((workspace.root.parent / "outputs.json").read_text()), done.output


@pytest.mark.heavy
class TestUnderAct:
    def test_clean(self, workspace, release):
        gated_walk(workspace)
        outputs, log = act(workspace, release, "push", {"before": "0" * 40}, passes=True)
        assert (outputs["verdict"], outputs["changed-environments"]) == ("pass", "[]")
        assert "no drift (1 checked)" in log

    def test_drifted(self, workspace, release):
        gated_walk(workspace)
        workspace.edit(CODE, "1.0", "-1.0")
        outputs, log = act(workspace, release, "push", {}, passes=False)
        assert (outputs["verdict"], outputs["behavior"]) == ("fail", "1") and outputs["patch"]
        assert "❌ Anarres: 1 behavior" in log

    def test_invalid(self, workspace, release):
        gated_walk(workspace)
        workspace.edit("envs/walk/anarres.toml", "license", "licence")
        outputs, log = act(workspace, release, "push", {}, passes=False)
        assert outputs["error"] == "1" and "file=envs/walk/anarres.toml,line=11" in log

    def test_accepted(self, workspace, release):
        event = pull_request(accepted_change(workspace))
        outputs, log = act(workspace, release, "pull_request", event, passes=True)
        assert outputs["accepted"] == "1" and "Accepted under an unchanged version" in log

    def test_shallow(self, workspace, release, tmp_path):
        event = pull_request(accepted_change(workspace))
        workspace.git("clone", "-q", "--depth=1", workspace.root.as_uri(), tmp_path / "shallow")
        outputs, _ = act(Workspace(tmp_path / "shallow"), release, "pull_request", event, passes=True)
        assert outputs["accepted"] == "1"

    def test_merge_queue(self, workspace, release):
        event = {"merge_group": {"base_sha": accepted_change(workspace)}}
        outputs, _ = act(workspace, release, "merge_group", event, passes=False, **{"fail-on": "behavior"})
        assert (outputs["verdict"], outputs["accepted"], outputs["behavior"]) == ("fail", "1", "0")


@pytest.mark.heavy
def test_changed_since_tries_the_harbor_tasks_that_a_pull_request_touched(workspace):
    box = sandbox.build()
    shutil.copytree(REPOSITORY / "examples/harbor-tasks", workspace / "tasks")
    settings = f"python = {json.dumps(box.python)}\nqualify = {json.dumps(box.words)}\n"
    workspace.write("pyproject.toml", f"[tool.anarres.environments.harbor-tasks]\n{settings}")
    workspace.env["PATH"] = f"{box.programs}:{workspace.env['PATH']}"
    event = pull_request(workspace.commit())
    assert "No task was qualified" in job(workspace, changed_since="base").summary
    workspace.write("tasks/greet/instruction.md", "Say it another way.")
    workspace.anarres("accept")
    assert "and so qualified: `greet`." in job(workspace, event, changed_since="base").stdout
    workspace.write("tasks/greet/solution/solve.sh", "#!/bin/sh\ntrue\n")
    workspace.anarres("accept")
    assert (
        "`greet`: quarantine (oracle_failed)"
        in job(workspace, event, changed_since="base", status=1).commands[0]
    )
