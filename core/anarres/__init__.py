"""The core: manifests, revisions, envelopes, drift rules, records and the store.

`describe`, `describe_json`, `build_envelope` and `DESCRIBE_METADATA_KEY` are the Python API.
"""

TYPE_CHECKING = False  # importing typing would cost every command a few milliseconds
if TYPE_CHECKING:
    from anarres.api import describe, describe_json
    from anarres.errors import AnarresError
    from anarres.gate.envelope import DESCRIBE_METADATA_KEY, build_envelope

__all__ = ["DESCRIBE_METADATA_KEY", "AnarresError", "build_envelope", "describe", "describe_json"]

_HOMES = {
    "DESCRIBE_METADATA_KEY": "anarres.gate.envelope",
    "AnarresError": "anarres.errors",
    "build_envelope": "anarres.gate.envelope",
    "describe": "anarres.api",
    "describe_json": "anarres.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'anarres' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
