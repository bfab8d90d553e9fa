"""The core: manifests, revisions, envelopes, drift rules, records and the store.

`describe`, `describe_json`, `build_envelope` and `DESCRIBE_METADATA_KEY` are the Python API.
"""

TYPE_CHECKING = False  # importing typing would cost every command a few milliseconds
if TYPE_CHECKING:
    from anarres.api import DESCRIBE_METADATA_KEY, describe, describe_json
    from anarres.errors import AnarresError
    from anarres.gate.envelope import build_envelope

__all__ = ["DESCRIBE_METADATA_KEY", "AnarresError", "build_envelope", "describe", "describe_json"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'anarres' has no attribute {name!r}")
    from anarres import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
