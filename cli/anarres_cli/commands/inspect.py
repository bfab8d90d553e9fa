"""`anarres inspect`: say what a manifest holds and what can be done with it."""

import argparse
import json
import shlex

from anarres.common.terminal import say, styled
from anarres.gate.describe import can_describe
from anarres.project.inspection import inspection, remarks
from anarres.project.project import Environment, Project
from anarres.project.revision import pin_mismatch
from anarres.repo.tree import LOCK
from anarres_cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser)
    options.add_python(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with Project.find(args.source, args.python) as project:
        environment = project.environment(args.source)
        facts = inspection(environment)
        if args.json:
            print(json.dumps(facts, indent=2))
            return 0 if facts["source_valid"] else 1
        manifest = environment.manifest
        installed = facts["installed_adapter_version"]
        rows = {
            "domain": manifest.domain,
            "adapter": f"{manifest.adapter} {manifest.adapter_version} (installed: {installed or 'no'})",
            "format": manifest.native_format,
            "source": manifest.uri,
            "revision": manifest.revision,
            "license": manifest.license,
            "qualify": "supported" if facts["qualification_ready"] else "not available",
            "probe": "supported" if facts["probe_ready"] else "not available",
        }
        print(styled(manifest.environment_id, bold=True))
        for name, value in rows.items():
            say(f"  {name:<10}{value}")
        environment.refuse(environment.issues())
        for remark in remarks(environment):
            say(remark)
        say(f"Next: anarres {_next_command(environment)} {shlex.quote(str(args.source))}")
    return 0


def _next_command(environment: Environment) -> str:
    if can_describe(environment) and not (environment.folder / LOCK).exists():
        return "accept"
    is_refused = environment.manifest.revision.startswith("sha256:") and pin_mismatch(environment)
    return "pin" if is_refused else "qualify"
