"""`anarres ui`, in a real browser."""

import psutil
import pytest

from dagster_anarres.server import WebServer
from tests.pipeline.browser import browser_page
from tests.pipeline.projects import TRIAL, chain, instance_of, repin, shown
from tests.pipeline.servers import HOST, eventually, free_port, running, survivors
from tests.workspace import BIN

pytestmark = pytest.mark.heavy

STATUS = "{ assetNodes { assetKey { path } staleStatus } }"
LAUNCH = """mutation { launchRun(executionParams: {selector: {
    repositoryLocationName: "dagster_anarres.location", repositoryName: "__repository__",
    jobName: "anarres_all"
}}) { __typename } }"""


def unsynced(page, url):
    nodes = page.request.post(f"{url}/graphql", data={"query": STATUS}).json()["data"]["assetNodes"]
    return sorted("/".join(node["assetKey"]["path"][1:]) for node in nodes if node["staleStatus"] != "FRESH")


def finished_run(instance, count):
    """The latest, once there are that many."""
    runs = instance.get_runs()
    return len(runs) == count and runs[0].is_finished and runs[0]


def test_an_edit_shows_and_a_click_or_the_sensor_materialises_it(warm, first_run, tmp_path):
    port = free_port()
    url, stale = f"http://{HOST}:{port}", sorted([*chain("far"), "both/comparison"])
    command = [BIN / "anarres", "ui", "--port", port, "--no-browser"]
    with (
        running(command, tmp_path / "ui.log", port, cwd=warm.root, env=warm.env) as ui,
        browser_page() as page,
        instance_of(warm) as instance,
    ):
        page.goto(f"{url}/runs/{first_run[1]['run_id']}")
        page.get_by_text("RUN_SUCCESS").first.wait_for()
        assert unsynced(page, url) == []

        warm.edit("envs/far/walk.py", "'size': 7", "'size': 4")
        eventually(lambda: unsynced(page, url) == stale)
        page.goto(f"{url}/assets/anarres/far/manifest?view=checks&checkDetail=pinned")
        page.get_by_text("anarres pin envs/far").wait_for()

        repin(warm, "far")
        eventually(lambda: "far/manifest" in unsynced(page, url))
        page.goto(f"{url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        assert eventually(lambda: finished_run(instance, 2)).is_success
        assert [shown(instance, f"{name}/record_{TRIAL}")["cache"] for name in ("near", "far")] == [
            "hit",
            "miss",
        ]
        eventually(lambda: unsynced(page, url) == [])
        page.goto(f"{url}/assets/anarres/both/comparison")
        page.get_by_text("[Show Markdown]").nth(1).click()
        chart = page.get_by_alt_text("Coordinates with their intervals")
        eventually(lambda: chart.evaluate("image => image.naturalWidth"))

        page.goto(f"{url}/automation")
        page.locator("label[class*=Switch]").last.click()  # it loads after the row's own checkbox
        warm.write("prizes.py", "FAR = 3.0\n")
        run = eventually(lambda: finished_run(instance, 3))
        assert run.is_success and sorted("/".join(key.path[1:]) for key in run.asset_selection) == stale
        assert warm.json("run")["run_id"] is None

        family = psutil.Process(ui.pid).children(recursive=True)
        listening = [
            each for process in family for each in process.net_connections() if each.status == "LISTEN"
        ]
        assert {each.laddr.ip for each in listening} == {HOST}
    assert ui.returncode == 0
    assert survivors(family) == []


def test_a_ui_that_is_killed_leaves_no_process_and_the_next_ends_its_run(warm, tmp_path):
    warm.write("prizes.py", "import time\ntime.sleep(100)\n")

    def ui(port):
        command = [BIN / "anarres", "ui", "--port", port, "--no-browser"]
        return running(command, tmp_path / "ui.log", port, cwd=warm.root, env=warm.env)

    with instance_of(warm) as instance:
        with ui(port := free_port()) as first:
            WebServer(first, port, tmp_path / "ui.log").ask(LAUNCH)
            eventually(lambda: instance.get_runs()[0].status.value == "STARTED")
            second = warm.anarres("ui", "--no-browser", "--port", free_port(), status=1)
            assert f"http://{HOST}:{port}" in second.stderr
            family = psutil.Process(first.pid).children(recursive=True)
            first.kill()
            assert survivors(family) == []
        with ui(free_port()):
            assert instance.get_runs()[0].is_failure
