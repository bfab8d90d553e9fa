"""The commit that a workflow's event should be compared with."""

import json
import os
from pathlib import Path
from typing import Any

from anarres.repo import git
from anarres_hooks.action.history import branch_tip, fetched, merge_base, parents_of_head


def base_of_event(top: str) -> str | None:
    """None if the event has no base. Raises if it has one that cannot be fetched."""
    path = os.environ.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(path).read_bytes()) if path else {}
    match event:
        case {"pull_request": {"base": {"sha": str()}} as pull_request}:
            return _base_of_pull_request(top, pull_request)
        case {"merge_group": {"base_sha": str(commit)}}:
            return fetched(top, commit)
        case {"before": str()}:
            return _base_of_push(top, event)
    return None


def _base_of_pull_request(top: str, pull_request: dict[str, Any]) -> str:
    """`base.sha` may be older than the commit that GitHub merged into, or that the branch was rebased on."""
    base, parents = pull_request["base"], parents_of_head(top)
    if len(parents) == 2 and pull_request.get("head", {}).get("sha") in (parents[1], None):
        return fetched(top, parents[0])  # GitHub's merge commit is checked out
    tip = branch_tip(top, base["ref"]) if "ref" in base else None
    found = tip and merge_base(top, tip)
    if found and found != git.commit_of(top, "HEAD"):
        return found
    return base_of_ref(top, base["sha"])  # the base branch is gone, or has merged this one since


def _base_of_push(top: str, event: dict[str, Any]) -> str | None:
    """On a branch, `before` precedes any rebase or merge, and so what those brought from the default one."""
    ref, default = event.get("ref", ""), event.get("repository", {}).get("default_branch")
    if default and ref.startswith("refs/heads/") and ref != f"refs/heads/{default}":
        tip = branch_tip(top, default)
        if found := tip and merge_base(top, tip):
            return found
    return fetched(top, event["before"]) if event["before"].strip("0") else None  # all zeros for a new ref


def base_of_ref(top: str, name: str) -> str:
    """Where the checked-out commit left `name`; `name` itself if the two share no history."""
    commit = fetched(top, name)
    return merge_base(top, commit) or commit
