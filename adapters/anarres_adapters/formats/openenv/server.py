"""In the worker: a package's server, run by uvicorn on 127.0.0.1 and a free port.

It is a thread of the watched process, so the store sees all that it reads, and it cannot outlive the call.
That also lets us see what the protocol leaves out: an error's cause, and a NaN reward, which travels as null.
"""

import functools
import gc
import http.client
import importlib
import inspect
import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from anarres_adapters.common import introspection
from anarres_adapters.common.errors import WorkerError
from anarres_adapters.common.requirements import require_version
from anarres_adapters.formats.openenv.application import application
from anarres_adapters.formats.openenv.observations import note_uuids
from anarres_adapters.formats.openenv.package import Package
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.worker import packages
from anarres_adapters.worker.isolation import emit

HOST = "127.0.0.1"
SUPPORTED = ("0.4", "0.11")
_SHUTDOWN_SECONDS = 5.0


class Server:
    def __init__(self, package: Package) -> None:
        importlib.import_module("openenv")
        require_version("OpenEnv", (packages.provider("openenv") or ("", None))[1], *SUPPORTED)
        importlib.import_module("anarres_adapters.formats.openenv.library")
        import uvicorn
        from openenv.core.env_server import HTTPEnvServer

        note_uuids()
        app = application(package)
        self._app = app() if inspect.isfunction(app) and not introspection.signature(app).parameters else app
        servers = [each for each in gc.get_objects() if issubclass(type(each), HTTPEnvServer)]
        self._action_class = servers[0].action_cls if len(servers) == 1 else None
        self.calls = Calls()
        self.close_client: Callable[[], None] = lambda: None
        """Closes the connection that is open. By default a server takes one at a time."""
        self._idle = threading.Event()
        self._idle.set()
        self._listener = socket.create_server((HOST, 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._listener.getsockname()[1]
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            log_config=None,
            access_log=False,
            ws_ping_interval=None,  # the client is silent while a policy thinks
            ws_per_message_deflate=False,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([self._listener],), daemon=True)
        self._log = _LastError()
        logging.getLogger("uvicorn.error").addHandler(self._log)

    async def _serve(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)  # type: ignore[no-any-return]
        self._idle.clear()
        try:
            await self._app(scope, receive, send)
        except BaseException as error:  # users' code may call exit
            self.calls.raised = self.calls.raised or error
            raise
        finally:
            self._idle.set()

    def start(self) -> None:
        self._thread.start()
        while not self._uvicorn.started:
            self.require_running()
            time.sleep(0.002)
        emit(None)

    def stop(self) -> None:
        """The application runs its own shutdown."""
        self.close_client()
        self._uvicorn.should_exit = True
        self._thread.join(_SHUTDOWN_SECONDS)

    def require_running(self) -> None:
        if not self._thread.is_alive():
            raise WorkerError(f"the server stopped: {self._log.line}")

    def wait_until_idle(self) -> None:
        """Until the application is done with the last request or connection, and has room for another."""
        while not self._idle.wait(0.5) and self._thread.is_alive():
            pass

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
            self.wait_until_idle()

    def accepts(self, action: Any) -> bool:
        """Asked before sending, since the server hangs up after some kinds of invalid action."""
        from openenv.core.env_server import deserialize_action

        try:
            if self._action_class and isinstance(action, dict):
                deserialize_action(action, self._action_class)
        except (ValueError, TypeError):
            return False
        return isinstance(action, dict)


class Calls:
    """Watches the `reset` and `step` of the package's own `Environment` classes, and changes neither."""

    def __init__(self) -> None:
        self.instance: Any = None
        """The one that was called last."""
        self.raised: BaseException | None = None
        self.returned: Any = None
        self._watched: set[type] = set()

    def watch(self) -> None:
        """Call again after a factory has run, since it may have imported its class only then."""
        from openenv.core.env_server import Environment

        for cls in set(_subclasses(Environment)) - self._watched:
            self._watched.add(cls)
            for name in () if _is_openenvs(cls) else ("reset", "step", "reset_async", "step_async"):
                method = inspect.getattr_static(cls, name)
                is_inherited = _is_openenvs(method) and method is not getattr(Environment, name)
                if inspect.isfunction(method) and (name in vars(cls) or is_inherited):
                    setattr(cls, name, self._watching(method))

    def reset_takes(self, parameter: str) -> bool:
        """Whether `reset` gets this argument, which the server otherwise drops. True if that is not known."""
        if self.instance is None:
            return True
        is_async = not _is_openenvs(self.instance.reset_async)
        parameters = introspection.signature(
            getattr(self.instance, "reset_async" if is_async else "reset")
        ).parameters
        return parameter in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    def _watching(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @contextmanager
        def call_on(instance: Any) -> Iterator[None]:
            try:
                yield
            except BaseException as error:
                self.raised = error
                raise
            finally:
                self.instance = instance  # the outermost, where one environment wraps another

        def watched(instance: Any, /, *arguments: Any, **keywords: Any) -> Any:
            with call_on(instance):
                self.returned = result = method(instance, *arguments, **keywords)
                return result

        async def watched_async(instance: Any, /, *arguments: Any, **keywords: Any) -> Any:
            with call_on(instance):
                self.returned = result = await method(instance, *arguments, **keywords)
                return result

        return functools.wraps(method)(watched_async if inspect.iscoroutinefunction(method) else watched)


def _subclasses(cls: type[object]) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _is_openenvs(thing: Any) -> bool:
    return getattr(thing, "__module__", "").startswith("openenv.")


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
