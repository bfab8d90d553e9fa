"""The words after `--`, as an adapter gets them and as keys and contracts record them."""

import argparse
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

from anarres.common.argument_parser import ArgumentParser
from anarres.common.files import shown
from anarres.errors import AnarresError, UsageError, sentence, suggestion
from anarres.measure.policy import Policy, as_it_is, find_policy
from anarres.project.environment import Environment
from anarres.project.project import Project
from anarres.project.revision import content_revision
from anarres_adapters.api.measuring import Arguments, CodeName, PathName, PolicyName, at_least
from anarres_adapters.policies.names import is_code
from anarres_adapters.worker.secrets.redaction import recorded_argument

Operation = Literal["qualify", "probe"]
MAX_ATTEMPTS = 1_000_000


class Parsed(NamedTuple):
    values: Arguments
    """For the adapter: paths are absolute."""
    recorded: dict[str, Any]
    """Those that can change a result, with each path replaced by what it identifies."""
    given: frozenset[str]
    """Those that are not at their default."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{sentence(message)} To see the adapter's arguments, run `{self.prog} --help`.")


class _Defaults(argparse.HelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        shows = (
            action.nargs != 0 and action.default not in (None, [], {}) and "default" not in str(action.help)
        )
        return f"{action.help} (default: %(default)s)" if shows else str(action.help)


@functools.cache
def _parser(module: Any, operation: Operation) -> _Parser:
    parser = _Parser(
        f"anarres {operation} SOURCE --", add_help=False, allow_abbrev=False, formatter_class=_Defaults
    )
    if operation == "probe":
        parser.add_argument(
            "--tasks",
            type=at_least(1, 1_000_000),
            default=64,
            help="how many tasks; unless you give this, a rare reward may draw more",
        )
        parser.add_argument(
            "--group-size", type=at_least(1, 1_000_000), default=4, help="attempts at each task"
        )
        parser.add_argument(
            "--max-steps",
            type=at_least(1),
            help="where an attempt is cut short (default: the environment's own limit)",
        )
        parser.add_argument(
            "--seed", type=at_least(0, 2**63 - 1), default=0, help="what all seeds derive from"
        )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help="the longest wait for any progress (default: the `timeout` setting)",
    )
    add_jobs(parser)
    module.add_arguments(parser)
    return parser


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j",
        "--jobs",
        type=at_least(1, 256),
        metavar="N",
        help="processes at once; it changes no result (default: one for each processor)",
    )


def _seconds(word: str) -> float:
    try:
        if 0 < float(word) < 1e9:
            return float(word)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a positive number of seconds, not {word}")


def require_text(*words: str) -> None:
    """A record is UTF-8, and a command line need not be."""
    for word in words:
        if any("\ud800" <= character <= "\udfff" for character in word):
            raise UsageError(f"`{word}` is not UTF-8 text, so no record can hold it. Write it otherwise.")


def help_text(environment: Environment, operation: Operation) -> str:
    return _parser(environment.adapter.module(operation), operation).format_help()


def parse(environment: Environment, operation: Operation, *stages: tuple[Sequence[str], Path]) -> Parsed:
    """Each stage is some words and the folder that their paths start from. Later words win."""
    project, module = environment.project, environment.adapter.module(operation)
    parser = _parser(module, operation)
    namespace = argparse.Namespace()
    for words, folder in stages:
        require_text(*words)
        _, unknown = parser.parse_known_args(list(words), namespace)
        if unknown:
            close = suggestion(unknown[0].partition("=")[0], parser._option_string_actions)
            parser.error(f"the {environment.manifest.adapter} adapter takes no `{unknown[0]}`.{close}")
        for name, value in vars(namespace).items():
            setattr(namespace, name, _each(functools.partial(_anchored, project, folder), value))
    anchored = vars(namespace)
    if operation == "probe" and anchored["tasks"] * anchored["group_size"] > MAX_ATTEMPTS:
        parser.error(f"--tasks times --group-size is over the limit of {MAX_ATTEMPTS:,} attempts")

    values = {
        name: _each(functools.partial(_for_adapter, project), value) for name, value in anchored.items()
    }
    values["timeout_is_given"] = values["timeout"] is not None
    values["timeout"] = values["timeout"] or environment.settings.timeout
    values["unchecked"] = list(environment.settings.unchecked)
    unrecorded = (
        "jobs",
        *getattr(module, "UNRECORDED", ()),
        *(["timeout"] if operation == "qualify" else []),
    )
    own = module.identify(values, str(project.root)) if hasattr(module, "identify") else {}
    recorded = {
        name: own[name] if name in own else _each(functools.partial(_identity, project), value)
        for name, value in anchored.items()
        if name not in unrecorded
    }
    given = frozenset(name for name, value in anchored.items() if value != parser.get_default(name))
    return Parsed(values, recorded, given)


def _each(function: Any, value: Any) -> Any:
    return [function(item) for item in value] if isinstance(value, list) else function(value)


def _anchored(project: Project, folder: Path, value: Any) -> Any:
    if isinstance(value, PolicyName):
        return find_policy(project, str(value), folder=folder)
    if isinstance(value, CodeName):
        if not is_code(value):
            raise UsageError(f"`{value}` names no Python object. Write MODULE:NAME.")
        return Policy(str(value), None, folder)
    if not isinstance(value, PathName) or value == "none":
        return value
    path = os.path.abspath(folder / os.path.expanduser(value))
    if not os.path.exists(path):
        raise AnarresError(f"{shown(path)}: no such file or folder. Correct the argument that names it.")
    return PathName(path)


def _for_adapter(project: Project, value: Any) -> Any:
    return as_it_is(project, value).spec if isinstance(value, Policy) else value


def _identity(project: Project, value: Any) -> Any:
    if isinstance(value, Policy):
        now = as_it_is(project, value)
        return f"{now.spec['name']}@{now.content}" if now.content else now.spec["name"]
    if isinstance(value, PathName) and value != "none":
        return content_revision(project, value)
    return recorded_argument(value)
