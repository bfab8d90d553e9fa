"""Removing the Docker containers of a trial whose worker was killed. They are no children of it."""

import subprocess

from anarres_adapters.formats.harbor.facts import Order


def remove_containers(order: Order) -> None:
    """Harbor makes a compose project for the agent, and one for each separate verifier."""
    if order["sandbox"] != "docker":
        return
    prefix = f"{order['name']}__"
    listed = [name for name in _compose(order, "ls", "--all", "--quiet").split() if name.startswith(prefix)]
    # The usual two are named too: a project whose containers are still being made is not listed.
    for project in dict.fromkeys([f"{prefix}env", f"{prefix}verifier__trial", *listed]):
        _compose(order, "--project-name", project, "down", "--volumes", "--remove-orphans")


def _compose(order: Order, *words: str) -> str:
    try:
        return subprocess.run(
            ["docker", "compose", *words],
            cwd=order["scratch"],
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
            start_new_session=True,  # out of the reach of a second Ctrl-C
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
