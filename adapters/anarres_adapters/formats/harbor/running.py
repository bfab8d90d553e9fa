"""Having the worker run one trial, on a copy of exactly the files that the revision covers."""

import os
import re
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError, WorkerError
from anarres_adapters.formats.harbor import preflight, settings, trial
from anarres_adapters.formats.harbor.arguments import BUBBLEWRAP, options_of
from anarres_adapters.formats.harbor.containers import remove_containers
from anarres_adapters.formats.harbor.facts import Agent, Facts, Order, Unavailable, unfinished
from anarres_adapters.formats.harbor.tasks import Task
from anarres_adapters.worker.secrets.redaction import replaced

ORACLE: Agent = {"name": "oracle", "model": None, "options": {}}
NOP: Agent = {"name": "nop", "model": None, "options": {}}
_SANDBOXES = {BUBBLEWRAP: "anarres_adapters.formats.harbor.sandbox.bubblewrap:Bubblewrap"}
_NAMES_IMAGES = re.compile(r"(Dockerfile|compose\.ya?ml|^task\.toml)$")
_IMAGE = re.compile(r"""(?:^ *FROM(?: +--\S+)* +|image\w* *[:=] *["']?)(\w[\w./:@-]*)""", re.I | re.M)
_PRELOAD = ["anarres_adapters.formats.harbor.library"]
_preflights: WeakKeyDictionary[Session, dict[str, AnarresError | None]] = WeakKeyDictionary()
_preflight_lock = threading.Lock()


def run_trial(session: Session, task: Task, agent: Agent, arguments: Arguments) -> Facts:
    """Raises `AnarresError` where no trial could run: Harbor, the sandbox or the agent is missing."""
    _require_sandbox(session, arguments)
    variables = sorted(set(re.findall(r"\$\{(\w+)", settings.read(task).decode(errors="replace"))))
    session.rely_on(*(f"env:{name}" for name in variables))
    if arguments["sandbox"] == "docker":
        session.rely_on(*(f"image:{name}" for name in _base_images(task)))
    with tempfile.TemporaryDirectory(prefix="anarres-", ignore_cleanup_errors=True) as temporary:
        scratch = os.path.realpath(temporary)
        sandbox, options = _sandbox(arguments, scratch)
        order: Order = {
            "name": f"anarres-{os.urandom(6).hex()}",
            "task": _copied(task, f"{scratch}/tasks/{os.path.basename(task.id)}"),
            "scratch": scratch,
            "agent": agent,
            "agent_timeout": arguments["agent_timeout"],
            "sandbox": sandbox,
            "sandbox_options": options,
            "variables": variables,
        }
        try:
            facts = session.call(
                trial.run, order, preload=_PRELOAD, timeout=arguments["timeout"], confined=True
            )
        except WorkerError as error:
            remove_containers(order)
            return unfinished("WorkerError", replaced(str(error), trial.stand_ins(order)), agent_ran=True)
        except KeyboardInterrupt:
            remove_containers(order)
            raise
    session.rely_on(*(f"file:{path}" for path in facts["modules"]))
    return facts


def _base_images(task: Task) -> set[str]:
    """Those that its Dockerfiles, compose files and task.toml name."""
    paths = [Path(task.folder, name) for name in task.files if _NAMES_IMAGES.search(name)]
    texts = [path.read_text("utf-8-sig", "replace") for path in paths if path.is_file()]
    return {name for text in texts for name in _IMAGE.findall(text)}


def _sandbox(arguments: Arguments, scratch: str) -> tuple[str, dict[str, Any]]:
    """Its name for Harbor, and its options."""
    name: str = arguments["sandbox"]
    own = {"rootfs": arguments["rootfs"], "scratch": scratch} if name == BUBBLEWRAP else {}
    return _SANDBOXES.get(name, name), options_of(arguments["sandbox_option"]) | own


def _require_sandbox(session: Session, arguments: Arguments) -> None:
    """Harbor's preflight gives an engine 10 s, so it runs only before the first trial, not under load."""
    sandbox = _sandbox(arguments, "")
    with _preflight_lock:
        obstacles = _preflights.setdefault(session, {})
        if repr(sandbox) not in obstacles:
            obstacles[repr(sandbox)] = _obstacle(session, *sandbox, arguments["timeout"])
    if obstacle := obstacles[repr(sandbox)]:
        raise obstacle


def _obstacle(session: Session, sandbox: str, options: dict[str, Any], timeout: float) -> AnarresError | None:
    try:
        missing = session.call(
            preflight.missing, sandbox, options, preload=_PRELOAD, timeout=timeout, confined=True
        )
    except AnarresError as error:
        return AnarresError(str(error))  # not a `WorkerError`, which a probe takes for one attempt's failure
    return Unavailable(missing) if missing else None


def _copied(task: Task, folder: str) -> str:
    for name in task.files:
        source, target = f"{task.folder}/{name}", f"{folder}/{name}"
        if not os.path.isdir(source) or not any(other.startswith(f"{name}/") for other in task.files):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            # Harbor reads the files at the top itself. Those below go into the sandbox, links as links.
            shutil.copy2(source, target, follow_symlinks="/" not in name and os.path.isfile(source))
    return folder
