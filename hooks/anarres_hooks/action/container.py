"""Making the checkout usable in a container job, where another user owns it or git is missing."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

from anarres.project.project import UNPACKED_TOP
from anarres.repo import git


def prepare_checkout() -> str:
    """The top of the checkout."""
    top = git.top_of(os.getcwd())
    if top is None:  # without git, actions/checkout unpacks an archive
        top = os.environ[UNPACKED_TOP] = os.getcwd()
    elif any(os.stat(path).st_uid != os.geteuid() for path in (top, f"{top}/.git")):
        _trust_other_owners()
    return top


def _trust_other_owners() -> None:
    """For this process only. Git before 2.38 takes `safe.directory` from no command line or variable."""
    shared = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "config")
    named = os.environ.get("GIT_CONFIG_GLOBAL")
    lines = ["[include]"]
    for path in [named] if named else [shared, "~/.gitconfig"]:
        with contextlib.suppress(RuntimeError):  # the user has no home
            lines.append(f"path = {json.dumps(str(Path(path).expanduser().absolute()), ensure_ascii=False)}")
    config = Path(tempfile.mkdtemp(prefix="anarres-", dir=os.environ.get("RUNNER_TEMP")), "gitconfig")
    config.write_text("\n".join([*lines, "[safe]", "directory = *", ""]), encoding="utf-8")
    os.environ["GIT_CONFIG_GLOBAL"] = str(config)
