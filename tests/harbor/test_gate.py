"""The gate on Harbor tasks, with neither Harbor nor Docker."""

import json
import shutil
import time

import pytest

from anarres_adapters.formats.harbor import drift as harbor_drift
from anarres_adapters.formats.harbor.settings import TaskToml
from tests.drift_rules import rules_in
from tests.harbor.specimens import DOCKERFILE, SETTINGS, adopt, script, write_task
from tests.workspace import REPOSITORY, Workspace

STEP = '[[steps]]\nname = "first"\n'
NAMED = '[task]\nname = "org/name"\n'
# Name: the task before and after, and the one finding's severity, rule and words.
CHANGES = {
    "instruction": ({}, {"instruction": "Wave."}, ("behavior", "task-instruction", "instruction changed")),
    "test": ({}, {"more": {"tests/cases.py": ""}}, ("behavior", "task-verifier", "verifier changed")),
    "judge": ({}, {"settings": SETTINGS + '[verifier.env]\nA = "b"'}, ("behavior", "task-verifier", "")),
    "dockerfile": ({}, {"dockerfile": DOCKERFILE + "USER x"}, ("behavior", "task-image", "image changed")),
    "prebuilt": ({}, {"settings": SETTINGS + 'docker_image = "x"'}, ("behavior", "task-image", "")),
    "mounted": (
        {"more": {"environment/docker-compose.yaml": "", "data/rows": "1"}},
        {"more": {"environment/docker-compose.yaml": "", "data/rows": "2"}},
        ("behavior", "task-image", ""),
    ),
    "timeout": (
        {},
        {"settings": SETTINGS.replace("60", "90", 1)},
        ("behavior", "task-timeouts", "`agent` 60 → 90"),
    ),
    "memory": (
        {},
        {"settings": SETTINGS.replace("memory_mb = 2048", 'memory = "4G"')},
        ("behavior", "task-resources", "`memory_mb` 2048 → 4096"),
    ),
    "network": (
        {},
        {"settings": SETTINGS + "allow_internet = false"},
        ("behavior", "task-network", 'default → "no-network"'),
    ),
    "workdir": ({}, {"settings": SETTINGS + 'workdir = "/"'}, ("behavior", "task-setup", "setup added")),
    "steps": ({}, {"settings": SETTINGS + STEP}, ("behavior", "task-steps", '["first"]')),
    "step-test": (
        {"settings": SETTINGS + STEP},
        {"settings": SETTINGS + STEP, "more": {"steps/first/tests/test.sh": ""}},
        ("behavior", "task-verifier", ""),
    ),
    "renamed": ({"settings": SETTINGS + NAMED}, {}, ("breaking", "task-name", "org/name")),
    "novel": ({}, {"settings": SETTINGS + "novel = 1"}, ("breaking", "unknown-change", "does not know")),
    "solution": ({}, {"solve": script("true")}, ("compatible", "task-solution", "solution changed")),
    "tags": (
        {},
        {"settings": SETTINGS + "[metadata]\nmade = 2020-01-01"},
        ("compatible", "task-description", ""),
    ),
}
RESPELLED = """\ufeff# Même tâche
version = "1.0"
artifacts = []


[environment]
memory = "2G"
cpus = 1.0
gpus = 0
os = "Linux"
allow_internet = true
build_timeout_sec = 600.0
mcp_servers = []

[environment.env]

[verifier]
timeout_sec = 60.0
environment_mode = "shared"

[agent]
timeout_sec = 60.0
""".replace("\n", "\r\n")


def drift(workspace, status=1):
    findings = workspace.json("check", status=status)["findings"]
    return [finding for finding in findings if finding["severity"] != "info"]


def entries(workspace):
    return json.loads((workspace / "tasks/anarres.lock.json").read_text())["entries"]


@pytest.fixture
def tasks(workspace):
    for name in ("a", "b", "c"):
        write_task(workspace, name)
    adopt(workspace)
    return workspace


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("changed"))
    workspace.git("init", "-q")
    for side, finish in enumerate((adopt, Workspace.commit)):
        for name, sides in CHANGES.items():
            write_task(workspace, name, **sides[side])
        finish(workspace)
    return drift(workspace)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_names_its_task_and_part(changed, name):
    severity, rule, words = CHANGES[name][2]
    [finding] = [finding for finding in changed if f"`{name}`" in finding["message"]]
    assert (finding["severity"], finding["rule"]) == (severity, rule)
    assert words in finding["message"]


def test_a_removed_task_breaks_and_a_new_one_is_compatible(tasks):
    shutil.rmtree(tasks / "tasks/b")
    write_task(tasks, "group/d", more={"tests/fixture/task.toml": "not a task"})
    tasks.commit()
    assert [(each["severity"], each["message"].split(".")[0]) for each in drift(tasks)] == [
        ("breaking", "`b`: removed"),
        ("compatible", "`group/d`: added"),
    ]


def test_old_spellings_defaults_and_ways_of_saving_are_no_change(tasks):
    write_task(tasks, "a", settings=RESPELLED, more={"README.md": "Notes."})
    tasks.commit()
    assert drift(tasks, status=0) == []


def test_an_artifact_or_a_hook_with_its_defaults_written_out_is_no_change():
    brief = TaskToml(b'artifacts = ["/a"]\nverifier.collect = [{command = "sync"}]')
    full = b"""
        artifacts = [{source = "/a", exclude = [], service = "main"}]
        verifier.collect = [{command = "sync", service = "main", timeout_sec = 60.0}]
    """
    assert TaskToml(full).values == brief.values != TaskToml(full.replace(b"main", b"api", 1)).values


def test_branches_that_edit_neighbouring_tasks_merge(tasks):
    for name in ("a", "b"):
        tasks.git("checkout", "-q", "-b", name, "main")
        write_task(tasks, name, instruction=f"Now {name}.")
        tasks.anarres("accept")
        assert tasks.git("diff", "--numstat", "--", "*.json").stdout == "1\t1\ttasks/anarres.lock.json\n"
        tasks.commit()
    tasks.git("merge", "-q", "a")
    assert drift(tasks, status=0) == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[agent\n", "task.toml:1: not valid TOML"),
        (SETTINGS.encode("utf-16"), "Save it as UTF-8"),
        ("agent = 3", "`agent` must be a table"),
        (SETTINGS + 'memory = "1G"', "disagree"),
    ],
    ids=["syntax", "utf-16", "shape", "two-spellings"],
)
def test_an_unreadable_task_is_one_error_that_names_it(tasks, settings, words):
    write_task(tasks, "b", settings=settings)
    [finding] = drift(tasks)
    assert finding["severity"] == "error"
    assert finding["message"].startswith("`b`") and words in finding["message"]


def test_accepting_one_task_leaves_the_envelope_and_the_other_task(tasks):
    for name in ("a", "b"):
        write_task(tasks, name, instruction="Other.")
    tasks.anarres("accept", "--only", "a", status=None)
    assert [finding["message"] for finding in drift(tasks)] == ["`b`: instruction changed."]
    assert tasks.git("diff", "--name-only", "--", "*.describe.json").stdout == ""


def test_variables_reach_the_snapshot_neither_expanded_nor_as_written(workspace):
    write_task(workspace, "a", settings=SETTINGS + '[environment.env]\nA = "${FROM_HOST}"\nB = "sk-literal"')
    workspace.env["FROM_HOST"] = "sk-expanded"
    adopt(workspace)
    assert "sk-" not in json.dumps(entries(workspace)) and "setup" in entries(workspace)["a"]
    workspace.env["FROM_HOST"] = "another"
    workspace.anarres("check", "--no-cache")


def test_an_edit_to_a_folder_that_tasks_link_to_changes_them(workspace):
    workspace.write("images/base/Dockerfile", DOCKERFILE)
    write_task(workspace, "a", dockerfile=None)
    (workspace / "tasks/a/environment").symlink_to("../../images/base")
    adopt(workspace)
    workspace.anarres("check")
    workspace.write("images/base/Dockerfile", "FROM other\n")
    assert [finding["message"] for finding in drift(workspace)] == ["`a`: image changed."]


def test_a_source_may_be_one_task_and_the_interface_gate_keeps_no_digests(workspace):
    workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"\n')
    write_task(workspace, ".")
    adopt(workspace)
    assert {name: sorted(entry) for name, entry in entries(workspace).items()} == {
        "task": ["network", "resources", "timeouts"]
    }


@pytest.mark.heavy
def test_stored_digests_of_many_tasks_miss_no_edit_addition_or_removal(workspace):
    for number in range(210):
        write_task(workspace, f"t{number:03}")
    time.sleep(0.05)  # so that every digest is old enough to be kept
    adopt(workspace)
    workspace.anarres("check")
    workspace.edit("tasks/t100/instruction.md", "hello", "howdy")
    assert [finding["message"] for finding in drift(workspace)] == ["`t100`: instruction changed."]
    write_task(workspace, "t000-new", instruction="New.")
    workspace.git("add", "-A")
    (workspace / "tasks/t209/solution/solve.sh").unlink()
    stored = workspace.json("check", status=1)
    assert len(stored["findings"]) == 4
    assert stored == workspace.json("check", "--no-cache", status=1)


def test_real_task_files_hold_nothing_unknown(workspace, shared):
    samples = sorted((shared / "samples/harbor").glob("*.task.toml"))
    for sample in samples:
        write_task(workspace, sample.name, settings=sample.read_text())
    adopt(workspace)
    found = entries(workspace)
    assert len(found) == len(samples) > 5
    assert not any("unknown" in entry for entry in found.values())
    assert found["multi-step.task.toml"]["timeouts"]["steps.implement.agent"] == 90


def test_the_example_matches_its_snapshot_and_its_pin(workspace):
    shutil.copytree(REPOSITORY / "examples/harbor-tasks", workspace / "harbor-tasks")
    assert workspace.json("check") == {"ok": True, "findings": []}


def test_the_docs_list_every_rule():
    page = (REPOSITORY / "docs/harbor.md").read_text()
    for rule in rules_in(harbor_drift):
        assert f"| `{rule.name}` | {rule.severity} | {rule.when} |" in page


def test_an_executable_bit_counts_where_harbor_does_not_set_it_and_git_trusts_it(workspace):
    write_task(workspace, "greet", more={"tests/helper.sh": "true"})
    adopt(workspace)
    (workspace / "tasks/greet/tests/test.sh").chmod(0o755)
    workspace.anarres("check")
    (workspace / "tasks/greet/tests/helper.sh").chmod(0o755)
    assert "verifier changed" in workspace.anarres("check", status=1).stdout
    workspace.git("config", "core.fileMode", "false")
    workspace.anarres("check", "--no-cache")
