"""Dagster's SQLite event log, in the same files, with its connections kept open for one run.

The stock class builds an engine, compiles its statements and checkpoints the database for every event,
which takes longer than most of our steps do.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import sqlalchemy
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log.schema import SqlEventLogStorageMetadata
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage

_BUSY_SECONDS = 60


class EventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._engines_lock = threading.Lock()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "EventLog":
        return cls(inst_data=inst_data, **config_value)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[sqlalchemy.Connection]:
        return self._connection(run_id or "")

    def index_connection(self) -> AbstractContextManager[sqlalchemy.Connection]:
        return self._connection(INDEX_SHARD_NAME)

    def store_event(self, event: Any) -> None:
        super().store_event(event)
        os.utime(self.path_for_shard(event.run_id))  # the UI watches this file, and not its write-ahead log

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()

    @contextmanager
    def _connection(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._engines_lock:
            if shard not in self._engines:
                self._engines[shard] = self._engine(shard)
        with self._engines[shard].begin() as connection:
            yield connection

    def _engine(self, shard: str) -> sqlalchemy.Engine:
        is_new = not os.path.exists(self.path_for_shard(shard))
        engine = sqlalchemy.create_engine(
            self.conn_string_for_shard(shard),
            connect_args={"timeout": _BUSY_SECONDS, "check_same_thread": False},
        )
        # With a write-ahead log this can lose the last events to a power cut, and never the database.
        sqlalchemy.event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL"))
        if is_new:  # without the schema's version, which is slow to find and which the stock class adds
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            SqlEventLogStorageMetadata.create_all(engine)
        return engine


def quicker(reference: InstanceRef) -> InstanceRef:
    """The same instance, through `EventLog` if it has the stock one."""
    stock = reference.event_storage_data
    if stock is None or stock.class_name != SqliteEventLogStorage.__name__:
        return reference
    ours = stock._replace(module_name=__name__, class_name=EventLog.__name__)
    return reference._replace(storage_data=None, event_storage_data=ours)
