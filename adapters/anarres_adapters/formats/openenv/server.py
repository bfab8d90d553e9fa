"""In the worker: a package's server, on 127.0.0.1 and a free port.

It is a thread of the watched process, so the store sees all that it reads, and it cannot outlive the call.
"""

import asyncio
import concurrent.futures
import http.client
import importlib
import json
import logging
import os
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from anarres_adapters.common.errors import WorkerError
from anarres_adapters.formats.openenv.application import application
from anarres_adapters.formats.openenv.inside import Inside
from anarres_adapters.formats.openenv.observations import note_uuids
from anarres_adapters.formats.openenv.package import Package
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.worker.isolation import emit

HOST = "127.0.0.1"
_GRACE = 5.0

Event = dict[str, Any]


class Server:
    def __init__(self, package: Package) -> None:
        importlib.import_module("anarres_adapters.formats.openenv.library")
        import uvicorn

        note_uuids()
        self._app = application(package)
        self.inside = Inside()
        self._listener = socket.create_server((HOST, 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._listener.getsockname()[1]
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(self._app, log_config=None, access_log=False, ws="none")
        )
        self._thread = threading.Thread(target=self._uvicorn.run, args=([self._listener],), daemon=True)
        self._log = _LastError()
        logging.getLogger("uvicorn.error").addHandler(self._log)

    def start(self) -> None:
        self._thread.start()
        while not self._uvicorn.started:
            self.require_running()
            time.sleep(0.002)
        self.loop: asyncio.AbstractEventLoop = self._uvicorn.servers[0].get_loop()
        emit(None)

    def stop(self) -> None:
        """Stop listening, and let the application run its own shutdown.

        uvicorn's way sleeps for longer than a shard takes. The idle thread ends with this process.
        """
        if self._uvicorn.started and self._thread.is_alive():
            self.loop.call_soon_threadsafe(self._uvicorn.servers[0].close)
            shutdown = asyncio.run_coroutine_threadsafe(self._uvicorn.lifespan.shutdown(), self.loop)
            concurrent.futures.wait([shutdown], _GRACE)

    def require_running(self) -> None:
        if not self._thread.is_alive():
            raise WorkerError(f"the server stopped: {self._log.line}")

    async def handle_websocket(
        self, route: str, receive: Callable[[], Awaitable[Event]], send: Callable[[Event], Awaitable[None]]
    ) -> None:
        """Call the application as uvicorn does for a client on this machine."""
        scope = {
            "type": "websocket",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1",
            "scheme": "ws",
            "server": (HOST, self.port),
            "client": (HOST, 0),
            "root_path": "",
            "path": route,
            "raw_path": route.encode(),
            "query_string": b"",
            "headers": [(b"host", f"{HOST}:{self.port}".encode())],
            "subprotocols": [],
            "state": self._uvicorn.lifespan.state.copy(),
        }
        await self._uvicorn.config.loaded_app(scope, receive, send)

    def get(self, route: str) -> Any:
        """The JSON that a route answers; None if it does not."""
        connection = http.client.HTTPConnection(HOST, self.port)
        try:
            connection.request("GET", route)
            response = connection.getresponse()
            return json.loads(response.read()) if response.status == 200 else None
        except (OSError, ValueError, http.client.HTTPException):
            return None
        finally:
            connection.close()


class _LastError(logging.Handler):
    line = "something in it called exit"

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage().strip()
        if record.levelno >= logging.ERROR and text and not text.endswith("Exiting."):
            self.line = text.splitlines()[-1]


@contextmanager
def serving(package: Package, seed: int | None = None) -> Iterator[Server]:
    """Works in the package's folder meanwhile, as its container does. `seed` fixes what imports draw."""
    with working_in(package["path"]):
        if seed is not None:
            seed_globals(seed)
        server = Server(package)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
