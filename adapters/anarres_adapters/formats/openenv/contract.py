"""In the worker: what a live server says that it takes and gives."""

from typing import Any, NamedTuple

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.openenv.connection import Connection, Failed, Rejected
from anarres_adapters.formats.openenv.schemas import Schema
from anarres_adapters.formats.openenv.server import Server

_PARTS = ("action", "observation", "state")


class Contract(NamedTuple):
    schemas: dict[str, Schema]
    """`action`, `observation`, `state` and, if it differs, `reset_observation`."""
    tools: dict[str, dict[str, Any]]
    """By name, each one's `description` and `input_schema`. They are a tool environment's real actions."""
    first: dict[str, Any]
    """The observation of a reset."""


def contract_of(server: Server) -> Contract:
    """Raises if the environment cannot be built or reset."""
    published = server.get("/schema")
    if not (isinstance(published, dict) and all(isinstance(published.get(part), dict) for part in _PARTS)):
        raise AnarresError(
            "its server gives no schemas at /schema. Make the app with OpenEnv's `create_app`, from "
            "classes that pydantic can give a JSON Schema for."
        )
    schemas = {part: _without_nulls(published[part]) for part in _PARTS}
    if published.get("reset_observation") not in (None, published["observation"]):
        schemas["reset_observation"] = _without_nulls(published["reset_observation"])
    with Connection(server) as connection:
        first = connection.reset(0).observation
        return Contract(schemas, _tools(connection, schemas["action"]), first)


def _without_nulls(value: Any) -> Any:
    """An infinite bound is published as null, which is no valid schema."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    return {key: _without_nulls(part) for key, part in value.items() if part is not None or key not in bounds}


def _tools(connection: Connection, action: Schema) -> dict[str, dict[str, Any]]:
    try:
        listed = connection.step({"type": "list_tools"}).observation.get("tools")
    except Rejected:
        return {}
    except Failed:
        if action.get("title") == "CallToolAction":
            raise
        return {}  # an action that takes any fields took these, and the environment did not expect them
    tools = {}
    for tool in listed if isinstance(listed, list) else ():
        match tool:
            case {"name": str(name), "input_schema": dict(schema)}:
                tools[name] = {"description": tool.get("description") or "", "input_schema": schema}
    return dict(sorted(tools.items()))
