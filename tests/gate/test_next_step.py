"""Each command ends with the next one, and that one works."""

import shlex
import shutil

from tests.specimens import add_walk, walk
from tests.workspace import REPOSITORY


def last_line(done):
    return done.stdout.splitlines()[-1]


def to_add(workspace, cwd="."):
    """The files in the `git add` that `accept` ends with, having run it."""
    words = shlex.split(last_line(workspace.anarres("accept", cwd=cwd)))
    assert words[:3] == ["Next:", "git", "add"] and words[-3:] == ["&&", "git", "commit"]
    workspace.execute(*words[1:-3], cwd=cwd)
    return words[3:-3]


def test_accept_names_all_that_the_commit_needs_from_where_one_stands(workspace):
    add_walk(workspace, top="import prizes")
    workspace.write("prizes.py", "")
    workspace.write("notes.txt", "")
    workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"\n')
    assert "../prizes.py" in to_add(workspace, cwd="envs")
    assert workspace.git("ls-files", "--others", "-x", "__pycache__").stdout.count("envs/") == 0
    assert workspace.git("ls-files", "notes.txt", "pyproject.toml").stdout == "pyproject.toml\n"


def test_a_snapshot_that_covers_unstaged_edits_is_no_dead_end(workspace):
    add_walk(workspace)
    workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"\n')
    workspace.commit()
    workspace.write("envs/walk/walk.py", walk(top="# staged"))
    workspace.git("add", "-u")
    workspace.edit("envs/walk/walk.py", "Discrete(2)", "Discrete(3)")
    assert "git stash --keep-index" in workspace.anarres("accept").stdout
    workspace.git("add", "*.json")
    assert to_add(workspace) == ["envs/walk/walk.py"]


def test_a_folder_of_tasks_is_led_from_accept_to_pin(workspace):
    shutil.copytree(REPOSITORY / "examples/harbor-tasks", workspace / "tasks")
    (workspace / "tasks/anarres.lock.json").unlink()
    workspace.commit()
    assert last_line(workspace.anarres("inspect", "tasks")) == "Next: anarres accept tasks"
    assert last_line(workspace.anarres("check", status=1)) == "Next: `anarres accept`."
    workspace.write("tasks/greet/instruction.md", "Say it another way.")
    workspace.write("tasks/draft/task.toml", "")
    assert to_add(workspace) == ["tasks/anarres.lock.json", "tasks/greet/instruction.md"]
    checked = workspace.anarres("check")
    assert "git does not track them: draft/task.toml" in checked.stdout
    assert "`anarres pin && anarres run`" in last_line(checked)
    assert last_line(workspace.anarres("inspect", "tasks")) == "Next: anarres pin tasks"
    workspace.commit()
    (workspace / "tasks/anarres.toml").unlink()
    assert to_add(workspace) == [f"tasks/anarres.{name}" for name in ("describe.json", "lock.json", "toml")]
