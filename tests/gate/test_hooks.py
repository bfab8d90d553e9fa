"""Real commits, under pre-commit and prek, with the hooks installed from this repository's git URL."""

import os
import re
import shlex
import shutil

import pytest

from tests.interpreters import interpreter
from tests.specimens import add_walk, manifest, walk
from tests.workspace import BIN, Workspace

CODE, LOCK = "envs/walk/walk.py", "envs/walk/anarres.lock.json"
CONFIG = """
repos:
  - repo: {url}
    rev: {rev}
    hooks: [{{id: anarres-manifest}}, {{id: anarres-describe, args: {args}}}]
"""
either_runner = pytest.mark.parametrize("runner", ["pre-commit", "prek"])
heavy = pytest.mark.heavy


class Team(Workspace):
    """A repository whose people have Gymnasium on PATH, and of ours only the hook."""

    def __init__(self, root, home):
        super().__init__(root)
        others = [folder for folder in os.get_exec_path() if folder != str(BIN)]
        self.env |= {"PATH": os.pathsep.join([str(home / "bin"), *others])}
        self.env |= {"PRE_COMMIT_HOME": str(home / "pre-commit"), "PREK_HOME": str(home / "prek")}

    def accept(self):
        self.anarres("accept")

    def tries(self, *words, add=True, lands):
        if add:
            self.git("add", "-A")
        return self.git("commit", "-m", "change", *words, status=0 if lands else 1).output


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "bin").mkdir()
    (folder / "bin/python").write_text(f'#!/bin/sh\nexec {shlex.quote(str(BIN / "python"))} "$@"\n')
    (folder / "bin/python").chmod(0o755)
    (folder / "bin/uv").symlink_to(BIN / "uv")  # prek would download its own
    return folder


@pytest.fixture
def configure(release):
    def configure(team, *args):
        rev = release.git("rev-parse", "HEAD").stdout.strip()
        team.write(
            ".pre-commit-config.yaml", CONFIG.format(url=release.root.as_uri(), rev=rev, args=list(args))
        )

    return configure


@pytest.fixture
def team(tmp_path, home, runner, configure):
    """After its first commit, which went through the hooks."""
    made = Team(tmp_path / "équipe rl", home)
    made.git("init", "-q", "-b", "main")
    configure(made)
    made.execute(BIN / runner, "install")
    made.write("prizes.py", "PRIZE = 1.0\n")
    add_walk(made, top="import prizes", prize="prizes.PRIZE")
    made.accept()
    made.tries(lands=True)
    return made


@pytest.mark.heavy
@pytest.mark.parametrize("runner", ["pre-commit", pytest.param("prek", marks=heavy)])
def test_drift_blocks_a_commit_until_the_suggested_command_is_run(team):
    team.edit(CODE, "done", "finished")
    team.tries(lands=True)
    team.edit(CODE, "Discrete(size)", "Discrete(size + 1)")
    refusal = team.tries(lands=False)
    assert "breaking" in refusal and "5 → 6" in refusal
    team.execute("sh", "-c", re.search(r"run `(.* accept)`", refusal)[1])
    assert "git add" in team.tries(CODE, add=False, lands=False)  # the snapshot is written, not staged
    team.tries(lands=True)


@heavy
@either_runner
def test_a_compatible_change_is_written_and_lands_once_staged(team):
    team.write(CODE, walk(ids={"Walk-v0": {}, "Long-v0": {"size": 7}}))
    assert "Stage them" in team.tries("-a", add=False, lands=False)
    assert "Long-v0" in (team / LOCK).read_text()
    team.tries("-a", add=False, lands=True)


@heavy
@either_runner
def test_only_what_is_staged_is_judged(team):
    team.edit(CODE, "done", "finished")
    team.git("add", CODE)
    team.edit(CODE, "Discrete(2)", "Discrete(3)")
    team.write("envs/draft/anarres.toml", "not yet a manifest")
    team.tries(add=False, lands=True)
    team.git("add", CODE)
    team.edit(CODE, "Discrete(3)", "Discrete(2)")
    assert "breaking" in team.tries(add=False, lands=False)


@heavy
@either_runner
def test_part_of_a_change_lands_by_the_way_that_accept_gives(team):
    team.edit("prizes.py", "1.0", "2.0")
    team.git("add", "prizes.py")
    team.edit(CODE, "steps=30", "steps=40")
    assert "`git stash --keep-index`" in team.anarres("accept").stdout
    team.git("stash", "--keep-index")
    team.accept()
    team.git("add", LOCK)
    team.tries(add=False, lands=True)
    team.git("stash", "pop")
    team.tries(lands=True)


@heavy
@either_runner
def test_a_shared_module_that_changes_or_goes_blocks_the_commit(team):
    team.edit("prizes.py", "1.0", "2.0")
    assert "reward first differs" in team.tries("-a", add=False, lands=False)
    team.git("rm", "-qf", "prizes.py")
    assert "No module named 'prizes'" in team.tries(add=False, lands=False)


@heavy
@either_runner
def test_an_untracked_snapshot_or_module_is_missed(team):
    team.write("extra.py", "")
    add_walk(team, "envs/él an", top="import extra")
    team.git("add", "envs")
    team.accept()
    refusal = team.tries(add=False, lands=False)
    team.execute("sh", "-c", re.search(r"Run: (git add .*)", refusal)[1])
    team.tries(add=False, lands=True)
    assert team.git("status", "--porcelain").stdout == ""


@heavy
@either_runner
def test_an_environment_may_be_renamed_or_removed_but_not_half(team):
    team.git("mv", "envs/walk", "envs/stroll")
    team.tries(lands=True)
    team.git("rm", "-q", "envs/stroll/anarres.toml")
    assert "anarres.toml is gone" in team.tries(lands=False)
    team.accept()
    assert not (team / "envs/stroll/anarres.lock.json").exists()
    team.tries(lands=True)


@heavy
@either_runner
def test_a_worktree_is_judged_by_its_own_files(team, tmp_path, home):
    team.git("worktree", "add", "-q", tmp_path / "second")
    second = Team(tmp_path / "second", home)
    second.edit("prizes.py", "1.0", "2.0")
    assert "behavior" in second.tries("-a", add=False, lands=False)
    second.accept()
    second.tries("-a", add=False, lands=True)


@heavy
@either_runner
def test_two_environments_have_their_own_interpreters(team):
    add_walk(team, "envs/old", top="assert gym.__version__ == '0.26.3'")
    venv = os.path.dirname(os.path.dirname(interpreter("gymnasium==0.26.3", python="3.10")))
    (team / "envs/old/.venv").symlink_to(venv)
    team.write(".gitignore", ".venv\n")
    team.accept()
    shutil.rmtree(team / ".anarres")
    team.tries(lands=True)
    team.edit("envs/old/walk.py", "1.0", "3.0")
    assert "reward first differs" in team.tries(lands=False)


@heavy
@either_runner
def test_traces_past_the_budget_are_listed_as_left_to_ci(team, configure):
    configure(team, "--trace-budget", "0")
    team.edit("prizes.py", "1.0", "2.0")
    assert "left to CI" in team.tries(lands=True)
    team.anarres("check", status=1)


def test_the_manifest_check_lists_every_problem_and_runs_nothing(workspace):
    add_walk(workspace, "a", top="open('ran', 'w')")
    workspace.write("b/anarres.toml", manifest("a", uri="gone.py").replace('"MIT"', '"ours"'))
    workspace.write("c/anarres.toml", manifest("c").replace('r = "gymnasium"', 'r = "gymnasum"'))
    output = workspace.anarres("check", "--manifests-only", status=1).stdout
    for expected in (
        "b/anarres.toml:2: the id `a` is also that of a/anarres.toml",
        "b/anarres.toml:9: the source `gone.py` is missing",
        "b/anarres.toml:11: `ours` is not an SPDX",
        "c/anarres.toml:4: the adapter `gymnasum` is not built in",
        "Did you mean `gymnasium`?",
    ):
        assert expected in output
    assert not (workspace / "ran").exists()
