"""What a run did or would do, as JSON and for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from anarres.compare.text import render
from anarres.compare.wording import listed
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from anarres.pipeline.verdicts import is_unverified, objection, ungated, warning

Report = dict[str, Any]


def report(results: Results, steps: Sequence[Step], why: Mapping[Step, str], run_id: str | None) -> Report:
    """`why` is for the steps that were stale."""
    layout = results.layout
    problems, warnings = [], []
    for step in (step for step in steps if results[step].state != "skipped"):
        if cause := objection(step, results[step]):
            problems.append({"step": step.name, "message": cause})
        elif cause := warning(step, results[step]):
            warnings.append({"step": step.name, "message": cause})
    comparisons = {layout.panels[s.owner].name: results[s].value for s in steps if s.kind == "comparison"}
    return {
        "ok": not problems and not any(value and value["missing"] for value in comparisons.values()),
        "run_id": run_id,
        **{
            state: [step.name for step in steps if results[step].state == state]
            for state in ("computed", "reused", "stale", "failed", "skipped")
        },
        "why": {step.name: reason for step, reason in why.items()},
        "problems": problems,
        "warnings": warnings,
        "ungated": [layout.members[step.owner].id for step in steps if ungated(step, results[step])],
        "unverified": [layout.members[step.owner].id for step in steps if is_unverified(step, results[step])],
        "panels": {name: value for name, value in comparisons.items() if value is not None},
    }


def render_run(found: Report) -> str:
    blocks = [_panel(name, value) for name, value in found["panels"].items()]
    told = {entry["reason"] for value in found["panels"].values() for entry in value["missing"]}
    shown = {f"{name}/comparison" for name, value in found["panels"].items() if value["comparison"]}
    problems = [p for p in found["problems"] if p["message"] not in told and p["step"] not in shown]
    computed, reused = found["computed"], found["reused"]
    objected = {problem["step"] for problem in found["problems"]}
    sound = [name for name in computed + reused if name.endswith("/qualification") and name not in objected]
    if sound and not blocks:
        blocks.append(f"Qualified: {listed([name.partition('/')[0] for name in sound])}.")
    if computed:
        summary = f"Computed {_counted(computed)}; reused {_counted(reused) or 'nothing'}."
    elif reused:
        summary = f"Nothing was recomputed: reused {_counted(reused)}."
    else:
        summary = "Nothing was computed."
    return "\n\n".join(filter(None, [*blocks, _remarks(found, problems), summary]))


def render_plan(found: Report) -> str:
    width = max(map(len, found["why"]), default=0)
    lines = [f"  {name:{width}}  {reason}" for name, reason in found["why"].items()]
    plan = "\n".join([f"Would compute {_counted(found['stale'])}:", *lines]) if lines else "Nothing is stale."
    reused = f"Would reuse {_counted(found['reused'])}." if found["reused"] else ""
    told = {problem["message"] for problem in found["problems"]}
    missing = [
        {"step": name, "message": f"{entry['environment_id']} is missing: {entry['reason']}"}
        for name, value in found["panels"].items()
        for entry in value["missing"]
        if entry["reason"] not in told
    ]
    return "\n\n".join(filter(None, [plan, _remarks(found, missing + found["problems"]), reused]))


def _panel(name: str, value: dict[str, Any]) -> str:
    blocks = [f"Panel {name}: {render(value['comparison']) if value['comparison'] else 'nothing to compare'}"]
    causes: dict[str, list[str]] = {}
    for entry in value["missing"]:
        id = entry["environment_id"]
        causes.setdefault(entry["reason"].removeprefix(f"{id}: "), []).append(id)
    if causes:
        lines = (f"  - {listed(ids)}: {reason}".replace("\n", "\n    ") for reason, ids in causes.items())
        blocks.append("\n".join(["Missing", *lines]))
    return "\n\n".join(blocks)


def _remarks(found: Report, problems: list[dict[str, str]]) -> str:
    owners: dict[tuple[str, str], dict[str, None]] = {}
    for word, entries in (("error", problems), ("warning", found["warnings"])):
        for entry in entries:
            owners.setdefault((word, entry["message"]), {})[entry["step"].partition("/")[0]] = None
    lines = [f"{word}: {listed(list(names))}: {message}" for (word, message), names in owners.items()]
    if found["unverified"]:
        lines.append(f"Revision not verified: {listed(found['unverified'])}. See `anarres pin`.")
    if found["ungated"]:
        lines.append(
            f"Not gated, so not checked for drift: {listed(found['ungated'])}. See `anarres accept`."
        )
    return "\n".join(lines)


def _counted(names: list[str]) -> str:
    kinds = Counter(
        name.partition("/")[2].partition("_")[0].replace("drift", "drift check") for name in names
    )
    phrases = [f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in kinds.items()]
    return listed(phrases) if phrases else ""
