"""In the worker: what is installed in the environment's interpreter."""

import importlib

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.worker import packages, watch


def version_of(distribution: str) -> str | None:
    from importlib import metadata

    # The worker notes site-packages already; this would add every name in the project's folders.
    with watch.unobserved():
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            return None


def revision_of(module: str) -> str:
    """`pypi:NAME==VERSION` for the distribution that provides a module."""
    top = importlib.import_module(module.partition(".")[0])
    provider = packages.provider(top.__name__)
    if provider is None:
        raise AnarresError(
            f"`{module}` loads from {getattr(top, '__file__', None) or 'a namespace package'}, which is "
            "neither in this project's root or src/ nor an installed distribution. Put the manifest "
            "beside it, or give --revision."
        )
    return "pypi:{}=={}".format(*provider)
