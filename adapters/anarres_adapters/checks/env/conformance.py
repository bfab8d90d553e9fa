"""What Gymnasium's own `check_env` has to say."""

import re
import traceback
import warnings
from typing import Any

from anarres_adapters.api.measuring import Check
from anarres_adapters.checks.env.rules import result, unknown
from anarres_adapters.checks.env.runner import Examiner
from anarres_adapters.common.introspection import settle_annotations
from anarres_adapters.rollout.foreign import is_gymnasium
from anarres_adapters.rollout.variants import Configured
from anarres_adapters.worker import failure_kind
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.places import is_users

_DECORATION = re.compile(r"\x1b\[\d+m|WARN: ")


def reproduction(variant: Configured, renders: bool = False) -> str:
    call = f"check_env(make().unwrapped, skip_render_check={not renders})"
    return f"{variant.code}\nfrom gymnasium.utils.env_checker import check_env\n{call}"


def check_api(exam: Examiner, env: Any) -> None:
    if not is_gymnasium(env):
        for check_id in ("check_env", "check_env_warnings"):
            exam.report(unknown(check_id, "it is not a gymnasium.Env on NumPy"))
        return
    from gymnasium.error import Error
    from gymnasium.utils.env_checker import check_env

    reproduce = reproduction(exam.variant)
    exam.doing("check_env", "check_env", reproduce)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            env.unwrapped.action_space.seed(0)
            settle_annotations(env.unwrapped.reset)
            check_env(env.unwrapped, skip_render_check=True)
            outcome = result("check_env", "pass")
        except Exception as error:
            outcome = result("check_env", "fail", of_exception(error), reproduce)
            if not isinstance(error, (AssertionError, Error)):  # the environment's, and not a verdict
                exam.spoil()
    exam.report(outcome)
    texts = (str(warning.message) for warning in caught if warning.category is UserWarning)
    said = list(dict.fromkeys(_DECORATION.sub("", text).partition(" See http")[0] for text in texts))
    if said:
        exam.report(result("check_env_warnings", "fail", " ".join(said)[:1000], reproduce))
    elif outcome["status"] == "fail":
        exam.report(unknown("check_env_warnings", "check_env stopped at its first error"))
    else:
        exam.report(result("check_env_warnings", "pass"))


def _render_modes(env: Any) -> list[str]:
    """Those that need no window. `check_env` tries `human` too, which would open one."""
    if not is_gymnasium(env) or getattr(env, "spec", None) is None:
        return []
    return [mode for mode in env.metadata.get("render_modes", ()) if mode != "human"]


def render_check(variant: Configured, env: Any) -> Check:
    modes = _render_modes(env)
    if not modes:
        return unknown("renders", "it has no render mode that can be tried unseen")
    import gymnasium
    from gymnasium.utils.passive_env_checker import env_render_passive_checker

    for mode in modes:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                shown = gymnasium.make(env.unwrapped.spec, render_mode=mode, disable_env_checker=True)
                shown.reset(seed=0)
                caught.clear()
                env_render_passive_checker(shown)
                shown.close()
            except Exception as error:
                return _render_failure(variant, mode, error)
        for warning in caught:
            if "WARN: " in str(warning.message):
                said = _DECORATION.sub("", str(warning.message))
                return result("renders", "fail", f"`{mode}`: {said}", reproduction(variant, renders=True))
    return result("renders", "pass")


def _render_failure(variant: Configured, mode: str, error: Exception) -> Check:
    kind, cause = failure_kind.of_exception(error), of_exception(error)
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    is_own = is_users(raised_in) or "env_checker" in raised_in or isinstance(error, NotImplementedError)
    if kind == "bug" or (kind == "unknown" and is_own):
        return result("renders", "fail", f"`{mode}`: {cause}", reproduction(variant, renders=True), "error")
    why = "needs what this machine lacks" if kind == "missing" else "fails in a library, as without a display"
    return result("renders", "unknown", f"not checked: `{mode}` {why}: {cause}")
