"""The commit that a workflow's event should be compared with."""

import json
import os
from pathlib import Path

from anarres import git
from anarres.errors import AnarresError


def base_of_event() -> str | None:
    path = os.environ.get("GITHUB_EVENT_PATH")
    match json.loads(Path(path).read_bytes()) if path else None:
        case {"pull_request": {"base": {"sha": str(commit)}}} | {"merge_group": {"base_sha": str(commit)}}:
            return commit
        case {"before": str(commit)} if commit.strip("0"):  # all zeros on a new branch
            return commit
    return None


def fetched(top: str, name: str) -> str:
    """The commit that `name` stands for, brought from `origin` if this clone lacks it."""
    commit = git.commit_of(top, name) or git.commit_of(top, f"origin/{name}")
    if commit is None:
        is_shallow = git.git(top, "rev-parse", "--is-shallow-repository").strip() == b"true"
        depth = ["--depth=1"] if is_shallow else []
        words = ["fetch", "--no-tags", *depth, "--end-of-options", "origin", name.removeprefix("origin/")]
        git.git(top, *words, variables={"GIT_TERMINAL_PROMPT": "0"})
        commit = git.commit_of(top, "FETCH_HEAD")
    if commit is None:
        raise AnarresError(f"`{name}` is not a commit")
    return commit
