"""Choose the totals that a new trace compares: those that will be the same on any machine and any day."""

import math
import os
import re
import sys
from collections.abc import Sequence

from anarres_adapters.traces import rounding
from anarres_adapters.traces.details import MASK, Total
from anarres_adapters.traces.episode import TracedEpisode, total_of, totals_agree
from anarres_adapters.traces.recorder import TraceJob
from anarres_adapters.worker import watch
from anarres_adapters.worker.secrets import origins
from anarres_adapters.worker.secrets.names import sounds_secret
from anarres_adapters.worker.secrets.redaction import recorded

_MOST = 32
_NAME = re.compile(r"[A-Za-z_][\w. -]*(/[\w. -]+)*")
_LONGEST_NAME = 64
_LARGE = math.asinh(1000)
_OF_THE_MACHINE = re.compile(
    r"(\w*time|timestamp|timing|clock|elapsed|duration|latency|sec|second|[mnu]s|fps|sps|minute|hour|(week|to)?day"
    r"|week|month|year|date|now|host|hostname|node|ip|port|url|user|username|uid|pid|rank|worker|thread|core|cpu"
    r"|gpu|cuda|device|backend|mem|memory|rss|platform|os|python|version|commit|path|dir|folder|file|filename)s?"
)


def comparable_totals(
    job: TraceJob,
    env_class: type,
    episodes: Sequence[TracedEpisode],
    replays: Sequence[Sequence[TracedEpisode]],
    tolerance: float,
) -> list[str]:
    """`replays` are of the same scripts, and agree with `episodes` in all but their details."""
    modules = (
        watch.module_file(base.__module__) for base in env_class.__mro__ if base.__module__ in sys.modules
    )
    code = [path for path in (*modules, *origins.Reads.public) if path]
    names = sorted({name for episode in episodes if episode.details for name in episode.details.totals})
    kept = [
        name
        for name in names
        if all(_parts(again, name) == _parts(episodes, name) for again in replays)
        and _is_portable(name, _totals(episodes, name), code)
    ]
    if any(total.real for name in kept for total in _totals(episodes, name)):
        job.totals = kept
        pairs = list(zip(episodes, rounding.perturbed_replay(job, episodes), strict=True))
        margin = tolerance / rounding.MARGIN
        kept = [
            name
            for name in kept
            if all(totals_agree(total_of(a, name), total_of(b, name), a.steps, margin) for a, b in pairs)
        ]
    return kept[:_MOST]


def _totals(episodes: Sequence[TracedEpisode], name: str) -> list[Total]:
    return [it.details.totals[name] for it in episodes if it.details and name in it.details.totals]


def _parts(episodes: Sequence[TracedEpisode], name: str) -> object:
    """Compared with no tolerance: a timing that is within it here would not be on a busy machine."""
    return [total.parts for total in _totals(episodes, name)]


def _is_portable(name: str, totals: Sequence[Total], code: Sequence[str]) -> bool:
    """Text that the code spells out is no secret, and says nothing of this machine or this day."""
    texts = {text for total in totals for text in total.texts if text}
    if not all(total.is_plain for total in totals):
        return False
    if not all(any(origins.spells(path, text) for path in code) for text in texts):
        return False
    if name == MASK:
        return True
    key = name.partition(".")[2]
    is_name = len(key) <= _LONGEST_NAME and _NAME.fullmatch(key) and recorded(key) == key
    if not is_name or re.search(rf"(?<![^./]){re.escape(os.uname().nodename)}(?![^./])", key):
        return False
    # What moves within an episode and still repeats is the environment's own, as simulated time is.
    if any(len(set(total.parts.values())) > 1 for total in totals):
        return True
    is_large = any(abs(real) >= _LARGE for total in totals for real, _ in total.parts.values())
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower())
    return not (is_large or sounds_secret(key) or any(map(_OF_THE_MACHINE.fullmatch, words)))
