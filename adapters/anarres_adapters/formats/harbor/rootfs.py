"""Whether the tree of `--rootfs` is the system that a task's Dockerfile starts from."""

import re
from pathlib import Path

from anarres_adapters.formats.harbor.tasks import Task


def is_base_image(rootfs: str, task: Task) -> bool:
    """Only then is a missing program the task's fault."""
    try:
        release = Path(rootfs, "usr/lib/os-release").read_text(errors="replace")
        dockerfile = Path(task.folder, "environment/Dockerfile").read_text(errors="replace")
    except OSError:
        return False
    system = dict(re.findall(r'^(\w+)="?([^"\n]*)', release, re.M))
    base = re.search(r"^\s*FROM\s+(?:--\S+\s+)*(?:\S+/)?([\w.-]+):([\w.]+)", dockerfile, re.M | re.I)
    versions = (system.get("VERSION_CODENAME"), system.get("VERSION_ID"))
    return base is not None and base[1] == system.get("ID") and base[2] in versions
