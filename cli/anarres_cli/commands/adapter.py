"""`anarres adapter`: list, check, call and test adapters."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from anarres.common.terminal import inert, say, styled, table
from anarres.errors import AnarresError, UsageError, suggestion
from anarres.project.project import Project
from anarres.runner.descriptor import DescriptorFile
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


class Installed(NamedTuple):
    """One adapter in `adapter list`. The fields are the keys of its JSON."""

    name: str
    executable: str | None
    shadowed: list[str]
    descriptor: DescriptorFile | None
    error: str | None
    built_in: bool

    def to_json(self) -> dict[str, object]:
        descriptor = self.descriptor and self.descriptor.model_dump(exclude_unset=self.built_in)
        return self._asdict() | {"descriptor": descriptor}

    def row(self) -> list[str]:
        origin = "built in" if self.built_in else self.executable or ""
        if self.descriptor is None:
            return [self.name, "invalid", "", "", "", origin]
        lists = map(", ".join, (self.descriptor.source_formats, self.descriptor.capabilities))
        return [self.name, self.descriptor.version, self.descriptor.domain, *lists, origin]


def _installed(name: str) -> Installed:
    executables = on_path(EXECUTABLE_PREFIX + name)
    first, shadowed = next(executables, None), list(executables)
    try:
        program = as_executable(name)
    except AnarresError as invalid:
        return Installed(name, first, shadowed, None, str(invalid), built_in=False)
    return Installed(name, first, shadowed, program.document, None, program is not find_adapter(name))


def _list(args: argparse.Namespace) -> int:
    name = getattr(args, "name", None)
    found = [_installed(each) for each in ([name] if name else installed_names())]
    if args.json:
        print(json.dumps({"adapters": [adapter.to_json() for adapter in found]}, indent=2))
    else:
        headers = ["adapter", "version", "domain", "formats", "capabilities", "from"]
        print(table(headers, map(Installed.row, found)))
        for adapter in found:
            for path in adapter.shadowed:
                say(f"{path} is shadowed by {adapter.executable or 'the built-in adapter'}")
            if adapter.error:
                say(adapter.error)
        say("\nTry one on a real source: anarres adapter test NAME SOURCE")
    return int(args.action == "doctor" and any(adapter.error for adapter in found))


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
