"""The pipeline as Dagster assets, checks, a sensor and a component.

`build_definitions`, `load_result` and `AnarresComponent` are the Python API.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dagster_anarres.component import AnarresComponent
    from dagster_anarres.definitions import build_definitions, load_result

__all__ = ["AnarresComponent", "build_definitions", "load_result"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'dagster_anarres' has no attribute {name!r}")
    from dagster_anarres import component, definitions

    return getattr(component if name == "AnarresComponent" else definitions, name)
