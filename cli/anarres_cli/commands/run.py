"""`anarres run`: materialise what is stale through Dagster, and print the comparisons."""

import argparse
import gc
import json
import shlex
from collections.abc import Sequence

from anarres.common.terminal import note, say
from anarres.errors import AnarresError
from anarres.pipeline.layout import Layout
from anarres.pipeline.ledger import Ledger, due
from anarres.pipeline.report import Report, render_plan, render_run, report
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from anarres.project.project import Project
from anarres_cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "panels", nargs="*", metavar="PANEL", help="default: every panel, and every qualification"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would be computed, and why")
    add_no_cache(parser)
    options.add_json(parser)
    options.add_python(parser)


def add_no_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-cache", action="store_true", help="recompute every step, and replace the stored results"
    )


def run(args: argparse.Namespace) -> int:
    with Project.find(python=args.python) as project:
        require_environments(project)
        layout = Layout(project)
        found = run_steps(layout, layout.steps(args.panels), args.dry_run, args.no_cache)
    again = shlex.join(["anarres", "run", *args.panels, *(["--no-cache"] if args.no_cache else [])])
    if not found["ok"]:
        advice = f"put that right, then {again}"
    elif found["stale"]:
        advice = again
    elif not layout.panels:
        advice = "name a panel in pyproject.toml, as [tool.anarres.panels.NAME], or use anarres compare"
    else:
        advice = "anarres ui"
    return show(found, args, advice)


def require_environments(project: Project) -> None:
    if not project.manifests():
        raise AnarresError(
            f"{project.root} holds no anarres.toml. Write one with `anarres init`, "
            "or try `anarres compare CartPole-v1 Acrobot-v1 --policy random`."
        )


def run_steps(layout: Layout, steps: Sequence[Step], dry_run: bool, no_cache: bool = False) -> Report:
    if not no_cache:
        return _run_steps(layout, steps, dry_run)
    from anarres.store.refresh import refreshing

    with refreshing(layout.project.store, dry_run):
        return _run_steps(layout, steps, dry_run, "--no-cache was given.")


def _run_steps(layout: Layout, steps: Sequence[Step], dry_run: bool, reason: str = "") -> Report:
    look, ledger = Results.look(layout, steps), Ledger(layout.project)
    why = {step: reason or ledger.why(look, step) for step in steps if look[step].state == "stale"}
    if dry_run:
        return report(look, steps, why, None)
    results, run_id = look, None
    gated = look.gated(steps)
    if pending := due(look, gated, ledger.versions(steps)):
        results = look.computing()
        with results.ahead(pending, _note_above_bar):  # the work begins while Dagster is still being imported
            if why:
                note(f"{len(why):,} of {len(steps):,} steps are stale; materialising them through Dagster.")
            gc.disable()  # importing Dagster makes many objects that all stay, and no garbage
            from dagster_anarres.launch import materialize

            gc.freeze()
            gc.enable()
            run_id = materialize(look, results, gated, pending)
    results.copy_records(steps)
    return report(results, steps, why, run_id)


def _note_above_bar(text: str) -> None:
    from tqdm import tqdm

    with tqdm.external_write_mode():
        note(text)


def show(found: Report, args: argparse.Namespace, advice: str) -> int:
    if args.json:
        print(json.dumps(found, indent=2))
    else:
        say(f"{render_plan(found) if args.dry_run else render_run(found)}\nNext: {advice}")
    return 0 if found["ok"] else 1
