"""Environment variables as inputs.

Python's reads are watched. Nothing shows a `getenv` in C or a `$NAME` in a script, so each result keeps a
digest of every variable, and one that has changed counts if a file that the result depends on mentions it.
"""

import functools
import mmap
import os
from collections.abc import Callable, Iterable, Mapping

from anarres.common.memo import Memo
from anarres.store.results import key_of
from anarres_adapters.worker.places import is_installed
from anarres_adapters.worker.secrets.keyed import keyed_digest
from anarres_adapters.worker.secrets.names import is_machine_setting

ABSENT = "absent"
# These differ with each terminal, login or hook runner, so they count only where they are asked for by name.
_LOGIN_VARIABLES = (
    *("SSH_A", "SSH_C", "SSH_TTY", "TERM_PROGRAM", "TERM_SESSION_ID", "TMUX", "ITERM_", "VSCODE_"),
    *("XDG_SESSION_", "DBUS_", "GPG_TTY", "WINDOWID", "PRE_COMMIT", "PYTEST_CURRENT_TEST"),
)
# Python, the loader and these libraries look for whole families of names.
_FAMILIES = ("PYTHON", "LD_", "DYLD_", "MUJOCO_", "CUDA_", "NPY_", "OPENBLAS_", "OMP_", "MKL_", "TZ")
_LARGEST_DATA = 64 << 20


class Variables:
    def __init__(self, memo: Memo, variables_for: Callable[[str], Mapping[str, str]]) -> None:
        """`variables_for` gives the environment variables of a worker in some interpreter."""
        self._memo, self._variables_for = memo, variables_for
        self.digests = functools.cache(self._digests)

    def _digests(self, python: str) -> dict[str, str]:
        """A digest of each variable that a worker in this interpreter gets."""
        return {
            name: key_of(value) if is_machine_setting(name) else keyed_digest(value)
            for name, value in sorted(self._variables_for(python).items())
        }

    def state(self, name: str, python: str) -> str:
        digests = self.digests(python)
        if name == "*":
            return key_of(
                {key: digest for key, digest in digests.items() if not key.startswith(_LOGIN_VARIABLES)}
            )
        return digests.get(name, ABSENT)

    def of_interpreter(self, python: str) -> dict[str, str]:
        return {name: digest for name, digest in self.digests(python).items() if name.startswith(_FAMILIES)}

    def changed_since(self, then: dict[str, str], python: str) -> tuple[str, ...]:
        """PATH is left out: it counts, by name, wherever a program was looked for."""
        now = self.digests(python)
        return tuple(name for name in sorted({*then, *now} - {"PATH"}) if then.get(name) != now.get(name))

    def is_mentioned(self, names: Iterable[str], path: str, state: str) -> bool:
        """Whether the file, whose content has this state, holds any of the names."""
        if is_installed(path) and path.endswith(".py"):
            return False
        known: dict[str, bool] = self._memo.get(f"mentions:{path}", state) or {}
        for name in names:
            if name not in known:
                known = known | {name: _holds(path, name)}
                self._memo.put(f"mentions:{path}", state, known)
            if known[name]:
                return True
        return False


def _holds(path: str, name: str) -> bool:
    """The name itself or, for one that C puts together, its first word as in "SIM_" and "SIM_%s"."""
    first, underscore, _ = os.fsencode(name).partition(b"_")
    needles = [
        os.fsencode(name),
        *(b"\0%s_%s" % (first, end) for end in (b"\0", b"%") if first and underscore),
    ]
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size == 0 or (size > _LARGEST_DATA and file.read(4) != b"\x7fELF"):
                return False
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return any(content.find(needle, 0) >= 0 for needle in needles)
    except OSError:
        return True
