"""`anarres diff`: report the drift between two envelope files."""

import argparse
from pathlib import Path

from anarres.common.files import shown
from anarres.common.terminal import say
from anarres.gate.drift.compare import compare
from anarres.gate.envelope import read_envelope
from anarres.gate.finding import Finding
from anarres.gate.snapshot import Snapshot
from anarres_cli import options
from anarres_hooks.reporters import terminal
from anarres_hooks.result import GateResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="an envelope file, ours or rlmesh's")
    parser.add_argument("new", type=Path, metavar="NEW", help="the envelope file to compare with it")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    old, new = (Snapshot(read_envelope(path), {}) for path in (args.old, args.new))
    path = shown(args.new)
    result = GateResult([Finding.of(change, path, path) for change in compare(old, new)])
    if args.json:
        print(result.to_json())
    else:
        terminal.report(result.findings)
        verdict = terminal.tally(result.findings) or "No drift"
        say(f"{verdict} in the interface. `anarres check` compares behaviour too.")
    return 0 if result.passes() else 1
