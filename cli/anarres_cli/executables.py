"""The built-in adapters as `anarres-NAME` executables, which speak protocol 2 to any caller."""

import argparse
import json
import os
import sys
from collections.abc import Sequence

from anarres.common.argument_parser import ArgumentParser
from anarres.errors import AnarresError
from anarres.project.project import Environment, Project
from anarres.runner.executable import DESCRIPTOR_FLAG, NAME_FLAG, PROTOCOL_FLAG
from anarres.runner.registry import SERVING
from anarres_adapters.api.format import EXECUTABLE_PREFIX
from anarres_adapters.formats import load_format
from anarres_cli.main import dispatch, guarded


def main() -> int:
    name = os.path.basename(sys.argv[0]).removeprefix(EXECUTABLE_PREFIX)
    return guarded(lambda: _serve(name, sys.argv[1:]))


def _serve(name: str, words: Sequence[str]) -> int:
    if list(words) == [DESCRIPTOR_FLAG]:
        from anarres.runner.descriptor import descriptor_file

        print(descriptor_file(load_format(name).descriptor).model_dump_json(indent=2, exclude_unset=True))
        return 0
    args, rest = _parser(name).parse_known_args(words)
    os.environ[SERVING] = name
    with Project.find(args.manifest) as project:
        environment = project.environment(args.manifest)
        if environment.manifest.adapter != name:
            raise AnarresError(
                f"{args.manifest} is for the {environment.manifest.adapter} adapter, not {name}. "
                "Use `anarres qualify` or `anarres probe`, which choose the adapter."
            )
        if args.operation == "describe-source":
            print(json.dumps(_description(environment)))
            return 0
    if args.operation == "qualify-source":
        own = ["qualify", *(["--json"] if args.json else [])]
    else:
        own = ["probe", f"--policy={args.policy}", f"--policy-revision={args.policy_revision}"]
        own += [f"--output={args.output}", *(["--force"] if args.force else [])]
    return dispatch([*own, os.path.abspath(args.manifest), "--", *(word for word in rest if word != "--")])


def _description(environment: Environment) -> dict[str, object]:
    """What `describe-source` prints. Committed traces are replayed."""
    from anarres.gate.describe import environment_target

    environment.refuse(environment.issues())
    target = environment_target(environment)
    fresh = target.describe(None if target.paths.missing() else target.paths.read())
    failures = {name: {"error": failure["error"]} for name, failure in fresh.failures.items()}
    return {"envelope": fresh.snapshot.envelope, "entries": fresh.snapshot.entries | failures}


def _parser(name: str) -> argparse.ArgumentParser:
    parser = ArgumentParser(
        prog=EXECUTABLE_PREFIX + name, description=f"The {name} adapter of anarres-ci.", allow_abbrev=False
    )
    parser.add_argument(PROTOCOL_FLAG, choices=["2"])
    parser.add_argument(NAME_FLAG, choices=[name])
    operations = parser.add_subparsers(dest="operation", required=True)
    describe, qualify, probe = (
        operations.add_parser(f"{operation}-source", allow_abbrev=False)
        for operation in ("describe", "qualify", "probe")
    )
    for operation in (describe, qualify, probe):
        operation.add_argument("--manifest", required=True)
    qualify.add_argument("--json", action="store_true")
    for flag in ("--policy", "--policy-revision", "--output"):
        probe.add_argument(flag, required=True)
    probe.add_argument("--force", action="store_true")
    return parser
