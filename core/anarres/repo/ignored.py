"""Telling data from litter among the files that git ignores."""

import functools
import os
from collections.abc import Iterable, Iterator

from anarres.repo.tree import has_our_name, is_litter
from anarres_adapters.worker.secrets.names import sounds_secret

_DATA_ENDINGS = (
    *(".arrow", ".bag", ".csv", ".csv.gz", ".feather", ".h5", ".hdf", ".hdf5", ".json.gz", ".jsonl"),
    *(".jsonl.gz", ".mat", ".mcap", ".mdb", ".msgpack", ".nc", ".npy", ".npz", ".parquet"),
    *(".tfrecord", ".tsv"),
)
_TOOL_FOLDER_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_DATA_FOLDERS = {"assets", "data", "dataset", "datasets", "demos"}
_OUTPUT_FOLDERS = {
    *("build", "cache", "checkpoints", "dist", "htmlcov", "jobs", "lightning_logs", "log", "logs", "mlruns"),
    *("node_modules", "out", "output", "outputs", "ray_results", "results", "runs", "target", "tb_logs"),
    *("temp", "tensorboard", "tmp", "wandb"),
}
_OUTPUT_ENDINGS = (
    ".bak",
    ".lock",
    ".log",
    ".o",
    ".orig",
    ".out",
    ".pid",
    ".tmp",
    "monitor.csv",
    "progress.csv",
)


def is_data(name: str) -> bool:
    """Whether a path from a source's folder is of a dataset's format, or in a folder named for data."""
    *folders, file = name.lower().split("/")
    # A pin is committed, and a digest would give a short password away.
    holds_secrets = sounds_secret(file.partition(".")[0]) and not file.endswith(_DATA_ENDINGS)
    return not (holds_secrets or _OUTPUT_FOLDERS.intersection(folders)) and (
        file.endswith(_DATA_ENDINGS) or bool(_DATA_FOLDERS.intersection(folders))
    )


def files_at(folder: str, names: Iterable[str]) -> Iterator[str]:
    """The files, other than litter, at or below some paths from `folder`. A link to a folder is one name."""

    @functools.cache
    def is_in_litter(name: str) -> bool:
        parent, _, last = name.rpartition("/")
        marks = (f"{folder}/{name}/{mark}" for mark in _TOOL_FOLDER_MARKS)
        if _is_litter(last) or (parent and is_in_litter(parent)):
            return True
        return os.path.isdir(f"{folder}/{name}") and any(map(os.path.exists, marks))

    waiting = list(names)
    while waiting:
        path = f"{folder}/{(name := waiting.pop())}"
        if is_in_litter(name):
            continue
        if os.path.islink(path) or not os.path.isdir(path):
            yield name
        elif os.access(path, os.R_OK | os.X_OK):
            waiting += (f"{name}/{entry}" for entry in os.listdir(path))


def _is_litter(part: str) -> bool:
    """Hidden files are tools' settings, and may hold secrets."""
    return (
        part.startswith((".", "events.out.tfevents"))
        or part.endswith(_OUTPUT_ENDINGS)
        or part in ("node_modules", "Thumbs.db")
        or is_litter(part)
        or has_our_name(part)
    )
