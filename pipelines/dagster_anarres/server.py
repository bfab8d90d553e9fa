"""Dagster's web server and daemon on one project, on this machine only."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from anarres.errors import AnarresError
from dagster_anarres.instance import home

HOST = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 30
_MOST_UNFOLDED = 12


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]", port: int, log: Path) -> None:
        self._process, self._log = process, log
        self.url = f"http://{HOST}:{port}"

    def graph_url(self, groups: Collection[str]) -> str:
        """The lineage page, with its groups unfolded if they are few."""
        expanded = ",".join(f"global@global:{name}" for name in groups if len(groups) <= _MOST_UNFOLDED)
        return f"{self.url}/asset-groups?{urlencode({'expanded': expanded})}"

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise AnarresError(f"Dagster stopped. {self._log} says why.")

    def ask(self, query: str) -> Any:
        request = urllib.request.Request(
            f"{self.url}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        )
        without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxies.open(request, timeout=_START_SECONDS) as response:
            return json.load(response)

    def reload(self) -> None:
        self.ask("mutation { reloadWorkspace { __typename } }")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.require_running()
            with suppress(OSError):
                self.ask("{ version }")
                return
            time.sleep(0.2)
        raise AnarresError(f"Dagster did not answer within {_START_SECONDS} seconds. See {self._log}.")


def free_port(wanted: int | None) -> int:
    """The port that was asked for; by default Dagster's usual one or, if that is taken, any."""
    for port in [3000, 0] if wanted is None else [wanted]:
        with suppress(OSError), socket.create_server((HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise AnarresError(f"port {wanted} is taken. Name another with --port.")


@contextmanager
def serving(root: Path, generated: Path, port: int) -> Iterator[Server]:
    folder, log = home(generated), generated / "ui.log"
    variables = {"DAGSTER_HOME": str(folder), "ANARRES_PROJECT": str(root), "DAGSTER_DISABLE_TELEMETRY": "1"}
    words = ["dev", "--host", HOST, "--port", str(port), "--module-name", "dagster_anarres.location"]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "dagster", *words],
            cwd=folder,  # it leads Dagster's import path, where none of the project's code belongs
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        server = Server(process, port, log)
        server.wait_until_ready()
        yield server
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
