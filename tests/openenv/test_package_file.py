import shutil
import sys

import pytest

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.openenv.format import FORMAT
from anarres_adapters.formats.openenv.package import read_package
from tests.openenv.conftest import EXAMPLE

DECLARED = """\
name: café
app: api.main:application

validation:
  reward: {range: [-1, 1e2], oracle_tolerance: 0.1}
  capabilities:
    oracle: {form: injected_state, location: oracle/state.json}
"""


def read(folder, content):
    (folder / "openenv.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_package(FORMAT.locate(".", str(folder)))


@pytest.mark.parametrize(
    "content",
    [DECLARED, DECLARED.encode("utf-8-sig"), DECLARED.replace("\n", "\r\n"), DECLARED.encode("utf-16")],
    ids=["clean", "BOM", "CRLF", "UTF-16"],
)
def test_declarations_are_read_however_the_file_was_saved(tmp_path, content):
    package = read(tmp_path, content)
    assert (package["name"], package["app"]) == ("café", "api.main:application")
    assert (package["reward_range"], package["oracle_tolerance"]) == ([-1, 100], 0.1)
    assert package["oracle"] == {"form": "injected_state", "location": "oracle/state.json"}


def test_a_range_is_declared_only_by_a_reward_section(tmp_path):
    assert read(tmp_path, "name: a")["reward_range"] is None
    assert read(tmp_path, "validation: {reward: {floor_margin: 0.1}}")["reward_range"] == [0, 1]


def test_public_files_are_read_with_or_without_an_app(shared, tmp_path):
    samples = list((shared / "samples/openenv").glob("*.yaml"))
    assert {read(tmp_path, sample.read_bytes())["app"] for sample in samples} == {"server.app:app"}


BOMB = "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
REFUSED = {
    "holds no keys": "",
    "openenv.yaml:2: not valid YAML": "name: a\n\tapp: b",
    "openenv.yaml:2: the key `app` appears twice": "app: a:b\napp: c:d",
    "not UTF-8": "name: café".encode("latin-1"),
    "20 aliases": BOMB,
    "50 levels": "a: " + "[" * 30_000,
    "64 KiB": "#" * 70_000,
    "could not determine a constructor": "app: !!python/name:os.getcwd",
    "Put it in quotes": "version: 2020-13-45",
    "MODULE:NAME": "app: server/app.py",
    "`app` must be text": "app: &self [*self]",
    "`validation` must be a mapping": "validation: yes",
    "the lower first": "validation: {reward: {range: [1, 0]}}",
    "other than a number": "validation: {reward: {range: [0, high]}}",
    "needs a `form`": "validation: {capabilities: {oracle: {location: a}}}",
    "out of the package": "validation: {capabilities: {oracle: {form: script, location: a/../../b}}}",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, cause):
    with pytest.raises(AnarresError, match=r"openenv\.yaml") as raised:
        read(tmp_path, REFUSED[cause])
    assert cause in str(raised.value)


def test_a_source_is_a_folder_with_the_file(tmp_path):
    for uri, cause in ((".", "holds no openenv.yaml"), ("https://example.invalid/env", "never an address")):
        with pytest.raises(AnarresError, match=cause):
            FORMAT.locate(uri, str(tmp_path))
    read(tmp_path, "name: a")
    assert FORMAT.locate("openenv.yaml", str(tmp_path))["path"] == str(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [('name: "\\UFFFFFFFF"', "a value is not"), ("name:\u00a0a\napp: a:b", "no-break space")],
)
def test_a_fault_that_is_hard_to_see_is_named(tmp_path, content, cause):
    with pytest.raises(AnarresError, match=cause):
        read(tmp_path, content)


@pytest.mark.heavy
def test_a_package_that_cannot_start_here_is_excused_by_unchecked(workspace):
    shutil.copytree(EXAMPLE, workspace / "guess", ignore=shutil.ignore_patterns(".*"))
    settings = f'[tool.anarres]\npython = "{sys.executable}"\n'  # it has no OpenEnv
    workspace.write("pyproject.toml", settings)
    workspace.commit()
    assert {each["rule"] for each in workspace.json("check", status=1)["findings"]} - {"runtime"} == {
        "cannot-build"
    }
    workspace.anarres("qualify", "guess", status=1)
    workspace.write("pyproject.toml", f'{settings}environments.guess-openenv.unchecked = ["*"]\n')
    assert {each["rule"] for each in workspace.json("check")["findings"]} - {"runtime"} == {"unchecked"}
    workspace.anarres("accept", status=None)
    assert not workspace.git("diff", "--name-only", "--", "guess").stdout
    assert {each["status"] for each in workspace.json("qualify", "guess")["qualification_checks"]} == {
        "unknown"
    }
