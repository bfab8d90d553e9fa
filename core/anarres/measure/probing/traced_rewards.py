"""The rewards that an environment's committed traces met."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from anarres.common import files
from anarres.errors import AnarresError
from anarres.repo.tree import LOCK
from anarres.runner.session import Session
from anarres_adapters.api import rewards
from anarres_adapters.traces.episode import ABSENT, unpack


def traced_rewards(session: Session) -> dict[str, rewards.RewardRange]:
    """By entry, from the lock file at the source's pin. One that cannot be read is for `check` to report."""
    folder = session.subject.folder
    if (export := session.subject.export) and Path(folder).is_relative_to(export[0]):
        folder = export[1] + folder[len(export[0]) :]
    with suppress(AnarresError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        entries = json.loads(files.read_text(Path(folder, LOCK), files.MAX_SNAPSHOT))["entries"]
        found = {name: rewards.union(_episodes(entry)) for name, entry in entries.items()}
        return {name: known for name, known in found.items() if known["steps"]}
    return {}


def _episodes(entry: dict[str, Any]) -> Iterator[rewards.RewardRange]:
    for episode in entry.get("trace", {}).get("episodes", ()):
        with suppress(ValueError):  # a reward that is not one number
            paid = [float(word) for word in unpack(episode.get("reward", "")) if word != ABSENT]
            yield rewards.of_episode(paid, episode["ending"].startswith(("terminated", "truncated")))
