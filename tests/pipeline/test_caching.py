"""What `anarres run` computes, and what it reuses."""

import json
import os
import sys
import time

import pytest

from tests.pipeline.projects import TRIAL, chain, instance_of, repin, shown
from tests.specimens import manifest

COMPARISONS = ["both/comparison", "near-only/comparison"]
POLICY = """
[tool.anarres.policies.right]
policy = "right:act"
revision = "draft-1"

[tool.anarres.panels.steered]
environments = ["near"]
policy = "right"
args = ["--tasks", "8"]
"""


@pytest.mark.heavy
def test_the_first_run_computes_each_shared_step_once(first_run):
    workspace, report = first_run
    assert report["ok"] and report["reused"] == []
    assert sorted(report["computed"]) == sorted([*chain("far"), *chain("near"), *COMPARISONS])
    candidates = report["panels"]["both"]["comparison"]["candidates"]
    designed = workspace.json("design", *(candidate["path"] for candidate in candidates))
    assert [c["environment_id"] for c in candidates] == ["far", "near"]
    assert designed["candidates"] == candidates
    assert workspace.git("status", "--porcelain").stdout == ""


def test_a_record_is_that_of_probe_and_measure(warm, tmp_path):
    policy = ["--policy", "random", "--policy-revision", "builtin:1"]
    warm.anarres("probe", "envs/near", *policy, "--no-cache", "-o", tmp_path / "m", "--", "--tasks", "8")
    warm.anarres("measure", tmp_path / "m", "-o", tmp_path / "record.json")
    assert (tmp_path / "record.json").read_bytes() == (
        warm / f".anarres/records/near/{TRIAL}.json"
    ).read_bytes()


def test_a_second_run_computes_nothing_and_imports_nothing_heavy(first_run):
    workspace, first = first_run
    done = workspace.execute(sys.executable, "-X", "importtime", "-m", "anarres_cli", "run")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "anarres.pipeline.stages" in imported
    assert not imported & {"dagster", "pydantic", "pydantic_core", "dataclasses", "numpy", "pyarrow"}
    assert "Nothing was recomputed" in done.stdout and "mean_return" in done.stdout
    again = workspace.json("run")
    assert (again["run_id"], again["computed"], again["panels"]) == (None, [], first["panels"])


@pytest.mark.heavy
def test_an_edit_recomputes_its_chain_and_panels_and_going_back_is_a_hit(warm, first_run):
    warm.edit("envs/far/walk.py", "'size': 7", "'size': 4")
    repin(warm, "far")
    assert warm.json("run", "--dry-run")["why"]["far/qualification"] == (
        "Since it last ran, envs/far/walk.py and the manifest's revision have changed."
    )
    edited = warm.json("run")
    assert edited["computed"] == [*chain("far"), "both/comparison"]
    assert edited["panels"]["both"] != first_run[1]["panels"]["both"]

    warm.git("checkout", "--", ".")
    back = warm.json("run")
    assert (back["computed"], back["panels"]) == ([], first_run[1]["panels"])
    with instance_of(warm) as instance:
        assert shown(instance, f"far/record_{TRIAL}")["cache"] == "hit"


def test_a_dry_run_names_the_imported_file_that_changed_and_computes_nothing(warm):
    warm.write("prizes.py", "FAR = 3.0\n")
    warm.write("README.md", "No step reads this.\n")
    plan = warm.json("run", "--dry-run")
    assert plan["stale"] == [*chain("far"), "both/comparison"]
    assert list(plan["why"].values()) == [
        *["Since it last ran, prizes.py has changed."] * 2,
        "It needs a new measurement.",
        "It needs a new record of far.",
    ]
    text = warm.anarres("run", "--dry-run").stdout
    assert "Would compute 1 qualification" in text and "prizes.py has changed" in text
    assert warm.json("run", "--dry-run", "near-only")["stale"] == []


@pytest.mark.heavy
def test_changing_a_policy_does_not_requalify(warm):
    warm.write("right.py", "def act(observation):\n    return 1\n")
    warm.write("pyproject.toml", (warm / "pyproject.toml").read_text() + POLICY)
    expected = [*chain("near", "right_tasks_8")[1:], "steered/comparison"]
    first = warm.json("run", "steered")
    assert first["computed"] == expected
    assert first["panels"]["steered"]["comparison"]["candidates"][0]["coordinates"]["mean_cost"] == 4

    warm.edit("right.py", "return 1", "return 0")
    plan = warm.json("run", "--dry-run")
    assert plan["stale"] == expected and "the policy" in plan["why"][expected[0]]


@pytest.mark.heavy
def test_a_run_says_when_it_measures_other_than_the_working_tree_or_cannot_verify(warm):
    warm.write("right.py", "def act(observation):\n    return 1\n")
    policy = POLICY.replace("draft-1", f"git:{warm.commit()}").replace('["near"]', '["near", "far"]')
    warm.write("pyproject.toml", policy)
    warm.edit("right.py", "return 1", "return 0")
    warm.write("envs/far/anarres.toml", manifest("far", revision="draft-1"))
    text = warm.anarres("run").stdout
    assert "warning: far and near: Using the policy of the commit" in text
    assert "Revision not verified: far." in text


@pytest.mark.heavy
def test_a_damaged_store_is_noticed_and_rebuilt(warm, first_run):
    for blob in (warm / ".anarres/store/blobs").iterdir():
        blob.write_bytes(blob.read_bytes().replace(b'"value": 0', b'"value": 9'))
    (warm / ".anarres/materialized.json").write_text("{")
    (warm / f".anarres/records/near/{TRIAL}.json").write_text("{}")
    report = warm.json("run")
    assert f"near/measurement_{TRIAL}" in report["computed"]
    assert report["panels"] == first_run[1]["panels"]
    assert json.loads((warm / f".anarres/records/near/{TRIAL}.json").read_text())["ready"]


def test_prune_removes_what_is_old_and_keeps_what_is_current(warm):
    generated = warm / ".anarres"
    left = ["commits/" + "a" * 40 + "/file", "store/blobs/.old.anarres-tmp"]
    kept = ["store/blobs/.new.anarres-tmp", "store/blobs/notes.txt", "store/.gitignore"]
    for name in (*left, *kept[:2]):
        warm.write(f".anarres/{name}", "x")
    os.utime(generated / left[1], (time.time() - 7200,) * 2)
    warm.edit("pyproject.toml", '["near", "far"]', '["near"]')
    (warm / "envs/far/anarres.toml").unlink()

    assert warm.json("prune", "--dry-run")["results"] == 0
    planned = warm.json("prune", "--older-than", "0", "--dry-run")
    assert planned["results"] > 0 and (planned["commits"], planned["temporary"]) == (1, 1)
    assert warm.json("prune", "--older-than", "0") == planned | {"dry_run": False}
    assert [(generated / name).exists() for name in (*left, *kept)] == [False, False, True, True, True]

    warm.git("checkout", "--", ".")
    assert warm.json("run", "--dry-run")["stale"] == [*chain("far"), "both/comparison"]
