"""In the worker: importing this module imports OpenEnv, with its telemetry off and without its web page."""

import importlib
import os
import sys
from contextlib import suppress
from typing import Any

from anarres_adapters.worker import watch

_SETTINGS = {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "ENABLE_WEB_INTERFACE": "false",
}
_WEB_PAGE = "openenv.core.env_server.web_interface"
_WEB_PAGE_NAMES = ("create_web_interface_app", "WebInterfaceManager")
# What each fork would otherwise import for itself.
_ALSO = (
    "uvicorn",
    "websockets.asyncio.client",
    "openenv.core.generic_client",
    "numpy.random",  # also so that it can be seeded before a package's import draws from it
    "pydantic.v1",  # FastAPI imports it to make a route
)


def _import_without_web_page() -> None:
    """The page brings Gradio, which takes most of the import's time, and OpenEnv treats it as optional."""
    sys.modules[_WEB_PAGE] = None  # type: ignore[assignment]
    try:
        server = importlib.import_module("openenv.core.env_server")
    finally:
        del sys.modules[_WEB_PAGE]
    for module in (server, sys.modules["openenv.core"]):
        for name in _WEB_PAGE_NAMES:
            vars(module).pop(name, None)
    vars(server)["__getattr__"] = _from_web_page


def _from_web_page(name: str) -> Any:
    """A package that does ask for the page still gets it."""
    if name not in _WEB_PAGE_NAMES:
        raise AttributeError(f"module 'openenv.core.env_server' has no attribute {name!r}")
    return getattr(importlib.import_module(_WEB_PAGE), name)


def _load() -> None:
    os.environ.update(_SETTINGS)
    # FastMCP goes through every variable to find its own, which would make any change to one a cache miss.
    with watch.unobserved():
        _import_without_web_page()
        for name in _ALSO:
            with suppress(ImportError):  # other releases have other modules
                importlib.import_module(name)
    settings = type(getattr(sys.modules.get("fastmcp"), "settings", None))
    watch.add([f"env:FASTMCP_{name.upper()}" for name in getattr(settings, "model_fields", ())])


_load()
