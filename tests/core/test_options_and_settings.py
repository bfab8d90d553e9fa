"""What the user wrote is neither dropped nor misread."""

import pytest

from tests.specimens import add_walk, gated_walk

ROOT_SETTINGS = '[tool.anarres]\npython = "no/such/python"\n'


@pytest.mark.parametrize(
    ("nested", "is_project"),
    [
        ("# settings live under [tool.anarres] in the root", False),
        ('[project]\nname = "walk"  # see [tool.anarres]', False),
        ('[project]\ndescription = """\n[tool.anarres]\n[tool.annarres]\n"""', False),
        ('[tool]\nanarres = {gate = "interface"}', True),
        ('[ tool . "anarres" ]', True),
    ],
)
def test_only_a_real_table_makes_a_folder_a_project(workspace, nested, is_project):
    add_walk(workspace)
    workspace.write("pyproject.toml", ROOT_SETTINGS)
    workspace.write("envs/walk/pyproject.toml", nested)
    rules = [finding["rule"] for finding in workspace.json("check", status=1)["findings"]]
    assert rules == ["no-snapshot" if is_project else "no-interpreter"]


def test_a_misspelled_table_is_an_error_however_it_is_written(workspace):
    workspace.write("pyproject.toml", '[tool]\n\nannares = {gate = "interface"}\n')
    assert "pyproject.toml:3: `tool.annares` is not read" in workspace.anarres("check", status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        "compare envs/walk --policy random --policy noop",
        "probe envs/walk -o out --policy=random --policy noop",
        "check --base random --base noop",
    ],
)
def test_a_second_value_is_refused(workspace, words):
    assert "`random` and `noop`" in workspace.anarres(*words.split(), status=2).stderr


def test_a_check_that_fail_on_fails_does_not_say_that_all_is_well(workspace):
    gated_walk(workspace)
    workspace.edit("envs/walk/walk.py", "1.0", "-1.0")
    workspace.anarres("accept")
    said = workspace.anarres("check", "--base", "HEAD", "--fail-on", "behavior", status=1).stdout
    assert "refuses 1 behavior" in said and "No drift" not in said and "Next: commit" not in said


def test_an_adapters_option_takes_one_value_which_replaces_that_of_the_settings(workspace):
    add_walk(workspace)
    workspace.write(
        "pyproject.toml", '[tool.anarres.environments.walk]\nqualify = ["--oracle", "gone:Policy"]'
    )
    words = ("qualify", "envs/walk", "--", "--oracle", "random")
    assert "`random` and `noop`" in workspace.anarres(*words, "--oracle", "noop", status=2).stderr
    workspace.anarres(*words)
