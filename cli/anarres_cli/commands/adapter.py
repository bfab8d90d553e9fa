import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from anarres.common.terminal import inert, say, styled, table
from anarres.errors import AnarresError, UsageError, suggestion
from anarres.project.project import Project
from anarres.runner import external
from anarres.runner.interpreters import on_path
from anarres.runner.registry import BUILT_IN, PREFIX, executable_adapter, installed_names
from anarres_cli import options

TAKES_REST = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="list the adapters, and the executables that they shadow")
    doctor = actions.add_parser("doctor", help="check adapters' descriptors")
    doctor.add_argument("name", nargs="?", help="default: all")
    for action in (listing, doctor):
        options.add_json(action)
        action.set_defaults(act=_list)

    call = actions.add_parser("run", help="call an adapter's executable; `anarres NAME ...` is short for it")
    call.add_argument("name")
    call.add_argument("words", nargs=argparse.REMAINDER, metavar="...")
    call.set_defaults(act=_run)

    test = actions.add_parser("test", help="run the conformance test; what follows -- goes to the probe")
    test.add_argument("name")
    test.add_argument("source", type=Path, help="a real source's anarres.toml, or its folder")
    test.add_argument("--policy", default="random", help="for the probe (default: random)")
    test.add_argument("--policy-revision", default="builtin:1", help="default: builtin:1")
    test.set_defaults(act=_test)


def run(args: argparse.Namespace) -> int:
    status: int = args.act(args)
    return status


def run_shorthand(name: str, words: Sequence[str], commands: Iterable[str]) -> int:
    adapters = installed_names()
    if name not in adapters:
        advice = suggestion(name, [*commands, *adapters]) or " See `anarres --help`."
        raise UsageError(f"`{name}` is neither a command nor an adapter.{advice}")
    return external.run(executable_adapter(name), words)


def _run(args: argparse.Namespace) -> int:
    return external.run(
        executable_adapter(args.name), [*args.words, *(["--", *args.rest] if args.rest else [])]
    )


def _list(args: argparse.Namespace) -> int:
    name = getattr(args, "name", None)
    found = [_examined(each) for each in ([name] if name else installed_names())]
    is_sound = not any(adapter["error"] for adapter in found)
    if args.json:
        print(json.dumps({"adapters": found}, indent=2))
    else:
        print(table(["adapter", "version", "domain", "formats", "capabilities", "from"], map(_row, found)))
        for adapter in found:
            for path in adapter["shadowed"]:
                say(f"{path} is shadowed by {adapter['executable'] or 'the built-in adapter'}")
            if adapter["error"]:
                say(adapter["error"])
        say("\nTry one on a real source: anarres adapter test NAME SOURCE")
    return 0 if is_sound or args.action == "list" else 1


def _examined(name: str) -> dict[str, Any]:
    executables = on_path(PREFIX + name)
    first, shadowed = next(executables, None), list(executables)
    found = {"name": name, "executable": first, "shadowed": shadowed, "descriptor": None, "error": None}
    try:
        return found | external.identified(name)
    except AnarresError as error:
        return found | {"built_in": first is None and name in BUILT_IN, "error": str(error)}


def _row(adapter: dict[str, Any]) -> list[str]:
    descriptor = adapter["descriptor"] or {}
    return [
        adapter["name"],
        descriptor.get("version", "invalid"),
        descriptor.get("domain", ""),
        ", ".join(descriptor.get("source_formats", ())),
        ", ".join(descriptor.get("capabilities", ())),
        "built in" if adapter["built_in"] else adapter["executable"] or "",
    ]


def _test(args: argparse.Namespace) -> int:
    from anarres.gate.conformance import Conformance

    adapter = executable_adapter(args.name)
    failures = 0
    with Project.find(args.source) as project:
        environment = project.environment(args.source)
        if environment.manifest.adapter != args.name:
            raise AnarresError(
                f"{args.source} is for the {environment.manifest.adapter} adapter. Give another."
            )
        print(f"{styled('pass', 'green')}  the descriptor is valid")
        for result in Conformance(adapter, environment, args.policy, args.policy_revision, args.rest).run():
            failures += result.failure is not None
            mark = styled("fail", "red") if result.failure else styled("pass", "green")
            print(
                f"{mark}  {result.requirement}{inert(f': {result.failure}') if result.failure else ''}",
                flush=True,
            )
    say(f"{args.name} does not conform: mend the failures above." if failures else f"{args.name} conforms.")
    return int(failures > 0)
