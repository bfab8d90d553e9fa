"""The worker's entry point, run by path: `PYTHON boot.py PRELOAD...`.

It makes `anarres_adapters` importable without putting our site-packages on the user's import path.
"""

import importlib.util
import os
import sys


def boot() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036 - this is the user's interpreter, of any age
        sys.exit("it is Python {}.{}, and the worker needs 3.10 or later".format(*sys.version_info))
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    spec = importlib.util.spec_from_file_location(
        "anarres_adapters", os.path.join(os.path.dirname(here), "__init__.py")
    )
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)

    from anarres_adapters.worker import call, restart, server

    if sys.argv[1:2] == [restart.FLAG]:
        call.resume(int(sys.argv[2]))
    server.serve(sys.argv[1:])


if __name__ == "__main__":
    boot()
