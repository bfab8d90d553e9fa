"""Files that are kept with a result, and the stat cache."""

import hashlib
import os
import sys
import time

import pytest

from anarres.project.project import Project
from anarres.store import prune, stat_cache
from tests.specimens import add_walk

FILES = {"transcripts/0.jsonl": b'{"role": "user"}\n', "frame.png": b"\x89PNG\0\xff", "empty": b""}


@pytest.mark.parametrize("store", ["", "elsewhere", "memory://"])
def test_files_stay_with_their_result_until_it_is_pruned(workspace, monkeypatch, store):
    monkeypatch.setenv("ANARRES_STORE", store and f"{store}{workspace.root.parent.name}")
    add_walk(workspace)

    def session():
        return Project.find(workspace.root, sys.executable).environment(workspace / "envs/walk").session()

    def pruned(before):
        prune.remove(backend, names := prune.unneeded(backend, (), before))
        return len(names)

    backend = session().project.store.backend
    session().keep("old", 1, files={"old": b"old", "shared": FILES["frame.png"]})
    between = time.time()
    session().keep("new", 2, files=FILES)
    assert session().recall("new").files == {}  # they are read only when asked for
    assert pruned(between) == 3  # the old result, its value and its own file
    assert session().recall("old") is None
    assert session().recall("new", with_files=True).files == FILES

    backend.write(f"blobs/{hashlib.sha256(FILES['frame.png']).hexdigest()}", b"damaged")
    assert session().recall("new", with_files=True) is None and session().recall("new").value == 2
    session().keep("new", 2, files=FILES)
    assert session().recall("new", with_files=True).files == FILES
    assert pruned(time.time()) == 6  # two results, their value and three files
    assert session().recall("new") is None and pruned(time.time()) == 0


@pytest.mark.heavy
def test_a_repeated_probe_writes_its_folder_from_the_store(workspace):
    def probe(output):
        words = ["--policy", "random", "--policy-revision", "builtin:1", "-o", output, "--", "--tasks", "4"]
        done = workspace.execute(
            sys.executable, "-X", "importtime", "-m", "anarres_cli", "probe", "walk", *words
        )
        return {path.name: path.read_bytes() for path in output.iterdir()}, "pyarrow" in done.stderr

    add_walk(workspace)
    time.sleep(0.05)
    first, was_assembled = probe(workspace.root.parent / "first")
    assert was_assembled and probe(workspace.root.parent / "second") == (first, False)
    (workspace / ".anarres/store/blobs" / hashlib.sha256(first["attempts.parquet"]).hexdigest()).unlink()
    assert probe(workspace.root.parent / "third") == (first, True)


@pytest.mark.parametrize("count", [5, 1200])
def test_only_a_file_that_changed_is_read_again(workspace, monkeypatch, count):
    def revision(cache=True):
        time.sleep(0.05)  # a file that has only just changed is not trusted to stay so
        read.clear()
        with Project.find(workspace.root, cache=cache) as project:
            return project.contents.revision(str(project.root / "tasks"))

    read, real = [], stat_cache._read
    monkeypatch.setattr(stat_cache, "_read", lambda path: read.append(os.path.basename(path)) or real(path))
    paths = [workspace.write(f"tasks/{number}.txt", "a\r\n") for number in range(count)]
    workspace.write("tasks/record.json", '{"schema_version": "anarres.environment-profile.v1"}')
    (workspace / "tasks/link").symlink_to("nowhere")
    first = revision()
    assert (revision(), read) == (first, [])

    before = paths[1].stat()
    paths[1].write_bytes(b"b\r\n")
    os.utime(paths[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    paths[2].rename(workspace / "tasks/new.txt")
    paths[3].unlink()
    edited = revision()
    assert sorted(read) == ["1.txt", "new.txt"]
    assert first != edited == revision() == revision(cache=False)
