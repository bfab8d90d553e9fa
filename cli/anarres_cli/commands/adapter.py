"""`anarres adapter`: list, check, call and test adapters."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from anarres.common.terminal import inert, say, styled, table
from anarres.errors import AnarresError, UsageError, suggestion
from anarres.project.project import Project
from anarres.runner.executable import DescriptorDocument, ExecutableFormat
from anarres.runner.interpreters import on_path
from anarres.runner.registry import as_executable, find_adapter, installed_names
from anarres_adapters.api.format import EXECUTABLE_PREFIX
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
    return as_executable(name).run(words)


def _run(args: argparse.Namespace) -> int:
    return as_executable(args.name).run([*args.words, *(["--", *args.rest] if args.rest else [])])


def _list(args: argparse.Namespace) -> int:
    name = getattr(args, "name", None)
    found = [_listing(each) for each in ([name] if name else installed_names())]
    all_valid = not any(adapter["error"] for adapter in found)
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
    return 0 if all_valid or args.action == "list" else 1


class AdapterListing(TypedDict):
    """One adapter in `adapter list --json`."""

    name: str
    executable: str | None
    shadowed: list[str]
    descriptor: DescriptorDocument | None
    error: str | None
    built_in: bool


def _listing(name: str) -> AdapterListing:
    executables = on_path(EXECUTABLE_PREFIX + name)
    first, shadowed = next(executables, None), list(executables)
    try:
        descriptor, error = as_executable(name).document, None
        built_in = not isinstance(find_adapter(name), ExecutableFormat)
    except AnarresError as invalid:
        descriptor, error, built_in = None, str(invalid), False
    return AdapterListing(
        name=name, executable=first, shadowed=shadowed, descriptor=descriptor, error=error, built_in=built_in
    )


def _row(adapter: AdapterListing) -> list[str]:
    origin = "built in" if adapter["built_in"] else adapter["executable"] or ""
    descriptor = adapter["descriptor"]
    if descriptor is None:
        return [adapter["name"], "invalid", "", "", "", origin]
    formats, capabilities = ", ".join(descriptor["source_formats"]), ", ".join(descriptor["capabilities"])
    return [adapter["name"], descriptor["version"], descriptor["domain"], formats, capabilities, origin]


def _test(args: argparse.Namespace) -> int:
    from anarres.gate.conformance import conformance

    adapter = as_executable(args.name)
    failures = 0
    with Project.find(args.source) as project:
        environment = project.environment(args.source)
        if environment.manifest.adapter != args.name:
            raise AnarresError(
                f"{args.source} is for the {environment.manifest.adapter} adapter. Give another."
            )
        print(f"{styled('pass', 'green')}  the descriptor is valid")
        results = conformance(adapter, environment, args.policy, args.policy_revision, args.rest)
        for requirement, failure in results:
            failures += failure is not None
            mark = styled("fail", "red") if failure else styled("pass", "green")
            print(f"{mark}  {requirement}{inert(f': {failure}') if failure else ''}", flush=True)
    say(f"{args.name} does not conform: fix the failures above." if failures else f"{args.name} conforms.")
    return int(failures > 0)
