"""Fewer disk flushes while a run writes Dagster's SQLite files.

Dagster opens a connection for each event. SQLite flushes at each commit, and again when it checkpoints on
closing a file's last connection. Together those take over half of a cold run.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import event
from sqlalchemy.pool import Pool


@contextmanager
def deferred_flushes() -> Iterator[None]:
    """A power cut may lose the last events, but cannot damage a database that has a write-ahead log."""
    held: dict[str, sqlite3.Connection] = {}

    def on_connect(connection: Any, record: Any) -> None:
        is_sqlite = isinstance(connection, sqlite3.Connection)
        if is_sqlite and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            connection.execute("PRAGMA synchronous=NORMAL")
            path = record.info["path"] = connection.execute("PRAGMA database_list").fetchone()[2]
            if path not in held:
                held[path] = sqlite3.connect(path, check_same_thread=False)
                held[path].execute("PRAGMA schema_version").fetchall()  # a first read attaches it to the log

    def on_checkin(_: Any, record: Any) -> None:
        if "path" in record.info:
            os.utime(record.info["path"])  # the UI watches this file, not its write-ahead log

    event.listen(Pool, "connect", on_connect)
    event.listen(Pool, "checkin", on_checkin)
    try:
        yield
    finally:
        event.remove(Pool, "connect", on_connect)
        event.remove(Pool, "checkin", on_checkin)
        for connection in held.values():
            connection.close()
