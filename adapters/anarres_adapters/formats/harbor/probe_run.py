"""`--interchange probe-run`: the measurement in the format that other tools share."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from anarres_adapters.api.measuring import Arguments, Plan, ProbeRequest
from anarres_adapters.common.errors import AnarresError, UsageError
from anarres_adapters.formats.harbor import arguments as shared
from anarres_adapters.policies.openai import SAMPLING

# Each changes what a reward means, and the contract has no place for it: only its default may serve.
_UNRECORDABLE: Arguments = {
    "max_steps": None,
    "top_p": SAMPLING["top_p"],
    "top_k": SAMPLING["top_k"],
    "model": None,
    "agent_option": [],
    "sandbox_option": [],
    "reward_key": "reward",
    "pass_reward": 1.0,
    "agent_timeout": shared.AGENT_TIMEOUT,
}
_INSTEAD = "leave out --interchange to write a profile input"


def refuse(request: ProbeRequest) -> None:
    arguments, policy = request["arguments"], request["policy"]
    given = [
        f"--{name.replace('_', '-')}" for name, usual in _UNRECORDABLE.items() if arguments[name] != usual
    ]
    if given:
        raise UsageError(
            f"a probe run's contract cannot record {', '.join(given)}. Drop that, or {_INSTEAD}."
        )
    if arguments["group_size"] < 2:
        raise UsageError(f"a probe run needs a --group-size of 2 or more. Raise it, or {_INSTEAD}.")
    if policy["name"] in ("noop", "harbor:nop", "harbor:oracle"):
        raise UsageError(
            f"a probe run needs tokens, and `{policy['name']}` has none. Name a model, or {_INSTEAD}."
        )


def files(
    request: ProbeRequest, identity: Mapping[str, str], plan: Plan, rows: list[dict[str, Any]]
) -> Mapping[str, bytes] | None:
    arguments = request["arguments"]
    if not arguments["interchange"]:
        return None
    _require_tokens(rows)
    header = {
        "schema_version": "anarres.probe-run.v1",
        **identity,
        "policy_revision": identity["policy_revision"] + _sandbox_mark(arguments),
        "probe_contract": {
            "group_size": arguments["group_size"],
            "temperature": float(arguments["temperature"]),
            "max_new_tokens": arguments["max_tokens"],
            "advantage_estimator": "leave-one-out-unnormalized",
        },
    }
    tasks = {task["task_id"]: task for task in plan["tasks"]}
    lines = (json.dumps(_attempt(row, tasks[row["task_id"]]), separators=(",", ":")) + "\n" for row in rows)
    return {
        "probe.json": f"{json.dumps(header, indent=2)}\n".encode(),
        "attempts.jsonl": "".join(lines).encode(),
    }


def _sandbox_mark(arguments: Arguments) -> str:
    """The contract is closed, and runs are comparable only if this field is equal too."""
    if arguments["sandbox"] == "docker":
        return ""
    tree = shared.identify(arguments).get("rootfs", "").removeprefix("sha256:")[:12]
    return f"+{arguments['sandbox']}{tree and f'.{tree}'}"


def _attempt(row: dict[str, Any], task: dict[str, Any]) -> dict[str, Any]:
    return {
        "schema_version": "anarres.probe-attempt.v1",
        "task_id": row["task_id"],
        "sample_index": row["sample_index"],
        "reward": row["reward"],
        "loss_admitted": row["infrastructure_valid"],
        "generated_action_tokens": int(row["cost"]),
        "oracle_passed": task["oracle_passed"],
        "noop_passed": task["noop_passed"],
        "infrastructure_valid": row["infrastructure_valid"],
    }


def _require_tokens(rows: list[dict[str, Any]]) -> None:
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row["task_id"]] += row["cost"] or 0
    for row in rows:
        if row["cost"] is None or not totals[row["task_id"]]:
            cause = (row["failure"] or "the agent or its server does not report them").partition("\n")[0]
            raise AnarresError(
                f"a probe run needs generated tokens, and sample {row['sample_index']} of `{row['task_id']}` "
                f"has no count: {cause.rstrip('.')}. Mend that and probe again, or {_INSTEAD}."
            )
