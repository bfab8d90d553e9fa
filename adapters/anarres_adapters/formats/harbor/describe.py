"""Describing Harbor tasks from their files alone: they are the catalog, and each is a line of the lock."""

import hashlib
import json
import os
import re
import zlib
from collections import defaultdict
from functools import partial
from typing import Any, TypedDict

from anarres_adapters.api.lock import Entries
from anarres_adapters.api.protocol import EXECUTABLE, DescribeRequest, Gathered, Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.catalog import pieces_of
from anarres_adapters.formats.harbor.tasks import SETTINGS, Listing, TaskFolder, part_of

_TARGET = {"entrypoint": "harbor.trial.trial:Trial", "qualname": "harbor.trial.trial:Trial"}
# These may hold a secret or a whole script, so the lock has only a digest.
_DIGESTED = ("instruction", "verifier", "solution", "image", "setup", "description", "unknown")
# Entries are stored in batches: a look-up for each of 10,000 tasks would take longer than all the rest.
_BATCHES = 128


class TaskEntry(TypedDict, total=False):
    """A task in the lock file, where a digest of each part in `_DIGESTED` joins these."""

    name: str
    steps: list[str]
    timeouts: dict[str, Any]
    resources: dict[str, Any]
    network: dict[str, Any]


def describe(session: Session, request: DescribeRequest) -> Gathered:
    listing = Listing(session, opens=False)
    batches = defaultdict(list)
    count = _BATCHES if len(listing.spans) > _BATCHES else 1
    for prefix in listing.spans:
        batches[zlib.crc32(os.fsencode(prefix)) % count].append(prefix)
    entries: Entries = {}
    for batch in batches.values():
        key = ["entries", request["behavior"], _content(listing, batch)]
        compute = partial(_entries, session, listing, batch, request["behavior"])
        entries |= session.remember(key, compute, any_commit=True)
    # A task has an instruction and a shell, and no spaces.
    pieces = {"target": _TARGET, **pieces_of(dict.fromkeys(entries)), "env_spec": None}
    return {"pieces": pieces, "entries": entries, "postponed": []}


def _content(listing: Listing, batch: list[str]) -> str:
    words = []
    for span in map(listing.spans.__getitem__, batch):
        words += listing.names[span]
        words += listing.digests[span]
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()


def _entries(session: Session, listing: Listing, batch: list[str], behavior: bool) -> Entries:
    from anarres_adapters.formats.harbor.settings import TaskToml, read
    from anarres_adapters.worker.failure import failed_entry

    entries: Entries = {}
    for task in map(listing.task, batch):
        try:
            content = read(task)
            digest = hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
            if not task.files[SETTINGS].startswith(digest):
                session.do_not_cache()  # it was edited after the key was made
            settings = TaskToml(content)
        except AnarresError as error:
            session.do_not_cache()
            entries[task.id] = dict(failed_entry(str(error)))
            continue
        digests = _digests(task, settings.parts) if behavior else {}
        names = TaskEntry(name=settings.values.get("task.name", ""), steps=settings.steps)
        limits = TaskEntry(
            timeouts=_labelled(settings.parts["timeouts"]),
            resources=_labelled(settings.parts["resources"]),
            network=_labelled(settings.parts["network"]),
        )
        entries[task.id] = {**{key: value for key, value in names.items() if value}, **digests, **limits}
    return entries


def _digests(task: TaskFolder, settings: dict[str, dict[str, Any]]) -> dict[str, str]:
    # A compose file can mount anything in the task, so then every file counts.
    otherwise = "image" if any(name.endswith("/docker-compose.yaml") for name in task.files) else None
    files: dict[str | None, dict[str, str]] = defaultdict(dict)
    for name, digest in task.files.items():
        if name not in (SETTINGS, "README.md"):
            # Harbor makes these two executable itself.
            is_entry = name.endswith(("tests/test.sh", "solution/solve.sh"))
            files[part_of(name) or otherwise][name] = digest.removesuffix(EXECUTABLE * is_entry)
    return {
        part: hashlib.sha256(json.dumps([files[part], settings[part]], sort_keys=True).encode()).hexdigest()[
            :12
        ]
        for part in _DIGESTED
        if files[part] or settings[part]
    }


def _labelled(values: dict[str, Any]) -> dict[str, Any]:
    """`environment.build_timeout_sec` is `build` among the timeouts."""
    return {re.sub(r"^environment\.|[._]timeout_sec$", "", key): values[key] for key in sorted(values)}
