"""The Action's first step: install anarres-ci in a virtualenv of its own.

It runs as a script in the job's `python3`, so it imports nothing of ours.
"""

import ast
import os
import subprocess
import sys
import tempfile

# These say where packages come from. pip's other settings, such as an image's constraints, are the job's own.
_DOWNLOAD_SETTINGS = (
    "cache-dir cert client-cert default-timeout extra-index-url find-links index-url keyring-provider "
    "no-cache-dir no-index proxy retries timeout trusted-host"
)


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036 - nothing has checked the job's interpreter yet
        sys.exit("::error::anarres-ci needs a python3 of 3.10 or later. Add actions/setup-python before it.")
    action = os.environ["GITHUB_ACTION_PATH"]
    venv = tempfile.mkdtemp(prefix="anarres-ci.", dir=os.environ["RUNNER_TEMP"])
    python = f"{venv}/bin/python"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    pip = [python, "-I", "-m", "pip"]
    if subprocess.run([sys.executable, "-I", "-m", "venv", venv], capture_output=True).returncode:
        # Debian's images may have pip without ensurepip.
        subprocess.run([sys.executable, "-I", "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-I", "-m", "pip", "--python", python]
    open(f"{venv}/.anarres-tooling", "w").close()
    variables |= _download_settings(pip, variables) | {"PIP_CONFIG_FILE": os.devnull}
    options = ["--quiet", "--disable-pip-version-check", "--constraint", f"{action}/constraints.txt"]
    if subprocess.run([*pip, "install", *options, f"{action}/"], env=variables).returncode:
        sys.exit("::error::pip could not install anarres-ci. It needs python3's venv module, and an index.")
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.write(f"python={python}\n")


def _download_settings(pip: list[str], variables: dict[str, str]) -> dict[str, str]:
    """As variables, from pip's files and from the job's own variables."""
    wanted = {name: f"PIP_{name.upper().replace('-', '_')}" for name in _DOWNLOAD_SETTINGS.split()}
    file = {name: value for name, value in os.environ.items() if name == "PIP_CONFIG_FILE"}
    listed = subprocess.run([*pip, "config", "list"], env=variables | file, capture_output=True, text=True)
    found = {}
    for line in sorted(listed.stdout.splitlines()):  # `install` comes after `global`, and overrides it
        key, _, value = line.partition("=")
        section, _, name = key.partition(".")
        if section in ("global", "install") and name in wanted:
            found[wanted[name]] = ast.literal_eval(value)
    return found | {name: os.environ[name] for name in wanted.values() if name in os.environ}


if __name__ == "__main__":
    main()
