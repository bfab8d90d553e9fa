import argparse

from anarres.terminal import say
from anarres_cli import options
from anarres_hooks.check import check
from anarres_hooks.outcome import Outcome, is_ok
from anarres_hooks.reporters import json, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument(
        "--fix", action="store_true", help="also write compatible changes; exit 1 if any were"
    )
    parser.add_argument("--no-cache", action="store_true", help="regenerate everything")
    parser.add_argument("--trace-budget", type=float, metavar="SECONDS", help="leave slower traces to CI")
    options.add_python(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    outcome = check(
        args.paths, python=args.python, cache=not args.no_cache, fix=args.fix, trace_budget=args.trace_budget
    )
    if args.json:
        json.report(outcome.findings)
    else:
        terminal.report(outcome.findings)
        say(_closing(outcome))
    return 0 if is_ok(outcome.findings) else 1


def _closing(outcome: Outcome) -> str:
    if is_ok(outcome.findings):
        if not outcome.checked:
            return "Nothing to check. Add an environment with `anarres init`."
        return (
            f"No drift: {outcome.checked} checked, {outcome.cached} of them unchanged since the last check."
        )
    lines = [f"{terminal.tally(outcome.findings)}."]
    if outcome.written:
        lines.append(f"Wrote the compatible changes. Stage them: git add {' '.join(outcome.written)}")
    if {"breaking", "behavior"} & {finding.severity for finding in outcome.findings} or not outcome.written:
        lines.append("If the changes are intended, run `anarres accept` and commit the snapshots.")
    return "\n".join(lines)
