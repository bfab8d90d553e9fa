import hashlib
import pkgutil
import sys
import time
from importlib.metadata import version

import pytest

from anarres.common.threads import in_threads
from anarres.project.manifest import read_manifest
from anarres.project.project import Project
from anarres.project.revision import RefError, open_revision
from tests.harbor.specimens import init, write_task
from tests.specimens import add_walk, manifest, walk
from tests.workspace import Workspace

PROBE = ["--policy", "random", "--policy-revision", "builtin:1", "--json", "--force", "-o", "out"]


def revision(workspace, path):
    with Project.find(workspace.root) as project:
        return project.contents.revision(str(workspace / path))


def mean_return(workspace):
    measured = workspace.json("probe", "envs/walk", *PROBE, "--", "--tasks", "4")
    return next(each["value"] for each in measured["coordinates"] if each["name"] == "mean_return")


def test_a_file_is_its_sha256sum_and_a_folder_that_of_its_listing(workspace):
    add_walk(workspace)
    workspace.write("envs/walk/maps/a.txt", "a\n")
    digest = hashlib.sha256((workspace / "envs/walk/walk.py").read_bytes()).hexdigest()
    assert revision(workspace, "envs/walk/walk.py") == f"sha256:{digest}"
    listing = workspace.execute("sh", "-c", "sha256sum maps/a.txt walk.py | sha256sum", cwd="envs/walk")
    assert revision(workspace, "envs/walk") == f"sha256:{listing.stdout.split()[0]}"


def test_a_laptop_and_a_clean_clone_agree(workspace, tmp_path):
    add_walk(workspace)
    before = revision(workspace, "envs/walk")
    workspace.write(".gitignore", "*.log\n")
    workspace.commit()
    for litter in ("run.log", "notes.txt", "__pycache__/walk.cpython-311.pyc", "anarres.lock.json"):
        workspace.write(f"envs/walk/{litter}", "litter")
    workspace.git("clone", "-q", "-c", "core.autocrlf=true", ".", tmp_path / "clone")
    clone = Workspace(tmp_path / "clone")
    assert b"\r\n" in (clone / "envs/walk/walk.py").read_bytes()
    assert revision(workspace, "envs/walk") == revision(clone, "envs/walk") == before


def test_a_source_off_its_pin_is_refused_until_it_is_pinned(workspace):
    add_walk(workspace)
    workspace.anarres("pin")
    workspace.edit("envs/walk/walk.py", "1.0", "2.0")
    for words in (["qualify", "envs/walk"], ["probe", "envs/walk", *PROBE]):
        assert "anarres pin envs/walk" in workspace.anarres(*words, status=1).stderr
    workspace.anarres("pin")
    workspace.anarres("qualify", "envs/walk")


@pytest.mark.heavy
def test_our_outputs_inside_a_source_leave_its_pin_alone(workspace):
    add_walk(workspace)
    workspace.anarres("pin")
    workspace.anarres("probe", *PROBE, "--", "--tasks", "2", cwd="envs/walk")
    workspace.anarres("measure", "out", "-o", "record.json", cwd="envs/walk")
    workspace.commit()
    assert "stays at" in workspace.anarres("pin").stdout


@pytest.mark.heavy
def test_a_pinned_commit_is_opened_whatever_the_working_tree_holds(workspace):
    workspace.write("prizes.py", "PRIZE = 1.0\n")
    add_walk(workspace, top="import prizes", prize="prizes.PRIZE")
    commit = workspace.commit()
    workspace.write("envs/walk/anarres.toml", manifest(revision=f"git:{commit}"))
    pinned = mean_return(workspace)
    workspace.write("prizes.py", "PRIZE = 100.0\n")
    workspace.write("envs/walk/walk.py", walk(prize="-1.0"))
    assert mean_return(workspace) == pinned > 0
    assert "working tree differs" in workspace.anarres("qualify", "envs/walk").stderr
    newer = workspace.commit()
    workspace.anarres("pin")
    assert read_manifest(workspace / "envs/walk").revision == f"git:{newer}"
    assert mean_return(workspace) == -pinned


def test_an_installed_package_is_pinned_by_its_version(workspace):
    workspace.anarres(
        "init", "pole", "--adapter", "gymnasium", "--license", "MIT", "--uri", "gymnasium://CartPole-v1"
    )
    installed = f"pypi:gymnasium=={version('gymnasium')}"
    assert read_manifest(workspace / "pole").revision == installed
    workspace.edit("pole/anarres.toml", installed, "pypi:gymnasium==0.1")
    assert f"has {version('gymnasium')}" in workspace.anarres("qualify", "pole", status=1).stderr


def test_pin_repairs_a_moving_revision(workspace):
    add_walk(workspace)
    workspace.write("envs/walk/anarres.toml", manifest(revision="main"))
    workspace.anarres("pin")
    assert read_manifest(workspace / "envs/walk").revision == revision(workspace, "envs/walk")


def test_a_pinned_commit_is_opened_through_the_finder_of_an_editable_install(workspace, tmp_path):
    workspace.write("libs/prizes/__init__.py", "from prizes.values import PRIZE\n")
    workspace.write("libs/prizes/values.py", "PRIZE = 1.0\n")
    add_walk(workspace, top="import prizes", prize="prizes.PRIZE")
    workspace.write("envs/walk/anarres.toml", manifest(revision=f"git:{workspace.commit()}"))
    Workspace(tmp_path / "site").write(
        "sitecustomize.py",
        f"""
        import importlib.util, sys

        class Editable:
            def find_spec(name, path=None, target=None):
                if name == "prizes":
                    return importlib.util.spec_from_file_location(
                        name, {str(workspace / "libs/prizes/__init__.py")!r}
                    )

        sys.meta_path.append(Editable)
        """,
    )
    workspace.env["PYTHONPATH"] = str(tmp_path / "site")
    workspace.write("libs/prizes/values.py", "PRIZE = -1.0\n")
    assert mean_return(workspace) > 0


def test_qualify_suggests_no_probe_of_what_cannot_be_built_here(workspace):
    add_walk(workspace)
    workspace.edit("envs/walk/walk.py", "self.size = size", "raise OSError('no GPU')")
    workspace.write("pyproject.toml", '[tool.anarres.environments.walk]\nunchecked = ["*"]\n')
    said = workspace.anarres("qualify", "envs/walk").stdout
    assert "anarres probe" not in said and said.endswith("Next: anarres accept envs/walk\n")


def test_the_working_tree_and_two_refs_are_open_at_once_each_with_its_own_code(workspace):
    add_walk(workspace, top="from prizes import PRIZE")
    workspace.write("prizes.py", "PRIZE = 1.0\n")
    workspace.commit()
    workspace.git("tag", "paper")
    workspace.write("prizes.py", "PRIZE = 2.0\n")
    workspace.commit()
    workspace.write("prizes.py", "PRIZE = 3.0\n")
    with Project.find(workspace.root, sys.executable) as project:
        environment = project.environment(workspace / "envs/walk")
        sessions = [open_revision(environment, ref).session for ref in ("paper", "HEAD", None)]
        prizes = in_threads(lambda each: each.call(pkgutil.resolve_name, "walk:PRIZE"), sessions * 2, jobs=3)
        assert list(prizes) == [1.0, 2.0, 3.0] * 2
        read = [session.project_files()["prizes.py"] for session in sessions]
        assert len(set(read)) == 3 and read[2] == str(project.root / "prizes.py")
        with pytest.raises(RefError, match="the commit no/such-branch-at-all is not in this clone"):
            open_revision(environment, "no/such-branch-at-all")
    assert workspace.git("status", "--porcelain").stdout == " M prizes.py\n"


def test_a_result_that_is_stored_for_one_revision_is_no_hit_for_another(workspace):
    empty = workspace.commit()
    write_task(workspace, "a")
    init(workspace)
    workspace.commit()
    write_task(workspace, "b")
    workspace.commit()
    time.sleep(0.05)  # a file that has only just changed is not trusted to stay so

    def tasks(ref):
        session = open_revision(environment, ref).session
        names = session.remember("names", lambda: list(session.files(session.source["path"])))
        assert session.recall("names")
        return {name.partition("/")[0] for name in names}

    with Project.find(workspace.root) as project:
        environment = project.environment(workspace / "tasks")
        assert [tasks("HEAD~"), tasks(None), tasks("HEAD")] == [{"a"}, {"a", "b"}, {"a", "b"}]
        with pytest.raises(RefError, match="does not hold"):
            open_revision(environment, empty)
