"""LFS pointers, empty submodules and sparse checkouts are neither drift nor a pass."""

import shutil

import pytest

from tests.gate.test_action import job
from tests.specimens import add_walk, drift, gated_walk, manifest
from tests.workspace import REPOSITORY, Workspace

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 3\n"
DATA = "tasks/greet/environment/data.bin"
FILE_URLS = ("-c", "protocol.file.allow=always")


def add_submodule(workspace, path, files):
    library = Workspace(workspace.root.parent / "library")
    library.git("init", "-q")
    for name, text in files.items():
        library.write(name, text)
    library.commit()
    workspace.git(*FILE_URLS, "submodule", "add", "-q", library.root, path)


def cloned(workspace):
    workspace.git("clone", "-q", ".", workspace.root.parent / "clone")
    return Workspace(workspace.root.parent / "clone")


def assert_refused(clone, advice):
    before = clone.git("status", "--porcelain").stdout
    (found,) = drift(clone)
    assert found["severity"] == "error" and advice in found["message"]
    assert advice in clone.anarres("accept", status=1).stdout
    assert clone.git("status", "--porcelain").stdout == before


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    origin = Workspace(tmp_path_factory.mktemp("tasks") / "origin")
    origin.git("init", "-q")
    shutil.copytree(REPOSITORY / "examples/harbor-tasks", origin / "tasks")
    origin.write(DATA, "abc")
    add_submodule(origin, "tasks/greet/tests/library", {"helper.sh": "true"})
    origin.commit()
    origin.anarres("pin")
    origin.anarres("accept")
    origin.commit()
    return origin


@pytest.mark.heavy
@pytest.mark.parametrize("advice", ["lfs: true", "submodules: recursive", "sparse-checkout"])
def test_a_folder_of_tasks_must_be_whole(tasks, tmp_path, advice):
    options = [] if "submodules" in advice else ["--recurse-submodules"]
    tasks.git(*FILE_URLS, "clone", "-q", *options, ".", tmp_path / "clone")
    clone = Workspace(tmp_path / "clone")
    if "lfs" in advice:
        clone.write(DATA, POINTER)
    elif "sparse" in advice:
        clone.git("sparse-checkout", "set", "tasks/greet")
    assert_refused(clone, advice)
    for command in ("pin", "qualify"):
        assert advice in clone.anarres(command, "tasks", status=1).stderr
    assert job(clone, status=1).outputs["patch"] == ""


@pytest.mark.heavy
def test_code_is_refused_only_for_a_pointer_that_it_reads(workspace):
    workspace.write("envs/walk/prize.txt", "abc")
    workspace.write("envs/walk/film.mp4", "abc")
    gated_walk(workspace, prize="float(len(open('envs/walk/prize.txt').read()))")
    workspace.write("envs/walk/film.mp4", POINTER)
    assert "checked without part of its source" in workspace.anarres("check").stdout
    workspace.write("envs/walk/prize.txt", POINTER)
    assert_refused(workspace, "prize.txt")
    workspace.write(".gitattributes", "prize.txt -filter")
    assert [found["severity"] for found in drift(workspace)] == ["behavior"]


@pytest.mark.heavy
def test_a_pinned_commit_gains_a_submodule_once_it_is_checked_out(workspace):
    add_submodule(workspace, "levels", {"1.txt": "", "2.txt": ""})
    gated_walk(
        workspace,
        top="import os\nPRIZE = len([n for n in os.listdir('levels') if n != '.git'])\nassert PRIZE",
        prize="float(PRIZE)",
    )
    workspace.write("envs/walk/anarres.toml", manifest(revision=f"git:{workspace.commit()}"))
    workspace.commit()
    clone = cloned(workspace)
    assert_refused(clone, "submodules: recursive")
    clone.anarres("qualify", "envs/walk", status=1)
    clone.git(*FILE_URLS, "submodule", "update", "-q", "--init")
    clone.anarres("qualify", "envs/walk")


@pytest.mark.heavy
def test_an_environment_outside_a_sparse_checkout_is_neither_passed_nor_removed(workspace):
    add_walk(workspace, "envs/other")
    gated_walk(workspace)
    workspace.edit("envs/other/anarres.toml", "draft-1", "draft-2")
    workspace.commit()
    workspace.git("sparse-checkout", "set", "--no-cone", "/*", "!/envs/other/anarres.toml")
    report = workspace.json("check", "--base", "HEAD~", status=1)
    assert [each["rule"] for each in report["findings"]] == ["incomplete-checkout"] and not report["accepted"]
    assert "not checked" in workspace.anarres("check", "--staged").stdout
    assert "not checked" in workspace.anarres("accept").stdout
    assert workspace.git("status", "--porcelain").stdout == ""
    assert drift(workspace, "envs/walk") == []
    workspace.git("sparse-checkout", "set", "--no-cone", "/*", "!/envs/other/anarres.lock.json")
    assert_refused(workspace, "sparse-checkout")
