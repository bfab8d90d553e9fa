"""The checks of a Harbor source, and what each fault makes of its task."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from anarres_adapters.api.measuring import Check, Verdict
from anarres_adapters.checks.table import first_few
from anarres_adapters.formats.harbor.reading import INFRASTRUCTURE, Fault

_NAMED = 3


class Test(NamedTuple):
    check_id: str
    category: str
    status: Literal["repair", "quarantine", "not_tried"] | None
    """What becomes of a task that fails it; None for a warning."""
    claim: str
    reasons: tuple[str, ...]


STATIC = (
    Test(
        "task_complete",
        "source",
        "repair",
        "instruction, image, verifier and solution are there",
        ("missing_instruction", "missing_environment", "missing_verifier", "missing_solution"),
    ),
    Test("task_loads", "source", "repair", "the settings are valid", ("invalid_task", "invalid_setting")),
    Test("scripts_sound", "verifier", "repair", "scripts show no fault", ("unrunnable_script", "set_e")),
    Test("settings_known", "source", None, "Harbor knows every setting", ("unknown_setting",)),
    Test("verifier_timeless", "verifier", None, "the verifier reads no clock", ("reads_clock",)),
)
TRIED = (
    Test(
        "sandbox_fits", "infrastructure", "not_tried", "the sandbox has what is needed", ("sandbox_refused",)
    ),
    Test("trials_run", "infrastructure", "not_tried", "the trials ran", (INFRASTRUCTURE,)),
    Test(
        "image_builds",
        "infrastructure",
        "repair",
        "the image builds and its downloads work",
        ("build_failed", "download_failed"),
    ),
    Test(
        "verifier_works",
        "verifier",
        "repair",
        "every trial got a reward",
        ("no_reward", "unreadable_reward", "ambiguous_reward", "verifier_timeout", "verifier_broken"),
    ),
    Test("verifier_repeats", "verifier", "repair", "repeated trials agree", ("flaky_verifier",)),
    Test(
        "oracle_passes",
        "verifier",
        "quarantine",
        "the solution passes",
        ("oracle_failed", "solution_crashed", "solution_timeout"),
    ),
    Test("noop_fails", "verifier", "quarantine", "doing nothing fails", ("noop_accepted",)),
    Test(
        "rewards_plain",
        "verifier",
        None,
        "rewards are steady, from 0 to 1, and 0 for doing nothing",
        ("reward_varies", "reward_out_of_range", "two_rewards", "noop_earns"),
    ),
    Test(
        "solution_clean",
        "verifier",
        None,
        "the solution ends well, and the verifier needs no tool of it",
        ("solution_untidy", "needs_solution_tools"),
    ),
)
_STATUSES = {reason: test.status for test in (*STATIC, *TRIED) for reason in test.reasons}


def verdict(task_id: str, faults: list[Fault]) -> Verdict:
    """The first fault that is no warning decides."""
    errors = [fault for fault in faults if _STATUSES[fault.reason]]
    if not errors:
        return {"task_id": task_id, "status": "sound", "reason": "not_probed", "detail": ""}
    status = _STATUSES[errors[0].reason] or "repair"
    detail = "\n".join(fault.detail for fault in errors)
    return {"task_id": task_id, "status": status, "reason": errors[0].reason, "detail": detail}


def checks(faults: Mapping[str, list[Fault]], tried: list[str], needs_trials: bool) -> Iterator[Check]:
    """`faults` are by task, for all that were chosen; `tried` are those that Harbor was given."""
    for test in STATIC:
        check = _check(test, faults, len(faults))
        if test.check_id == "task_loads" and check["status"] == "pass" and len(tried) < len(faults):
            # We know only some of the rules by which Harbor refuses a task.
            check = _unknown(
                check, f"no fault found, but Harbor did not load {counted(len(faults) - len(tried))}"
            )
        yield check
    for test in TRIED:
        check = _check(test, faults, len(tried))
        if test.check_id == "sandbox_fits" and check["status"] == "fail" and not needs_trials:
            check = _unknown(check, f"not tried: {check['summary']}")
        yield check
        if test.status in ("repair", "not_tried"):  # such a task never came to the later checks
            stops = {*test.reasons, "invalid_task"}
            tried = [name for name in tried if not any(fault.reason in stops for fault in faults[name])]


def _unknown(check: Check, summary: str) -> Check:
    return {**check, "status": "unknown", "severity": "warning", "summary": summary}


def counted(count: int) -> str:
    return f"{count:,} task{'' if count == 1 else 's'}"


def _check(test: Test, faults: Mapping[str, list[Fault]], count: int) -> Check:
    failing = [
        f"`{name}` ({fault.reason})"
        if test.status
        else f"`{name}`: {fault.detail.splitlines()[0].rstrip('.')}"
        for name, found in faults.items()
        for fault in [fault for fault in found if fault.reason in test.reasons][:1]
    ]
    summary = f"{test.claim} in {counted(count)}" if count else "no task came this far"
    return {
        "check_id": test.check_id,
        "category": test.category,
        "status": "fail" if failing else "pass" if count else "unknown",
        "severity": "error" if test.status and (failing or count) else "warning",
        "summary": first_few(failing, _NAMED) or summary,
    }
