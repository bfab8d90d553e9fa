import json
import os

import pytest

from anarres.common import files
from anarres.errors import AnarresError
from anarres.gate.snapshot import Paths, Snapshot
from tests.specimens import add_walk, drift, gated_walk, manifest, registration, severities, walk
from tests.workspace import Workspace

CODE, ENVELOPE, LOCK = (
    f"envs/walk/{name}" for name in ("walk.py", "anarres.describe.json", "anarres.lock.json")
)
THREE = {"A-v0": {"size": 4}, "B-v0": {"size": 5}, "C-v0": {"size": 6}}


def read(workspace, name):
    return json.loads((workspace / name).read_text())


def changed_files(workspace):
    return workspace.git("status", "--porcelain").stdout.split()[1::2]


def test_drift_blocks_until_it_is_accepted_and_the_pin_is_left_alone(workspace):
    add_walk(workspace)
    workspace.anarres("pin")
    assert [finding["rule"] for finding in drift(workspace)] == ["no-snapshot"]
    workspace.anarres("accept")
    workspace.commit()
    workspace.edit(CODE, "Discrete(size)", "Discrete(size + 1)")
    (finding,) = drift(workspace, "--fix")
    assert finding["severity"] == "breaking" and "5 → 6" in finding["message"]
    assert changed_files(workspace) == [CODE]
    assert "5 → 6" in workspace.anarres("accept").stdout
    assert [each["rule"] for each in workspace.json("check")["findings"]] == ["stale-pin"]
    assert changed_files(workspace) == [ENVELOPE, LOCK, CODE]


@pytest.mark.heavy
def test_a_refactor_is_no_drift_and_rewrites_nothing(workspace):
    gated_walk(workspace)
    workspace.write(
        CODE, walk(prize="1.0 + 1e-9").replace("Walk(", "Corridor(").replace(", Walk,", ", Corridor,")
    )
    assert drift(workspace) == []
    assert "Nothing to approve" in workspace.anarres("accept").stdout


@pytest.mark.parametrize(("sizes", "branches"), [((5, 5), None), ((4, 5), ["A-v0", "B-v0"])])
def test_ids_are_the_catalog_and_branches_only_where_spaces_differ(workspace, sizes, branches):
    gated_walk(workspace, ids={"A-v0": {"size": sizes[0]}, "B-v0": {"size": sizes[1]}})
    envelope = read(workspace, ENVELOPE)
    assert [item["id"] for item in envelope["variants"]["catalog"]] == ["A-v0", "B-v0"]
    contracts = envelope.get("env_contracts")
    assert branches == (contracts and [branch["params"]["id"] for branch in contracts["branches"]])


@pytest.mark.heavy
def test_fix_writes_a_compatible_change_and_fails_once(workspace):
    gated_walk(workspace)
    workspace.write(CODE, walk(ids={"Walk-v0": {}, "Long-v0": {"size": 9}}))
    assert severities(workspace) == ["compatible"]
    assert changed_files(workspace) == [CODE]
    assert f"git add {ENVELOPE} {LOCK}" in workspace.anarres("check", "--fix", status=1).stdout
    assert drift(workspace, "--fix") == []


@pytest.mark.heavy
def test_only_approves_the_chosen_ids(workspace):
    gated_walk(workspace, ids=THREE)
    workspace.edit(CODE, "Discrete(size)", "Discrete(size + 1)")
    approved = workspace.anarres("accept", "--only", "A-*").stdout
    assert "A-v0" in approved and "B-v0" not in approved
    left = " ".join(finding["message"] for finding in drift(workspace))
    assert "A-v0" not in left and "B-v0" in left and "C-v0" in left
    assert "matches no id" in workspace.anarres("accept", "--only", "Z*", status=1).stderr


@pytest.mark.heavy
def test_check_only_claims_no_more_than_the_chosen_ids(workspace):
    add_walk(workspace, "envs/other", ids={"Other-v0": {}})
    gated_walk(workspace, ids=THREE)
    workspace.write(CODE, walk(prize="1.0 + (self.size == 6)", ids=THREE))
    for _ in ("computed", "from the store"):
        said = workspace.anarres("check", "--only", "A-*", "--only", "B-v0").stdout
        assert "No drift in the 2 ids that --only picked. Nothing else was checked." in said
    [remark] = workspace.json("check", "--only", "A-*")["findings"]
    assert (remark["environment_id"], remark["rule"]) == ("walk", "partly-checked")
    assert severities(workspace) == severities(workspace, "--only", "C*") == ["behavior"]
    assert "accept --only 'C*'`" in workspace.anarres("check", "--only", "C*", status=1).stdout
    assert "matches no id" in workspace.anarres("check", "--only", "Z*", status=1).stderr
    workspace.anarres("check", "--only", "A-*", "--manifests-only", status=2)


@pytest.mark.heavy
def test_check_only_picks_new_removed_and_broken_ids_and_fixes_no_other(workspace):
    gated_walk(workspace, ids=THREE)
    workspace.write(CODE, walk(ids={"A-v0": {"size": 4}, "B-v0": {"size": 0}, "D-v0": {}, "E-v0": {}}))
    found = {name: severities(workspace, "--only", f"{name}-v0") for name in "ABCD"}
    assert found == {"A": [], "B": ["error"], "C": ["breaking"], "D": ["compatible"]}
    workspace.anarres("check", "--fix", "--only", "D-v0", status=1)
    assert list(read(workspace, LOCK)["entries"]) == [*THREE, "D-v0"]
    assert drift(workspace, "--only", "D-v0") == []


@pytest.mark.heavy
def test_a_failure_never_overwrites_a_snapshot_and_unchecked_ids_keep_their_entry(workspace):
    gated_walk(workspace, ids=THREE)
    before = read(workspace, LOCK)["entries"]
    workspace.write(
        CODE,
        walk(prize="2.0", ids=THREE).replace(
            "self.size = size", "self.size = size; assert size > 4, 'no GPU'"
        ),
    )
    assert "no GPU" in workspace.anarres("accept", status=1).stdout
    assert changed_files(workspace) == [CODE]
    workspace.write("pyproject.toml", '[tool.anarres.environments.walk]\nunchecked = ["A-*"]\n')
    workspace.anarres("accept")
    after = read(workspace, LOCK)["entries"]
    assert after["A-v0"] == before["A-v0"] and after["B-v0"] != before["B-v0"]
    assert "error" not in (workspace / ENVELOPE).read_text()
    assert drift(workspace) == []


@pytest.mark.heavy
def test_the_interface_gate_ignores_behaviour(workspace):
    gated_walk(workspace)
    workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"\n')
    workspace.edit(CODE, "1.0", "-1.0")
    assert drift(workspace) == []
    workspace.edit(CODE, "Discrete(2)", "Discrete(3)")
    assert severities(workspace) == ["breaking"]


@pytest.mark.heavy
def test_the_interface_gate_keeps_a_trace_that_it_does_not_replay(workspace):
    gated_walk(workspace)
    settings = workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"\n')
    workspace.write(CODE, walk(prize="-1.0").replace("size=5", "size=5, wind=0"))
    workspace.anarres("accept")
    settings.unlink()
    assert severities(workspace) == ["behavior"]


def test_the_interface_gate_sees_a_task_lose_its_name(workspace):
    workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"\n')
    workspace.write("tasks/a/task.toml", '[task]\nname = "lab/a"\n')
    for name in ("instruction.md", "tests/test.sh", "environment/Dockerfile"):
        workspace.write(f"tasks/a/{name}", "true")
    workspace.anarres("init", "tasks", "--adapter", "harbor", "--license", "MIT")
    workspace.anarres("accept")
    workspace.write("tasks/a/task.toml", "")
    assert "lab/a" in drift(workspace)[0]["message"]


@pytest.mark.heavy
def test_one_that_becomes_true_is_drift_and_can_be_accepted(workspace):
    gated_walk(workspace, ids={"Walk-v0": {}})
    workspace.edit(CODE, "size=5", "size=5, wind=1")
    workspace.anarres("accept")
    workspace.edit(CODE, "wind=1", "wind=True")
    assert "1 → true" in drift(workspace)[0]["message"]
    workspace.anarres("accept")
    assert drift(workspace) == []


@pytest.mark.heavy
def test_search_finds_new_traces_for_the_chosen_ids_although_nothing_has_drifted(workspace):
    far = {"A-v0": {"size": 30}, "B-v0": {"size": 30}}
    gated_walk(workspace, ids=far)
    lock = read(workspace, LOCK)
    for entry in lock["entries"].values():
        del entry["trace"]["episodes"][1:]
    workspace.write(LOCK, json.dumps(lock))
    assert "Nothing to approve" in workspace.anarres("accept").stdout
    assert "`A-v0`: has a new trace" in workspace.anarres("accept", "--search", "--only", "A-*").stdout
    before, after = lock["entries"], read(workspace, LOCK)["entries"]
    assert len(after["A-v0"]["trace"]["episodes"]) > 1 and after["B-v0"] == before["B-v0"]
    assert drift(workspace) == []


def test_a_search_that_fails_is_reported_and_writes_nothing(workspace):
    gated_walk(workspace)
    workspace.write("pyproject.toml", '[tool.anarres.environments.walk]\nqualify = ["--oracle", "gone:P"]\n')
    workspace.edit(CODE, "1.0", "2.0")
    assert "gone" in workspace.anarres("accept", status=1).stdout
    assert LOCK not in changed_files(workspace)


def test_half_a_snapshot_is_replaced_with_a_warning(workspace):
    gated_walk(workspace)
    (workspace / LOCK).unlink()
    assert "was not compared" in workspace.anarres("accept").stdout


def test_noise_drawn_at_import_is_untraced_and_never_fails(workspace):
    gated_walk(workspace, top="import numpy; PRIZE = numpy.random.uniform(1, 1000)", prize="PRIZE")
    assert "untraced" in read(workspace, LOCK)["entries"]["Walk-v0"]["trace"]
    assert drift(workspace, "--no-cache") == []


def test_a_postponed_trace_is_never_stored_as_passed(workspace):
    gated_walk(workspace)
    workspace.edit(CODE, "1.0", "-1.0")
    report = workspace.json("check", "--trace-budget", "0")
    assert [finding["rule"] for finding in report["findings"]] == ["trace-postponed"]
    assert severities(workspace) == ["behavior"]


def on_branch(workspace, branch, old, new):
    workspace.git("checkout", "-q", "-b", branch, "main")
    workspace.edit(CODE, old, new)
    workspace.anarres("accept")
    workspace.commit()


@pytest.mark.heavy
def test_branches_that_change_different_ids_merge_cleanly(workspace):
    gated_walk(workspace, ids=THREE)
    on_branch(workspace, "one", registration("A-v0", size=4), registration("A-v0", size=3))
    on_branch(workspace, "two", registration("B-v0", size=5), registration("B-v0", size=7))
    workspace.git("merge", "one")
    assert drift(workspace) == []


@pytest.mark.heavy
def test_accept_repairs_a_conflict_and_prints_only_what_is_new(workspace):
    gated_walk(workspace)
    on_branch(workspace, "one", "1.0", "2.0")
    on_branch(workspace, "two", "1.0", "3.0")
    for prize, is_new in (("2.0", False), ("4.0", True)):
        workspace.git("merge", "one", status=1)
        workspace.write(CODE, walk(prize=prize))
        assert "anarres accept" in drift(workspace)[0]["message"]
        assert ("behavior" in workspace.anarres("accept").stdout) == is_new
        assert drift(workspace) == []
        workspace.git("reset", "-q", "--hard")


@pytest.mark.heavy
def test_a_clean_crlf_clone_elsewhere_has_the_same_verdict(workspace, tmp_path):
    top = "import pathlib\nODD = [object(), {'b', 'a', 'c'}, pathlib.Path(__file__), __file__, lambda: 1]"
    add_walk(workspace, top=top)
    workspace.edit(CODE, "size=5", "size=5, odd=ODD")
    workspace.anarres("accept")
    workspace.commit()
    assert str(tmp_path) not in (workspace / LOCK).read_text()
    workspace.git("clone", "-q", "-c", "core.autocrlf=true", ".", tmp_path / "an öther place")
    clone = Workspace(tmp_path / "an öther place")
    assert drift(clone) == []
    assert "Nothing to approve" in clone.anarres("accept").stdout


def test_a_second_worktree_checks_its_own_copy_of_a_src_layout(workspace, tmp_path):
    workspace.write("src/lab/__init__.py", "")
    workspace.write("src/lab/prizes.py", "PRIZE = 1.0")
    workspace.write("src/lab/walk/__init__.py", walk("from lab.prizes import PRIZE", "PRIZE"))
    workspace.write("src/lab/walk/anarres.toml", manifest())
    workspace.anarres("accept")
    workspace.commit()
    workspace.git("worktree", "add", "-q", tmp_path / "second")
    second = Workspace(tmp_path / "second")
    second.write("src/lab/prizes.py", "PRIZE = 2.0")
    assert severities(second, env={"PYTHONPATH": str(workspace / "src")}) == ["behavior"]


@pytest.mark.heavy
def test_a_shared_module_from_another_checkout_is_an_error(workspace, tmp_path):
    workspace.write("libs/common/prizes.py", "PRIZE = 1.0")
    add_walk(workspace, top="from prizes import PRIZE", prize="PRIZE")
    editable = {"PYTHONPATH": str(workspace / "libs/common")}
    workspace.anarres("accept", env=editable)
    workspace.commit()
    workspace.git("worktree", "add", "-q", tmp_path / "second")
    (finding,) = drift(Workspace(tmp_path / "second"), env=editable)
    assert "in place of this checkout's libs/common/prizes.py" in finding["message"]
    second = Workspace(tmp_path / "second")
    second.git("rm", "-q", "libs/common/prizes.py")
    assert severities(second, env=editable) == ["error"]


def test_neither_a_link_to_this_checkout_nor_an_unrelated_one_is_another_copy(workspace, tmp_path):
    unrelated = Workspace(tmp_path / "unrelated")
    unrelated.git("init", "-q")
    for each in (workspace, unrelated):
        each.write("libs/prizes.py", "PRIZE = 1.0")
        each.commit(f"start {each.root}")
    add_walk(workspace, top="from prizes import PRIZE", prize="PRIZE")
    (tmp_path / "link").symlink_to(workspace.root)
    workspace.anarres("accept", env={"PYTHONPATH": str(tmp_path / "link/libs")})
    assert drift(workspace, env={"PYTHONPATH": str(unrelated / "libs")}) == []


@pytest.mark.parametrize("name", [LOCK, ENVELOPE])
def test_a_snapshot_from_a_newer_release_is_not_overwritten(workspace, name):
    gated_walk(workspace)
    newer = json.dumps(
        read(workspace, name) | {"schema_version": "anarres-ci.lock.v2" if name == LOCK else 2}
    )
    workspace.write(name, newer)
    assert "Upgrade anarres-ci" in workspace.anarres("accept", status=1).stdout
    assert (workspace / name).read_text() == newer


def test_discovery_skips_what_is_ignored_excluded_or_another_repository(workspace):
    gated_walk(workspace)
    for folder in ("ignored", "third_party/x", "nested"):
        workspace.write(f"{folder}/anarres.toml", "not a manifest")
    workspace.git("init", "-q", "nested")
    workspace.write(".gitignore", "ignored/\n")
    workspace.write("pyproject.toml", '[tool.anarres]\nexclude = ["third_party/**"]\n')
    assert drift(workspace, cwd="envs") == []


def test_a_policy_in_the_settings_has_a_snapshot_beside_its_module(workspace):
    workspace.write(
        "policies/linear.py", "class Policy:\n    native_chunk = 4\n    def predict_chunk(self, o): ...\n"
    )
    workspace.write("pyproject.toml", '[tool.anarres.policies.baseline]\npolicy = "policies.linear:Policy"\n')
    workspace.anarres("accept")
    assert read(workspace, "policies/baseline.describe.json")["native_chunk"] == 4
    workspace.edit("policies/linear.py", "4", "8")
    assert severities(workspace) == ["breaking"]
    (workspace / "policies/linear.py").rename(workspace / "policies/affine.py")
    assert [finding["rule"] for finding in drift(workspace)] == ["invalid-policy"]


def test_a_snapshot_too_large_to_be_read_is_not_written(workspace, monkeypatch):
    monkeypatch.setattr(files, "MAX_SNAPSHOT", 1000)
    paths = Paths(workspace / "anarres.describe.json", workspace / "anarres.lock.json")
    with pytest.raises(AnarresError, match=r"anarres\.lock\.json was not written"):
        paths.write(Snapshot({}, {f"task-{number}": {"digest": "0" * 64} for number in range(20)}))
    assert paths.missing() == list(paths)


def test_what_is_no_regular_file_is_never_replaced(workspace):
    os.mkfifo(workspace / "pipe")
    with pytest.raises(AnarresError, match="not a regular file"):
        files.write(workspace / "pipe", b"")
    assert (workspace / "pipe").is_fifo()


@pytest.fixture
def failed_accept(workspace):
    """An `accept` that found the trace of one id, and then met an error in the search of another."""
    top = "import os; PRIZE = float(open('prize').read())"
    add_walk(workspace, top=top, prize="open('steps.log', 'a').write('x') * PRIZE")
    lost = "class Lost(Walk): step = lambda *_: os._exit(1)\ngym.register('Lost-v0', Lost)\n"
    workspace.edit("envs/walk/walk.py", "gym.register", f"{lost}gym.register")
    workspace.write("prize", "1")
    workspace.anarres("accept", status=1)
    workspace.write("pyproject.toml", '[tool.anarres.environments.walk]\nunchecked = ["Lost-v0"]')
    return workspace


def prizes_won(workspace):
    """Since this was last asked: a measure of how much was played."""
    count = (workspace / "steps.log").stat().st_size
    (workspace / "steps.log").unlink()
    return count


@pytest.mark.heavy
def test_the_traces_of_an_unfinished_accept_are_not_searched_for_again(failed_accept):
    searching = prizes_won(failed_accept)
    failed_accept.anarres("accept")
    assert prizes_won(failed_accept) < searching / 4
    assert not list(failed_accept.root.glob(".anarres/drafts/*"))
    assert severities(failed_accept) == []
    failed_accept.write("prize", "2")
    assert severities(failed_accept) == ["behavior"]


@pytest.mark.heavy
@pytest.mark.parametrize("mishap", ["prize", ".anarres/drafts/*/*"])
def test_a_draft_that_no_longer_replays_is_not_used(failed_accept, mishap):
    searching = prizes_won(failed_accept)
    next(failed_accept.root.glob(mishap)).write_text("2")
    failed_accept.anarres("accept")
    assert prizes_won(failed_accept) > searching / 4
    assert severities(failed_accept) == []


def test_a_new_observation_space_hides_no_change_in_the_reward(workspace):
    gated_walk(workspace)
    workspace.write(CODE, walk(prize="-100.0").replace("return self.position", "return 1 + self.position"))
    workspace.edit(CODE, "Discrete(size)", "Discrete(size + 1)")
    assert [finding["rule"] for finding in drift(workspace)] == ["observation-space", "trace-reward"]


@pytest.mark.heavy
def test_a_reward_space_is_declared_changed_and_removed(workspace):
    gated_walk(workspace)
    for old, new, rule in (
        ("self.size = size", "self.size = size; self.reward_space = gym.spaces.Box(0, 1)", "-declared"),
        ("Box(0, 1)", "Box(0, 1, (3,))", ""),
        ("self.reward_space", "self.unused", ""),
    ):
        workspace.edit(CODE, old, new)
        assert [finding["rule"] for finding in drift(workspace)] == [f"reward-space{rule}"]
        workspace.anarres("accept")


def test_info_holds_nothing_of_this_process_machine_or_user(workspace):
    top = """import os, time
JUDGE = os.environ["JUDGE"]
INFO = {"a": os.getpid() % 997, "b": time.time(), "c": os.uname().nodename, "d": __file__, "e": JUDGE}
INFO |= {JUDGE: 1, "pin": int(os.environ["PIN"]), "cores": os.cpu_count(), "stage": "walking"}"""
    add_walk(workspace, top=top)
    workspace.edit(CODE, "False, {}", "False, INFO")
    workspace.anarres("accept", env={"JUDGE": "swordfish", "PIN": "123"})
    assert list(read(workspace, LOCK)["entries"]["Walk-v0"]["trace"]["totals"]) == ["info.stage"]
    other = {"JUDGE": "marlin", "PIN": "456"}
    assert drift(workspace, env=other) == []
    workspace.edit(CODE, "walking", "running")
    assert [finding["rule"] for finding in drift(workspace, env=other)] == ["trace-info"]


def trace_in(workspace):
    return read(workspace, LOCK)["entries"]["Walk-v0"]["trace"]


@pytest.mark.heavy
def test_a_trace_is_rewritten_no_more_than_a_change_calls_for(workspace):
    gated_walk(workspace)
    lock = read(workspace, LOCK)
    # One that no search would choose.
    episode = {"seed": 77, "actions": "1*4", "observation": "0 1 2 3 4", "reward": "- 0.0*3 1.0"}
    trace = lock["entries"]["Walk-v0"]["trace"]
    trace["episodes"] = [episode | {"ending": "terminated"}]
    workspace.write(LOCK, json.dumps(lock))
    workspace.edit(CODE, "size=5", "size=5, wind=0")
    workspace.anarres("check", "--fix", status=1)
    assert trace_in(workspace) == trace and drift(workspace) == []

    workspace.edit(CODE, "1.0", "2.0")
    workspace.anarres("accept")
    trace["episodes"][0]["reward"] = "- 0.0*3 2.0"
    assert trace_in(workspace) == trace and drift(workspace) == []

    workspace.edit(CODE, "Discrete(2)", "Discrete(3)")
    workspace.anarres("accept")
    assert any("2" in each["actions"].replace("*2", "") for each in trace_in(workspace)["episodes"])


@pytest.mark.heavy
def test_an_unseeded_generator_is_seeded_alike_in_every_process(workspace):
    gated_walk(workspace, top="import numpy; NOISE = numpy.random.default_rng()", prize="NOISE.random()")
    assert [it["rule"] for it in workspace.json("check", "--no-cache")["findings"]] == ["trace-own-random"]
    workspace.edit(CODE, "NOISE", "_noise")
    assert drift(workspace) == []
    workspace.edit(CODE, "_noise.random()", "-_noise.random()")
    assert [finding["rule"] for finding in drift(workspace)] == ["trace-reward"]
