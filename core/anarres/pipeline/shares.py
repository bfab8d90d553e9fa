"""One worker's share of a run that is spread over several. It leaves its results in the store.

Each worker finds its share by counting, so they need not talk to one another.
"""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from anarres.common.threads import in_threads
from anarres.errors import AnarresError
from anarres.measure.probing.probe import Probe
from anarres.pipeline import chain
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from anarres.pipeline.verdicts import objection


class Share(NamedTuple):
    number: int
    of: int


def qualify(results: Results, steps: Sequence[Step], share: Share) -> dict[Step, int]:
    """Check and qualify some of the environments, and list their tasks. Gives the steps that it computed."""
    owners = list(dict.fromkeys(step.owner for step in steps if step.kind != "comparison"))
    own = set(owners[share.number :: share.of])

    def work(step: Step) -> bool:
        if step.kind == "measurement":
            _stale_probe(results, step)
        return step.kind in ("drift", "qualification") and results[step].state == "computed"

    chosen = [step for step in steps if step.owner in own]
    return {step: 1 for step, computed in zip(chosen, in_threads(work, chosen), strict=True) if computed}


def play(results: Results, steps: Sequence[Step], share: Share) -> dict[Step, int]:
    """Play some shards of every stale probe. Gives how many of each."""
    pieces: list[tuple[Step, Probe | None, int]] = []
    for position, step in enumerate(step for step in steps if step.kind == "measurement"):
        first = (share.number - position) % share.of  # so that small probes do not all go to one worker
        if probe := _stale_probe(results, step):
            pieces += [(step, probe, number) for number in range(first, probe.shard_count, share.of)]
        elif first == 0:  # a third party's adapter takes its probe whole
            pieces.append((step, None, 0))

    def work(piece: tuple[Step, Probe | None, int]) -> bool:
        step, probe, number = piece
        if probe is None:
            return results[step].state == "computed"
        with contextlib.suppress(AnarresError):
            return bool(probe.shard(number))
        return False

    return Counter(piece[0] for piece, done in zip(pieces, in_threads(work, pieces), strict=True) if done)


def _stale_probe(results: Results, step: Step) -> Probe | None:
    """With its tasks listed, if it has shards to play. The step that reports will meet any error again."""
    qualification = Step("qualification", step.owner)
    if objection(qualification, results[qualification]):
        return None
    with contextlib.suppress(AnarresError):
        probe = chain.probe(results.environment(step), results.layout.trials[step.trial])
        if isinstance(probe, Probe) and probe.stored() is None:
            chain.require_qualified(probe)
            return probe if probe.shard_count else None
    return None
