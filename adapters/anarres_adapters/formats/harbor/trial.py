"""In the worker: one trial through Harbor, and the facts that it leaves."""

import asyncio
import importlib
import os
import sys
from pathlib import Path
from typing import Any, get_args

from anarres_adapters.api.measuring import Ending
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.harbor.facts import Facts, Order, Stage, unfinished
from anarres_adapters.formats.harbor.preflight import environment_config
from anarres_adapters.worker import watch
from anarres_adapters.worker.isolation import emit
from anarres_adapters.worker.places import is_users
from anarres_adapters.worker.secrets.redaction import replaced, secrets

_LOG_ENDS = 1 << 18


def run(order: Order) -> Facts:
    """Raises `AnarresError` for an agent that cannot be used as given."""
    importlib.import_module("anarres_adapters.formats.harbor.library")
    with watch.unobserved():
        config = _config(order)
        # Not `asyncio.run`, which would wait for a thread that still waits for a model.
        facts = asyncio.new_event_loop().run_until_complete(_with_heartbeat(config, order))
        paths = filter(None, map(watch.module_file, list(sys.modules)))
        facts["modules"] = sorted(path for path in paths if is_users(path))
        scrubbed: Facts = _scrubbed(facts, stand_ins(order))
    return scrubbed | {"modules": facts["modules"]}


def _config(order: Order) -> Any:
    from harbor.agents.factory import AgentFactory
    from harbor.models.trial.config import TrialConfig

    agent = order["agent"]
    config = TrialConfig(
        task={"path": order["task"]},
        trial_name=order["name"],
        trials_dir=Path(order["scratch"], "trials"),
        agent={"name": agent["name"], "model_name": agent["model"], "kwargs": agent["options"]},
        environment=environment_config(order["sandbox"], order["sandbox_options"]),
    )
    try:
        AgentFactory.get_agent_class_from_config(config.agent).parse_options(agent["options"])
    except (ValueError, ImportError) as error:
        raise AnarresError(f"Harbor cannot use the agent `{agent['name']}`: {error}") from None
    return config


async def _with_heartbeat(config: Any, order: Order) -> Facts:
    """Harbor times each phase itself, so a long trial is no hang."""
    trial = asyncio.ensure_future(_trial(config, order))
    while not trial.done():
        emit(None)
        await asyncio.wait([trial], timeout=0.5)
    return trial.result()


async def _trial(config: Any, order: Order) -> Facts:
    from harbor.models.task.task import Task
    from harbor.trial.trial import Trial

    try:
        task = Task(order["task"])
    except (ValueError, OSError) as error:
        return unfinished("InvalidTask", str(error))
    has_no_limit = task.config.agent.timeout_sec is None
    if has_no_limit and not task.has_steps:
        config.agent.override_timeout_sec = order["agent_timeout"]
    try:
        trial = await Trial.create(config)
    except Exception as error:
        return unfinished(type(error).__name__, str(error))
    if has_no_limit and task.has_steps:  # an override would also replace the steps' own limits
        trial.task.config.agent.timeout_sec = order["agent_timeout"]
    result = await trial.run()

    folder = trial.paths.trial_dir
    limit = task.config.verifier.timeout_sec
    steps = [
        _stage(
            step, folder / "steps" / step.step_name, step.step_name, settings.verifier.timeout_sec or limit
        )
        for step, settings in zip(result.step_results or (), task.config.steps or (), strict=False)
    ]
    return {
        "is_valid": result.reward_valid,
        "whole": _stage(result, folder, "", limit),
        "steps": steps,
        "skipped_steps": len(task.config.steps or ()) - len(steps),
        "averages_steps": task.config.multi_step_reward_strategy != "final",
        "modules": [],
    }


def _stage(result: Any, folder: Path, name: str, verifier_limit: float) -> Stage:
    error, context = result.exception_info, result.agent_result
    notes, timing = (context and context.metadata) or {}, result.verifier
    log = folder / "verifier" / "test-stdout.txt"
    # Harbor records one exception only, so after the agent's it is the clock that shows a verifier's timeout.
    seconds = (timing.finished_at - timing.started_at).total_seconds() if timing and timing.finished_at else 0
    return {
        "name": name,
        "rewards": result.verifier_result and result.verifier_result.rewards,
        "error": error and error.exception_type,
        "message": error.exception_message if error else "",
        "agent_ran": result.agent_execution is not None,
        "tokens": context and context.n_output_tokens,
        "awaited_model": bool(notes.get("awaited_model")),
        "ending": notes.get("ending") if notes.get("ending") in get_args(Ending) else None,
        "server_sampling": notes.get("server_sampling"),
        "verifier_started": os.path.lexists(log),
        "verifier_timed_out": result.verifier_result is None and seconds >= verifier_limit,
        "verifier_log": _log(log),
        "reward_text": _log(folder / "verifier" / "reward.txt")[:100],
        "solution_log": _log(folder / "agent" / "oracle.txt"),
        "solution_status": _log(folder / "agent" / "exit-code.txt")[:10],
    }


def _log(path: Path) -> str:
    """Its start and its end. The task wrote it, and may have made it a link to a file of the host."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        if path.stat().st_size <= 2 * _LOG_ENDS:
            return file.read().decode(errors="replace")
        start = file.read(_LOG_ENDS).rpartition(b"\n")[0]  # whole lines, so that no secret is cut in two
        file.seek(-_LOG_ENDS, os.SEEK_END)
        return b"\n".join([start, file.read().partition(b"\n")[2]]).decode(errors="replace")


def stand_ins(order: Order) -> dict[str, str]:
    """What must not be written down, each with what stands for it."""
    return secrets(order["variables"]) | {
        f"{order['task']}/": "",
        f"{order['scratch']}/trials/{order['name']}/": "/logs/",
        order["task"]: ".",
        order["scratch"]: "<tmp>",
        order["name"]: "<trial>",
    }


def _scrubbed(value: Any, hidden: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in ("name", "error", "ending") else _scrubbed(item, hidden)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_scrubbed(item, hidden) for item in value]
    return replaced(value, hidden) if isinstance(value, str) else value
