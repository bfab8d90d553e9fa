"""The slips that newcomers make, and what they are told."""

import pytest

from tests.specimens import add_walk, manifest, walk


@pytest.fixture
def package(workspace):
    """A repository that is one package with two ids, under the gate."""
    workspace.write("pyproject.toml", "")
    workspace.write("src/walks/__init__.py", walk(ids={"Near-v0": {"size": 3}, "Far-v0": {"size": 9}}))
    workspace.anarres("init", "--adapter", "gymnasium", "--license", "MIT")
    workspace.anarres("accept")
    workspace.commit()
    return workspace


@pytest.mark.heavy
def test_two_ids_of_ones_own_package_can_be_compared(package):
    report = package.json("compare", "Near-v0", "walks:Far-v0", "--policy", "random", "--", "--tasks", "8")
    far, near = report["panels"]["compare"]["comparison"]["candidates"]
    assert near["coordinates"]["mean_return"] > far["coordinates"]["mean_return"]


@pytest.mark.heavy
def test_one_id_of_ones_own_package_can_have_a_manifest_and_a_pinned_commit(package):
    words = [
        "init",
        "envs/far",
        "--adapter",
        "gymnasium",
        "--license",
        "MIT",
        "--uri",
        "gymnasium://walks:Far-v0",
    ]
    assert "sha256:" in package.anarres(*words).stdout
    package.anarres(*words, "--force", "--revision", f"git:{package.commit()}")
    package.write("src/walks/__init__.py", "raise SystemExit")
    package.anarres("qualify", "far")


def test_a_mistyped_id_gets_no_manifest(workspace):
    words = ["--adapter", "gymnasium", "--license", "MIT", "--uri", "gymnasium://CartPoll-v1"]
    assert "Did you mean `CartPole-v1`?" in workspace.anarres("init", "pole", *words, status=1).stderr
    assert not (workspace / "pole").exists()


def test_init_finds_the_package_among_scripts(workspace):
    workspace.write("walks/__init__.py", "from walks import envs")
    workspace.write("walks/envs.py", walk())
    workspace.write("play.py", "import walks")
    workspace.write("train.py", walk())
    words = ["init", "--adapter", "gymnasium", "--license", "MIT"]
    assert "several modules (play.py, train.py, walks)" in workspace.anarres(*words, status=1).stderr
    workspace.write("train.py", "import walks")
    assert "Its source is walks" in workspace.anarres(*words).stdout
    assert "Walk-v0" in workspace.anarres("describe", ".").stdout


def test_a_missing_library_is_one_finding_however_many_modules_import_it(workspace):
    lines = [f"gymnasium.register('{name}-v0', 'walks.{name}:Walk')" for name in "AB"]
    workspace.write("walks/__init__.py", "\n".join(["import gymnasium", *lines]))
    for name in "AB":
        workspace.write(f"walks/{name}.py", "import a_simulator")
    workspace.write("walks/anarres.toml", manifest("walks.v2"))
    output = workspace.anarres("accept", status=1).stdout
    assert "`A-v0`, `B-v0`: cannot be built" in output and '[tool.anarres.environments."walks.v2"]' in output


@pytest.mark.heavy
def test_an_environment_goes_by_its_id_or_by_a_folder_within_it(workspace):
    for name in ("one", "two"):
        add_walk(workspace, f"envs/{name}")
    workspace.write("envs/one/maps/a.txt", "")
    workspace.write("docs/a.md", "")
    assert "envs/two" not in workspace.anarres("accept", "one").stdout
    assert "1 checked" in workspace.anarres("check", ".", cwd="envs/one/maps").stdout
    assert "Walk-v0" in workspace.anarres("describe", "two").stdout
    assert "Did you mean `two`?" in workspace.anarres("inspect", "twoo", status=1).stderr
    assert "Name one of one, two" in workspace.anarres("qualify", status=1).stderr
    assert "holds no anarres.toml" in workspace.anarres("check", "docs", status=1).stderr


@pytest.mark.parametrize(
    ("settings", "status", "told"),
    [
        ("[tool.anarres.environments.wolk]\ntimeout = 5\n", 0, "Did you mean `walk`?"),
        ("[tool.anares]\ntimeout = 5\n", 1, "pyproject.toml:1: `tool.anares` is not read"),
    ],
)
def test_a_typo_in_the_settings_is_not_passed_over(workspace, settings, status, told):
    add_walk(workspace)
    workspace.write("pyproject.toml", settings)
    assert told in workspace.anarres("check", "--manifests-only", status=status).output


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("check --fxi", "Did you mean `--fix`?"),
        ("compare walk --policy random --tasks 8", "go after `--`"),
        ("compare walk --policy policies/mine.py:act", "policies.mine:act"),
    ],
)
def test_bad_usage_says_what_to_write(workspace, words, told):
    add_walk(workspace)
    assert told in workspace.anarres(*words.split(), status=2).stderr


def test_a_panel_of_two_formats_is_refused_before_any_probe(workspace):
    add_walk(workspace)
    factory = manifest("factory", "python://walk:Walk").replace('r = "gymnasium"', 'r = "rlmesh"')
    workspace.write("envs/factory/anarres.toml", factory.replace('"gymnasium"', '"rlmesh-factory"'))
    workspace.write("pyproject.toml", '[tool.anarres.panels.all]\nenvironments = ["*"]\npolicy = "random"\n')
    output = workspace.anarres("run", "all", "--dry-run", status=1).stdout
    assert "only sources of one adapter" in output and "measurement" not in output
    assert output.endswith("Next: fix that, then anarres run all\n")


@pytest.mark.heavy
def test_a_slow_import_does_not_use_up_the_hooks_budget(workspace):
    add_walk(workspace, top="import os, time; time.sleep(float(os.getenv('SLOW', 0)))")
    workspace.anarres("accept")
    workspace.edit("envs/walk/walk.py", "1.0", "2.0")
    assert "behavior" in workspace.anarres("check", "--trace-budget", "3", env={"SLOW": "3"}, status=1).stdout


@pytest.mark.heavy
def test_within_the_budget_the_id_that_was_edited_goes_first(workspace):
    slow = "(__import__('time').sleep(float(__import__('os').getenv('SLOW', 0))) or 1.0)"
    workspace.write("walks/slow.py", walk(prize=slow, ids={f"A{number}-v0": {} for number in range(16)}))
    workspace.write("walks/last.py", walk(ids={"Z-v0": {}, "Z-v1": {}}))
    workspace.write("walks/__init__.py", "from walks import last, slow")
    workspace.write("walks/anarres.toml", manifest())
    workspace.anarres("accept")
    workspace.edit("walks/last.py", "1.0", "2.0")
    output = workspace.anarres("check", "--trace-budget", "1.5", env={"SLOW": "0.5"}, status=1).stdout
    assert "`Z-v0`, `Z-v1`: reward first differs" in output and "such as `Z-v2`" in output
    assert "left to CI" in output
