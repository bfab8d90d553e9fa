"""In the worker: whether Harbor and the sandbox can run trials at all. It is asked once for a command."""

import importlib
import subprocess
import sys
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.common.requirements import release, require_version
from anarres_adapters.formats.harbor.facts import Unavailable
from anarres_adapters.formats.harbor.format import INSTALL
from anarres_adapters.worker import watch
from anarres_adapters.worker.installed import version_of
from anarres_adapters.worker.isolation import emit

_TESTED = (0, 26)
_TRIES = 3
_NO_ENGINE = "Without a container engine, pass `-- --sandbox bubblewrap --rootfs DIR`."


def missing(sandbox: str, options: dict[str, Any]) -> str | None:
    """What this machine lacks, if anything. Raises `AnarresError` for what it has and cannot use."""
    version = version_of("harbor")
    require_version("Harbor", version, "0.26", "1")
    try:
        importlib.import_module("anarres_adapters.formats.harbor.library")
        with watch.unobserved():
            _check_sandbox(sandbox, options)
    except Unavailable as error:
        return str(error)
    except (ImportError, TypeError, AttributeError) as error:
        if version is None and isinstance(error, ImportError):
            return f"{sys.executable} cannot import Harbor ({error}). {INSTALL}"
        if version is None or release(version)[:2] == _TESTED:
            raise
        raise AnarresError(
            f"Harbor {version} differs from 0.26, with which anarres was tested ({error}). Install "
            "`harbor==0.26.*`."
        ) from None
    return None


def environment_config(sandbox: str, options: dict[str, Any]) -> dict[str, Any]:
    return {"import_path" if ":" in sandbox else "type": sandbox, "kwargs": options}


def _check_sandbox(sandbox: str, options: dict[str, Any]) -> None:
    from harbor.environments.factory import EnvironmentFactory
    from harbor.models.environment_type import EnvironmentType
    from harbor.models.trial.config import EnvironmentConfig

    known = [each.value for each in EnvironmentType]
    if ":" not in sandbox and sandbox not in known:
        raise AnarresError(
            f"Harbor has no environment `{sandbox}`. Give bubblewrap, MODULE:CLASS or one of "
            f"{', '.join(known)}."
        )
    config = EnvironmentConfig(**environment_config(sandbox, options))
    for _ in range(_TRIES):
        emit(None)
        try:
            EnvironmentFactory.run_preflight(config.type, config.import_path, config.kwargs)
            return
        except (SystemExit, ValueError, ImportError) as error:
            # Harbor reports an engine that is slow as one that is not running.
            if not isinstance(error.__context__, subprocess.TimeoutExpired):
                is_mistaken = isinstance(error, ValueError) or (
                    isinstance(error, ImportError) and ":" in sandbox
                )
                kind = AnarresError if is_mistaken else Unavailable
                raise kind(f"Harbor cannot use `{sandbox}`: {str(error).rstrip('.')}. {_NO_ENGINE}") from None
    raise AnarresError(
        f"`{sandbox}` did not answer Harbor in time, in {_TRIES} tries. Run again when it is idle."
    )
