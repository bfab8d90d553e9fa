"""The arguments that say how a policy is run, for any probe that loads one through `load`."""

import os
from collections.abc import Container
from pathlib import Path

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.options import PolicySpec
from anarres_adapters.common.errors import AnarresError, UsageError

LOADED_KINDS = ("random", "noop", "python", "sb3", "onnx")
_KINDS_SERVED = {"deterministic": ("sb3",), "vecnormalize": ("sb3", "onnx"), "execution_horizon": ("python",)}


def refuse(policy: PolicySpec, arguments: Arguments, kinds: Container[str] = LOADED_KINDS) -> None:
    """Raise for a kind of policy not in `kinds`, an argument that it would ignore, or unused statistics."""
    if policy["kind"] not in kinds:
        raise UsageError(
            f"`{policy['name']}` cannot act in this kind of environment. Choose another kind of policy."
        )
    for name, served in _KINDS_SERVED.items():
        if arguments.get(name) and policy["kind"] not in served:
            raise UsageError(
                f"--{name.replace('_', '-')} is for {' and '.join(served)} policies and would do nothing "
                f"for `{policy['name']}`. Leave it out."
            )
    if policy["kind"] in _KINDS_SERVED["vecnormalize"] and not arguments.get("vecnormalize"):
        found = _statistics_beside(Path(policy["target"]))
        if found:
            raise AnarresError(
                f"{found} holds normalisation statistics and lies beside `{policy['name']}`. A policy "
                "trained with them acts wrongly without. After `--`, add `--vecnormalize` with that file, "
                "or `--vecnormalize none` if they are not this policy's."
            )


def _statistics_beside(checkpoint: Path) -> str | None:
    # RL Baselines3 Zoo keeps them one folder down.
    for path in sorted([*checkpoint.parent.glob("*.p*kl*"), *checkpoint.parent.glob("*/vecnormalize.pkl")]):
        if path.is_file():
            with path.open("rb") as file:
                if b"VecNormalize" in file.read(256) or "vecnorm" in path.name.lower().replace("_", ""):
                    return os.path.relpath(path)
    return None
