"""Qualifying Harbor tasks: static faults, then trials. What the trials show is stored by task."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from anarres_adapters.api.measuring import Arguments, Check, Qualification, Qualifier, Verdict
from anarres_adapters.api.options import GROUP_SIZE, MAX_STEPS, SEED, Option, PolicyName, at_least
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError, UsageError
from anarres_adapters.formats.harbor import arguments as shared
from anarres_adapters.formats.harbor import policies
from anarres_adapters.formats.harbor.facts import Unavailable
from anarres_adapters.formats.harbor.tasks import Listing, Task, task_in

if TYPE_CHECKING:
    from anarres_adapters.formats.harbor.examination import Examined

_OPTIONS = (
    *shared.OPTIONS,
    Option("--repeats", "trials of oracle, and of nop", at_least(1, 100), 3),
    Option("--changed-since", "take only the tasks touched since this git ref", metavar="REF"),
    Option("--policy", "also try each sound task with this, to admit it or put it in reserve", PolicyName),
    Option("--policy-revision", "which version of that policy it is", metavar="REVISION"),
    GROUP_SIZE._replace(help="its attempts at each task", type=at_least(2, 1000)),
    MAX_STEPS._replace(help="its commands (default: until the task's time limit)"),
    SEED._replace(help="what its seeds derive from"),
    *policies.OPTIONS,
)


def refuse(arguments: Arguments) -> None:
    shared.refuse(arguments)
    if arguments["policy"]:
        policies.refuse(arguments["policy"], arguments)
        if not arguments["policy_revision"]:
            raise UsageError("--policy needs --policy-revision, by which its results are stored. Add that.")


def qualify(session: Session, arguments: Arguments) -> Qualification:
    from anarres_adapters.formats.harbor.checks import checks, verdict
    from anarres_adapters.formats.harbor.choice import chosen
    from anarres_adapters.formats.harbor.faults import static_faults
    from anarres_adapters.formats.harbor.reading import Fault

    listing = Listing(session)
    tasks = chosen(session, listing.tasks(), arguments)
    faults = {task.id: static_faults(task, arguments["sandbox"]) for task in tasks}
    fit = [task for task in tasks if verdict(task.id, faults[task.id])["status"] == "sound"]
    recorded = {name: arguments[name] for name in shared.SHARED if name != "only"} | shared.identify(
        arguments
    )
    examined, obstacle = _examine_all(session, fit, arguments, recorded)
    for name, found in examined.items():
        faults[name] += (Fault(*fault) for fault in found["faults"])

    untried = {task.id for task in fit} - examined.keys()
    verdicts = [verdict(name, found) for name, found in faults.items() if name not in untried]
    if arguments["policy"] and not obstacle:
        verdicts = _with_policy(session, verdicts, examined, arguments, recorded)
        for each in verdicts:
            if each["status"] == "not_tried" and not verdict("", faults[each["task_id"]])["detail"]:
                faults[each["task_id"]].append(Fault(each["reason"], each["detail"]))
    trials = {
        name: {key: value for key, value in found.items() if key != "faults"}
        for name, found in examined.items()
    }
    return {
        "checks": [
            *_coverage(listing, len(tasks), arguments, obstacle),
            *checks(faults, list(examined), _needs_trials(arguments)),
        ],
        "tasks": verdicts,
        "extra": {"sandbox": arguments["sandbox"], "trials": trials},
        "transient": obstacle is not None,
    }


def _examine_all(
    session: Session, tasks: list[Task], arguments: Arguments, recorded: dict[str, Any]
) -> tuple[dict[str, "Examined"], AnarresError | None]:
    """The results by task, and what kept the others from being tried."""
    from tqdm import tqdm

    from anarres_adapters.formats.harbor.examination import examine

    obstacles: list[AnarresError] = []

    def compute(task_id: str) -> "Examined":
        if obstacles:
            raise AnarresError(str(obstacles[0]))
        return examine(session, task_in(session, task_id), arguments)

    def one(task: Task) -> "Examined | None":
        try:
            return session.remember(
                ["trials", task.id, task.digest, recorded, arguments["repeats"]], lambda: compute(task.id)
            )
        except AnarresError as error:
            obstacles.append(error)
            return None

    results = session.map(one, tasks, arguments["jobs"])
    shown = tqdm(results, "trials", len(tasks), leave=False, disable=None, unit="task", delay=1)
    examined = {task.id: found for found, task in zip(shown, tasks, strict=True) if found}
    return examined, next(iter(obstacles), None)


def _with_policy(
    session: Session,
    verdicts: list[Verdict],
    examined: dict[str, "Examined"],
    arguments: Arguments,
    recorded: dict[str, Any],
) -> list[Verdict]:
    from anarres_adapters.formats.harbor.attempts import group_verdict

    own = {
        name: arguments[name] for name in ("policy", "policy_revision", "group_size", "seed", *policies.OWN)
    }

    def one(before: Verdict) -> Verdict:
        name = before["task_id"]
        if before["status"] != "sound":
            return before
        key = ["group", name, examined[name], recorded, own]
        return session.remember(key, lambda: group_verdict(session, name, examined[name], arguments))

    return list(session.map(one, verdicts, arguments["jobs"]))


def _needs_trials(arguments: Arguments) -> bool:
    """With these two, trials are all that was asked for, and a task without any must not pass."""
    return arguments["changed_since"] is not None or bool(arguments["policy"])


def _coverage(
    listing: Listing, count: int, arguments: Arguments, obstacle: AnarresError | None
) -> Iterator[Check]:
    """What the other checks leave out."""
    from anarres_adapters.formats.harbor.checks import counted

    strays = [name for name in listing.loose if name.endswith("/instruction.md")]
    yield {
        "check_id": "tasks_covered",
        "category": "source",
        "status": "fail" if strays else "pass" if count == len(listing.spans) else "unknown",
        "severity": "warning",
        "summary": f"{count:,} of {counted(len(listing.spans))} chosen"
        + "".join(f"; {name} has no task.toml beside it" for name in strays[:3]),
    }
    if obstacle:
        is_excused = isinstance(obstacle, Unavailable) and not _needs_trials(arguments)
        yield {
            "check_id": "sandbox_ready",
            "category": "infrastructure",
            "status": "unknown" if is_excused else "fail",
            "severity": "warning" if is_excused else "error",
            "summary": f"no trial can run: {obstacle}",
        }
    elif arguments["sandbox"] == shared.BUBBLEWRAP:
        yield {
            "check_id": "base_image",
            "category": "infrastructure",
            "status": "unknown",
            "severity": "warning",
            "summary": "--rootfs stands in for it, with no network and no limit on resources",
        }


QUALIFIER = Qualifier(options=_OPTIONS, validate=refuse, qualify=qualify)
