"""A real git repository, and the real command run inside it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


class Workspace:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "GITHUB_", "ANARRES_"))}
        self.env = inherited | {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_AUTHOR_NAME": "test",
            "GIT_AUTHOR_EMAIL": "test@example.invalid",
            "GIT_COMMITTER_NAME": "test",
            "GIT_COMMITTER_EMAIL": "test@example.invalid",
        }

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def edit(self, name, old, new):
        path = self.root / name
        text = path.read_text(encoding="utf-8")
        assert old in text, f"{old!r} is not in {name}"
        path.write_text(text.replace(old, new), encoding="utf-8")

    def execute(self, *words, status=0, cwd=".", env=None):
        """Run a program and assert its exit status, unless that is None. `.output` holds both streams."""
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        done.output = done.stdout + done.stderr
        assert status is None or done.returncode == status, f"exit {done.returncode}\n{done.output}"
        return done

    def anarres(self, *words, **options):
        done = self.execute(BIN / "anarres", *words, **options)
        assert "Traceback (most recent call last)" not in done.output, done.output
        return done

    def json(self, command, *words, **options):
        return json.loads(self.anarres(command, "--json", *words, **options).stdout)

    def git(self, *words, **options):
        return self.execute("git", *words, **options)

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD").stdout.strip()
