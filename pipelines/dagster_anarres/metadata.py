"""What a materialisation shows."""

import os
from collections.abc import Callable
from typing import Any

import dagster as dg

from anarres.compare.candidate import Candidate
from anarres.compare.markdown import render_markdown, render_markdown_chart
from anarres.measure.early_ends import early_ends
from anarres.measure.records.record import record_digest
from anarres.pipeline.derived import record_path
from anarres.pipeline.results import Results
from anarres.pipeline.step import Kind, Step
from anarres.pipeline.verdicts import tasks_needing_action

Metadata = dict[str, Any]
_MOST_ROWS = 200
_MOST_CHARTED = 60


def metadata(results: Results, step: Step, computed: bool) -> Metadata:
    found: Metadata = {}
    if step.kind != "comparison":
        found["revision"] = results.environment(step).manifest.revision
    if step.kind != "manifest":
        found["cache"] = "miss" if computed else "hit"
    if remark := results[step].remark:
        found["remark"] = remark
    return found | _BY_KIND[step.kind](results, step, results[step].value)


def from_root(results: Results, message: str) -> str:
    """A message's paths start from this process's working directory, which its reader does not know."""
    root = results.project.root
    return message.replace(f"{root}/", "").replace(f" {os.path.relpath(root)}/", " ")


def missing(results: Results, step: Step) -> Metadata:
    rows = [row | {"reason": from_root(results, row["reason"])} for row in results[step].value["missing"]]
    return table("missing", rows, "environment_id", "reason")


def table(name: str, rows: list[dict[str, Any]], *columns: str) -> Metadata:
    """Nothing if there are no rows. A table's cells are text, whatever users wrote in them."""
    if not rows:
        return {}
    records = [dg.TableRecord({column: str(row[column]) for column in columns}) for row in rows[:_MOST_ROWS]]
    schema = dg.TableSchema([dg.TableColumn(column) for column in columns])
    return {name: dg.TableMetadataValue(records, schema)}


def _manifest(results: Results, step: Step, fields: dict[str, Any]) -> Metadata:
    return dict(fields)


def _qualification(results: Results, step: Step, report: dict[str, Any]) -> Metadata:
    checks = sorted(report["qualification_checks"], key=lambda check: check["status"] == "pass")
    return {
        "ready": report["ready"],
        "failed_checks": sum(check["status"] == "fail" for check in checks),
        **_tasks(report),
        **table("checks", checks, "check_id", "status", "severity", "summary"),
    }


def _measurement(results: Results, step: Step, document: dict[str, Any]) -> Metadata:
    attributes = document.get("attributes", {})
    arguments = {k.partition(".")[2]: v for k, v in attributes.items() if k.startswith("argument.")}
    return {
        **_policy(document),
        **{key: attributes[key] for key in ("attempts", "attempts_digest") if key in attributes},
        "arguments": arguments or list(results.layout.trials[step.trial].without_secrets().args),
    }


def _record(results: Results, step: Step, record: dict[str, Any]) -> Metadata:
    coordinates = Candidate("", record).coordinates()
    qualification = results[Step("qualification", step.owner)].value
    return {
        **{name: float(coordinate["value"]) for name, coordinate in coordinates.items()},
        **early_ends(record.get("attributes", {})),
        **_policy(record),
        **_tasks(record if "tasks" in record else qualification),
        "digest": record_digest(record),
        "path": record_path(results.project, step).relative_to(results.project.root).as_posix(),
    }


def _comparison(results: Results, step: Step, value: dict[str, Any]) -> Metadata:
    comparison = value["comparison"]
    found: Metadata = {"candidates": comparison["candidate_count"] if comparison else 0}
    found |= missing(results, step)
    if comparison:
        found["table"] = dg.MetadataValue.md(render_markdown(comparison))
        if comparison["compatible"] and comparison["candidate_count"] <= _MOST_CHARTED:
            found["chart"] = dg.MetadataValue.md(render_markdown_chart(comparison))
    return found


def _policy(document: dict[str, Any]) -> Metadata:
    if subject := document.get("subject"):
        return {"policy": subject["id"], "policy_revision": subject["revision"]}
    return {"policy": document["policy_id"], "policy_revision": document["policy_revision"]}


def _tasks(document: dict[str, Any]) -> Metadata:
    tasks = tasks_needing_action(document)
    return {"tasks_needing_action": len(tasks), **table("tasks", tasks, "task_id", "status", "reason")}


_BY_KIND: dict[Kind, Callable[[Results, Step, dict[str, Any]], Metadata]] = {
    "manifest": _manifest,
    "qualification": _qualification,
    "measurement": _measurement,
    "record": _record,
    "comparison": _comparison,
}
