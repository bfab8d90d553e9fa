"""`anarres compare`: `run`, for a panel that is given on the command line."""

import argparse
import os
import shlex

from anarres.common.files import shown
from anarres.common.terminal import note
from anarres.pipeline.graph import stages_of
from anarres.pipeline.layout import Layout, PanelRequest, ProbeSetup
from anarres.pipeline.report import Report
from anarres.pipeline.sources import candidates, refuse_mistakes, write_or_repin
from anarres.pipeline.stages import DriftStage
from anarres.project.project import Project, has_store, root_of
from anarres_adapters.formats import DEFAULT_FORMAT
from anarres_adapters.policies.kinds import FORMS
from anarres_cli import options
from anarres_cli.commands.run import add_no_cache, run_stages, show

TAKES_REST = True
_PANEL = "compare"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a path, an environment's id or a Gymnasium id"
    )
    parser.add_argument("--policy", required=True, help=f"{FORMS}; or the name of a policy in the settings")
    parser.add_argument("--policy-revision", metavar="REVISION", help="default: that of what is there now")
    parser.add_argument(
        "--adapter", default=DEFAULT_FORMAT, help="for sources with no manifest (default: %(default)s)"
    )
    parser.add_argument("--license", default="NOASSERTION", help="likewise (default: NOASSERTION)")
    add_no_cache(parser)
    options.add_json(parser)
    options.add_python(parser)
    parser.epilog = "The probe's arguments follow `--`, as in: -- --tasks 256"


def run(args: argparse.Namespace) -> int:
    root = root_of()
    # Where there is no cache yet, a command that is refused does not start one.
    with Project(root, args.python, cache=has_store(root) and not args.no_cache) as project:
        setup = ProbeSetup(args.policy, tuple(args.rest), args.policy_revision, os.path.relpath(".", root))
        environments = candidates(project, args.sources, args.adapter, args.license, args.python)
        for environment in environments:
            refuse_mistakes(environment, setup)
        for remark in filter(None, map(write_or_repin, environments)):
            note(remark)
    with Project(root, args.python) as project:  # a new look, since files may have been written
        manifests = [environment.manifest.path for environment in environments]
        layout = Layout(project, {_PANEL: PanelRequest(["*"], setup)}, manifests)
        stages = [stage for stage in stages_of(layout) if not isinstance(stage, DriftStage)]
        found = run_stages(project, stages, dry_run=False, no_cache=args.no_cache)
    return show(found, _advice(found, project), args.json)


def _advice(found: Report, project: Project) -> str:
    comparison = found.panels[_PANEL]["comparison"] if found.ok else None
    if comparison is None:
        return "fix that, and run this command again"
    records = [shown(project.root / each["path"]) for each in comparison["candidates"]]
    if len(records) < 2:
        return "name a second source, to compare it with"
    return shlex.join(["anarres", "design", *records, "--html", "design.html"])
