import json

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anarres.errors import AnarresError
from anarres.project.manifest import read_manifest, set_revision
from anarres.project.manifest_model import json_schema
from anarres_adapters.common import toml
from tests.specimens import add_walk, manifest
from tests.workspace import REPOSITORY


def refusal(tmp_path, text):
    path = tmp_path / "anarres.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(AnarresError) as caught:
        read_manifest(path)
    return str(caught.value).replace(f"{tmp_path}/", "")


def test_every_problem_is_named_with_its_line(tmp_path):
    text = manifest(revision="main").replace("domain", "domian").replace('"1"', "1") + "score = 3\n"
    lines = refusal(tmp_path, text).splitlines()
    assert [line.split(": ")[0] for line in lines] == [f"anarres.toml:{n}" for n in (3, 5, 10, 12)]
    assert "Did you mean `domain`?" in lines[0]


@pytest.mark.parametrize(
    "revision",
    ["main", "latest", "HEAD", "git:main", "git:v1", "origin/x", "pypi:gymnasium", "pypi:a>=1", "a@latest"],
)
def test_a_moving_revision_is_refused(tmp_path, revision):
    assert refusal(tmp_path, manifest(revision=revision)).startswith("anarres.toml:10: `source.revision`")


def test_a_branch_of_this_repository_is_a_moving_revision(workspace):
    workspace.commit()
    workspace.git("branch", "tuning")
    workspace.write("anarres.toml", manifest(revision="tuning"))
    assert "anarres.toml:10: `source.revision`: the branch" in workspace.anarres("inspect", status=1).stderr


@pytest.mark.parametrize(
    "uri",
    [
        "https://me:hunter2@host/x",
        "https://hunter2@host/x",
        "s3://b/k?X-Amz-Signature=hunter2",
        "a://b?token=hunter2",
    ],
)
def test_a_credential_is_refused_and_not_repeated(tmp_path, uri):
    message = refusal(tmp_path, manifest(uri=uri))
    assert message.startswith("anarres.toml:9: `source.uri`: holds a credential")
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (manifest().encode("utf-16"), "UTF-8"),
        (manifest(name="café").encode("cp1252"), "anarres.toml:2: not UTF-8"),
        (manifest().replace('"control"', "“control”"), "anarres.toml:3: not valid TOML"),
        (manifest().replace("[source]", "<<<<<<< HEAD\n[source]"), "merge conflict"),
        (manifest().replace("\n", "\r"), "lone CR"),
        (manifest().replace("domain =", "domain\u00a0="), "no-break"),
        ("#" * 100_000, "over the limit"),
        ("a = " + "[" * 20_000, "nest"),
        ("", "`schema_version` is missing"),
    ],
    ids=["utf-16", "cp1252", "quotes", "conflict", "cr", "nbsp", "large", "deep", "empty"],
)
def test_an_unreadable_file_is_refused_with_its_cause(tmp_path, content, cause):
    assert cause in refusal(tmp_path, content)


def test_the_way_a_file_was_saved_changes_nothing_and_survives_a_pin(tmp_path):
    path = tmp_path / "anarres.toml"
    path.write_text(manifest(name="café"), encoding="utf-8")
    clean = read_manifest(path)
    saved = "\ufeff# ours\r\n\r\n" + manifest(name="café").replace('-1"', '-1"  # pinned').replace(
        "\n", "\r\n"
    )
    path.write_bytes(saved.encode())
    assert read_manifest(path) == clean
    set_revision(path, "draft-2")
    assert path.read_bytes() == saved.replace("draft-1", "draft-2").encode()


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(manifest())), st.integers(0, 12), st.text('[]{}=".\\\n\r#a1 é\0', max_size=6))
def test_any_edit_is_read_or_refused_by_name(tmp_path, start, length, inserted):
    path = tmp_path / "anarres.toml"
    path.write_bytes((manifest()[:start] + inserted + manifest()[start + length :]).encode())
    try:
        assert read_manifest(path).path == path
    except AnarresError as error:
        assert "anarres.toml" in str(error)


def test_inspect_runs_nothing(workspace):
    add_walk(workspace, top="open('ran', 'w')")
    facts = workspace.json("inspect", "envs/walk")
    assert facts["source_valid"] and facts["probe_ready"] and facts["issues"] == []
    assert not list(workspace.root.rglob("ran"))


def test_inspect_lists_each_issue(workspace):
    workspace.write("anarres.toml", manifest(uri="gone").replace('"1"', '"2"'))
    facts = workspace.json("inspect", status=1)
    assert (facts["source_exists"], facts["installed_adapter_version"], len(facts["issues"])) == (
        False,
        "1",
        2,
    )


def test_init_keeps_an_existing_manifest(workspace):
    add_walk(workspace)
    words = ["init", "envs/walk", "--adapter", "gymnasium", "--license", "MIT"]
    assert "--force" in workspace.anarres(*words, status=1).stderr
    assert "can come to mean" in workspace.anarres(*words, "--force", "--revision", "main", status=1).stderr
    assert (workspace / "envs/walk/anarres.toml").read_text() == manifest()


def test_a_misspelt_setting_is_named_with_its_line(workspace):
    workspace.write("pyproject.toml", '[project]\nname = "x"\n\n[tool.anarres]\ngates = "interface"\n')
    message = workspace.anarres("check", status=1).stderr
    assert "pyproject.toml:5: `tool.anarres.gates` is not a known key. Did you mean `gate`?" in message


def test_the_published_schema_is_the_models_and_judges_as_it_does():
    published = (REPOSITORY / "docs/anarres.schema.json").read_text()
    assert published.strip() == json_schema(), "run `make schema`"
    validator = jsonschema.Draft202012Validator(json.loads(published))
    assert validator.is_valid(toml.parse(manifest(), ""))
    assert not validator.is_valid(toml.parse(manifest() + "score = 3\n", ""))
