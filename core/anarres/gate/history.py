"""What a snapshot approves that an earlier one did not."""

import contextlib

from anarres.errors import AnarresError
from anarres.gate.describe import Target
from anarres.gate.drift.compare import compare
from anarres.gate.finding import Change
from anarres.gate.snapshot import Snapshot, Texts


def approved_between(target: Target, earlier: Texts) -> list[Change]:
    try:
        old, new = target.paths.parse(earlier), target.paths.read()
    except AnarresError:
        return [
            Change("breaking", "invalid-snapshot", "a snapshot cannot be read, so they were not compared.")
        ]
    retraced = [
        name
        for name, entry in new.entries.items()
        if "trace" in entry and old.entries.get(name, entry).get("trace") not in (None, entry["trace"])
    ]
    if retraced:
        # `accept` searches for new actions, so only a replay of the old ones shows what has changed.
        with contextlib.suppress(AnarresError):
            replayed = target.describe(old, only=retraced).snapshot.entries
            traces = {name: replayed[name]["trace"] for name in retraced if "trace" in replayed.get(name, ())}
            entries = {name: new.entries[name] | {"trace": trace} for name, trace in traces.items()}
            new = Snapshot(new.envelope, new.entries | entries)
    return [change for change in compare(old, new, target.drift_rules) if change.severity != "info"]
