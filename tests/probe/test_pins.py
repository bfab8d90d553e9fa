"""A source, a policy and a wrapper each have a revision of their own, and none leaks into another."""

import pytest

from anarres.errors import AnarresError
from anarres.measure.policy import current_policy, find_policy
from anarres.measure.probing.probe import Probe
from tests.probe.specimens import manifest, project_at, register, revision, source

SCALED = "import gymnasium\nscale = lambda env: gymnasium.wrappers.TransformReward(env, lambda r: {} * r)"


def rewards(workspace, policy, *words, pin="v1"):
    with project_at(workspace.root) as project:
        walk = project.environment(workspace / "walk")
        probe = Probe(walk, find_policy(project, policy, pin), ["--tasks", "2", *words])
        return {row["reward"] for row in probe.shards.rows()}


def pin_source(workspace):
    workspace.edit("walk/anarres.toml", revision(workspace, "walk"), f"git:{workspace.commit()}")


@pytest.fixture
def walk(workspace):
    source(workspace)
    workspace.write("agent.py", "act = lambda seen: 1")
    return workspace


def test_the_wrapper_that_runs_is_the_one_whose_digest_the_contract_has(walk):
    walk.write("shaping.py", SCALED.format(2))
    pin_source(walk)
    walk.write("shaping.py", SCALED.format(3))
    assert rewards(walk, "agent:act", "--wrapper", "shaping:scale") == {60}


def test_a_wrapper_in_the_sources_own_folder_comes_from_its_pin(walk):
    walk.write("walk/shaping.py", SCALED.format(2))
    manifest(walk, "walk", "walk_env.py", "git:" + walk.commit())
    walk.write("walk/shaping.py", SCALED.format(3))
    assert rewards(walk, "agent:act", "--wrapper", "shaping:scale") == {40}


def test_a_policy_that_imports_the_environment_does_not_unpin_it(walk):
    pin_source(walk)
    walk.edit("walk/walk_env.py", "pay=1.0", "pay=5.0")
    walk.write(
        "agent.py",
        """
        import walk.walk_env
        class Batch:
            def predict_batch(self, seen):
                return [1] * len(seen)
        """,
    )
    assert rewards(walk, "agent:Batch") == {20}


@pytest.mark.parametrize("file", ["agent.py", "src/agent.py"])
def test_a_policy_of_a_commit_has_that_commits_weights_and_helpers(workspace, file):
    source(workspace)
    workspace.write("weights.txt", "1")
    workspace.write("rule.py", "choose = lambda action: action")
    workspace.write(
        file, "import rule\nweight = int(open('weights.txt').read())\nact = lambda _: rule.choose(weight)"
    )
    commit = workspace.commit()
    workspace.write("weights.txt", "0")
    workspace.write("rule.py", "choose = lambda action: 0")
    assert rewards(workspace, "agent:act", pin=f"git:{commit}") == {20}


def test_a_policy_of_a_commit_does_not_share_a_module_with_the_working_trees_source(workspace):
    source(workspace, "import common" + register("Walk"))
    workspace.write("common.py", "ACTION = 1")
    workspace.write("agent.py", "import common\nact = lambda seen: common.ACTION")
    commit = workspace.commit()
    workspace.write("common.py", "ACTION = 0")
    assert rewards(workspace, "agent:act", pin=f"git:{commit}") == {20}


def test_what_a_policy_of_a_commit_imports_later_from_its_package_is_that_commits(walk):
    walk.write("agents/__init__.py", "def act(seen):\n    from . import rule\n    return rule.ACTION")
    walk.write("agents/rule.py", "ACTION = 1")
    commit = walk.commit()
    walk.write("agents/rule.py", "ACTION = 0")
    assert rewards(walk, "agents:act", pin=f"git:{commit}") == {20}


@pytest.mark.parametrize("edited", ["walk/walk_env.py", "agent.py"])
def test_what_is_edited_while_it_is_measured_gets_no_record(walk, edited):
    with project_at(walk.root) as project:
        policy = find_policy(project, "agent:act")
        policy = policy._replace(revision=current_policy(project, policy).revision)
        probe = Probe(project.environment(walk / "walk"), policy, ["--tasks", "2"])
        walk.write(edited, (walk / edited).read_text() + "\n# saved meanwhile")
        with pytest.raises(AnarresError, match=f"{edited.partition('/')[0]}.* was edited while"):
            probe.measure()
