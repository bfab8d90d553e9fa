"""Having the worker run one trial, on a copy of exactly the files that the revision covers."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile

from anarres_adapters.errors import WorkerError
from anarres_adapters.harbor import settings, trial
from anarres_adapters.harbor.arguments import BUBBLEWRAP, options_of
from anarres_adapters.harbor.facts import Agent, Facts, Order, Unavailable, unfinished
from anarres_adapters.harbor.tasks import Task
from anarres_adapters.measuring import Arguments
from anarres_adapters.protocol import Session
from anarres_adapters.redaction import replaced

ORACLE: Agent = {"name": "oracle", "model": None, "options": {}}
NOP: Agent = {"name": "nop", "model": None, "options": {}}
_SANDBOXES = {BUBBLEWRAP: "anarres_adapters.harbor.sandbox.bubblewrap:Bubblewrap"}


def run_trial(session: Session, task: Task, agent: Agent, arguments: Arguments) -> Facts:
    """Raises `AnarresError` where no trial could run: Harbor, the sandbox or the agent is missing."""
    variables = sorted(set(re.findall(r"\$\{(\w+)", settings.read(task).decode(errors="replace"))))
    session.rely_on(*(f"env:{name}" for name in variables))
    sandbox: str = arguments["sandbox"]
    with tempfile.TemporaryDirectory(prefix="anarres-", ignore_cleanup_errors=True) as temporary:
        scratch = os.path.realpath(temporary)
        own = {"rootfs": arguments["rootfs"], "scratch": scratch} if sandbox == BUBBLEWRAP else {}
        order: Order = {
            "name": f"anarres-{os.urandom(6).hex()}",
            "task": _copied(task, f"{scratch}/tasks/{os.path.basename(task.id)}"),
            "scratch": scratch,
            "agent": agent,
            "agent_timeout": arguments["agent_timeout"],
            "sandbox": _SANDBOXES.get(sandbox, sandbox),
            "sandbox_options": options_of(arguments["sandbox_option"]) | own,
            "variables": variables,
        }
        preload = ["anarres_adapters.harbor.library"]
        try:
            facts = session.call(
                trial.run, order, preload=preload, timeout=arguments["timeout"], confined=True
            )
        except WorkerError as error:
            _remove_containers(order)
            return unfinished("WorkerError", replaced(str(error), trial.stand_ins(order)), agent_ran=True)
        except KeyboardInterrupt:
            _remove_containers(order)
            raise
    if facts["whole"]["error"] == Unavailable.__name__:
        raise Unavailable(facts["whole"]["message"])
    session.rely_on(*(f"file:{path}" for path in facts["modules"]))
    return facts


def _copied(task: Task, folder: str) -> str:
    for name in task.files:
        source, target = f"{task.folder}/{name}", f"{folder}/{name}"
        if not os.path.isdir(source) or not any(other.startswith(f"{name}/") for other in task.files):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            # Harbor reads the files at the top itself. Those below go into the sandbox, links as links.
            shutil.copy2(source, target, follow_symlinks="/" not in name and os.path.isfile(source))
    return folder


def _remove_containers(order: Order) -> None:
    """A worker that is killed cannot, and they are no children of it."""
    if order["sandbox"] == "docker":
        words = ["docker", "compose", "--project-name", f"{order['name']}__env", "down", "--volumes"]
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(words, cwd=order["scratch"], capture_output=True, timeout=60, check=False)
