import argparse
import os
import re
import sys
from pathlib import Path
from typing import Any

from anarres import api
from anarres.canonical import to_json
from anarres.envelope import DESCRIBE_LABEL, checked_timestamp, ordered_envelope, stamped
from anarres.errors import AnarresError, UsageError, suggestion
from anarres.lookup import ids
from anarres.project import Project
from anarres.terminal import note
from anarres_adapters.protocol import DescribeRequest
from anarres_cli import options

_INTERFACE_ONLY = DescribeRequest(behavior=False, plans={}, search=False, only=None, budget=None, policy=None)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", metavar="TARGET", help="a manifest or its folder, a Gymnasium id or URI, or MODULE:NAME"
    )
    parser.add_argument("--kind", choices=["env", "model"], help="needed only for a bare callable")
    parser.add_argument("--generated-at", metavar="TIME", help="stamp this RFC 3339 timestamp")
    parser.add_argument(
        "--label", action="store_true", help=f"print {DESCRIBE_LABEL}=ENVELOPE, for `docker build --label`"
    )
    options.add_python(parser)


def run(args: argparse.Namespace) -> int:
    if args.generated_at is not None:
        checked_timestamp(args.generated_at)
    envelope = stamped(_envelope(args.target, args.kind, args.python), args.generated_at)
    label = f"{DESCRIBE_LABEL}=".encode() if args.label else b""
    sys.stdout.buffer.write(label + to_json(envelope) + b"\n")  # UTF-8 whatever the locale
    if sys.stdout.isatty():
        sys.stdout.flush()
        note("Save two of these to compare them with `anarres diff OLD NEW`.")
    return 0


def _envelope(target: str, kind: str | None, python: str | None) -> dict[str, Any]:
    named = target.removeprefix("python://")
    if api.is_target(named) and not os.path.exists(target):
        return api.describe_named(named, kind, python, roots=[])
    if kind == "model":
        raise UsageError(f"`{target}` does not name a model. Write MODULE:NAME, or leave out --kind.")
    if os.path.exists(target):
        return _of_manifest(Path(target), python)
    if target.startswith("gymnasium://") or re.search(r"-v\d+$|\*", target):
        return _of_ids("gymnasium://" + target.removeprefix("gymnasium://"), python)
    with Project.find() as project:
        known = ids(project)
    if target in known:
        return _of_manifest(known[target], python)
    raise AnarresError(
        f"{target}: no such file or folder. Give a manifest, its folder or its id, MODULE:NAME, or a "
        f"Gymnasium id such as CartPole-v1.{suggestion(target, known)}"
    )


def _of_manifest(path: Path, python: str | None) -> dict[str, Any]:
    from anarres.describing import can_describe, environment_target

    with Project.find(path, python, cache=False) as project:
        environment = project.environment(path.absolute())
        environment.refuse(environment.issues())
        if not can_describe(environment):
            raise AnarresError(
                f"the {environment.manifest.adapter} adapter cannot describe its sources. "
                "`anarres inspect` shows what it can do."
            )
        if environment.adapter.built_in and environment.manifest.adapter == "rlmesh":
            from anarres_adapters.rlmesh.describe import gather_exactly

            return ordered_envelope("env", environment.session().call(gather_exactly, environment.source))
        fresh = environment_target(environment).gather(_INTERFACE_ONLY)
    _note_failures(fresh.failures)
    return fresh.snapshot.envelope


def _of_ids(uri: str, python: str | None) -> dict[str, Any]:
    from anarres_adapters.gymnasium import describe, source

    with api.loose_session(source.locate(uri, os.getcwd()), python) as session:
        gathered = describe.describe(session, _INTERFACE_ONLY)
    _note_failures({name: entry["error"] for name, entry in gathered["entries"].items() if "error" in entry})
    return ordered_envelope("env", gathered["pieces"])


def _note_failures(failures: dict[str, str]) -> None:
    """An envelope is printed whatever fails, and its badge does not hold the cause."""
    for name, cause in failures.items():
        note(f"warning: `{name}` cannot be built here: {cause}")
