"""What can be told from the name of a variable or a file.

Where a value came from decides whether it is hidden. A name decides only whether a hidden value is compared.
"""

import os
import re
from collections.abc import Container

LARGEST_SECRETS_FILE = 64 * 1024
"""Bytes. A larger file is data."""
_MACHINE = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TERM", "TMPDIR", "PWD", "HOSTNAME"}
_MACHINE |= {"DISPLAY", "VIRTUAL_ENV", "CONDA_PREFIX", "CI"}
_MACHINE_FAMILIES = (
    *("PYTHON", "LC_", "LD_", "DYLD_", "XDG_", "OBJC_", "SDL_", "MUJOCO_GL"),
    *("OMP_", "MKL_", "OPENBLAS_", "VECLIB_", "NPY_", "CUDA_"),
)
_SECRET = (
    r"api.?key|secret|passw|passphrase|credential|webhook|(^|_)(key|token|pass|pw|pwd|pat|pin|auth|dsn)_?\d*$"
)


def is_machine_setting(variable: str) -> bool:
    """Whether it says how this machine is set up, and so is no secret."""
    return variable in _MACHINE or (variable.startswith(_MACHINE_FAMILIES) and not sounds_secret(variable))


def sounds_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name)
    return re.search(_SECRET, words, re.IGNORECASE) is not None


def is_listed(name: str, listed: Container[str]) -> bool:
    """Whether git lists a path from the repository's top, a submodule that holds it, or a commit with it."""
    if ".anarres/commits/" in name:
        return True
    while name and name not in listed:
        name = os.path.dirname(name)
    return bool(name)
