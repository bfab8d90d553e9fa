import argparse

from anarres.terminal import note, say
from anarres_cli import options
from anarres_cli.progress import progress_bar
from anarres_hooks.accept import accept
from anarres_hooks.progress import SEARCHED
from anarres_hooks.reporters import terminal

_MANY = 100
_LONG_SEARCH = (
    "Searching {:,} ids for traces, which can take a second or more each. Ctrl-C keeps those that are found. "
    'To gate fewer, write the uri as gymnasium://MODULE:GLOB; for no traces, set `gate = "interface"`.'
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument(
        "--only", action="append", default=[], metavar="GLOB", help="approve only these ids; may be repeated"
    )
    parser.add_argument(
        "--search", action="store_true", help="search for new traces also where nothing has drifted"
    )
    options.add_python(parser)


def run(args: argparse.Namespace) -> int:
    with progress_bar("ids") as bar:
        is_forewarned = False

        def progress(count: int, total: int, unit: str) -> None:
            nonlocal is_forewarned
            if unit == SEARCHED and total > _MANY and not is_forewarned:
                is_forewarned = True
                note(_LONG_SEARCH.format(total))
            bar(count, total, unit)

        outcome = accept(
            args.paths, python=args.python, only=args.only, search=args.search, progress=progress
        )
    terminal.report([finding for finding in outcome.findings if finding.rule != "runtime"])
    for path in outcome.written:
        say(f"updated {path}")
    has_failed = any(finding.severity == "error" for finding in outcome.findings)
    if has_failed:
        say("A snapshot is never written over an error. Mend those above, and run `anarres accept` again.")
    elif outcome.written:
        say(
            "Committing these files is the approval. Next: `git add` them, with any new manifest, and commit."
        )
    elif outcome.checked:
        say("Nothing to approve: the snapshots are up to date.")
    else:
        say("Nothing to describe. Add an environment with `anarres init`.")
    return int(has_failed)
