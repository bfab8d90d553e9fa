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
from anarres.pipeline.graph import groups
from anarres.pipeline.stage import AnyStage
from anarres.pipeline.stages import DriftStage, MeasurementStage, QualificationStage


class Share(NamedTuple):
    number: int
    of: int


def qualify(stages: Sequence[AnyStage], share: Share) -> dict[AnyStage, int]:
    """Check and qualify some of the environments, and list their tasks. Gives the stages that it computed."""

    def work(stage: AnyStage) -> bool:
        if isinstance(stage, MeasurementStage):
            _stale_probe(stage)
            return False
        return stage.run().state == "computed"

    wanted = (s for s in stages if isinstance(s, (DriftStage, QualificationStage, MeasurementStage)))
    own = [stage for group in groups(wanted)[share.number :: share.of] for stage in group]
    return {stage: 1 for stage, computed in zip(own, in_threads(work, own), strict=True) if computed}


def play(stages: Sequence[AnyStage], share: Share) -> dict[AnyStage, int]:
    """Play some shards of every stale probe. Gives how many of each."""
    pieces: list[tuple[AnyStage, Probe | None, int]] = []
    for position, stage in enumerate(stage for stage in stages if isinstance(stage, MeasurementStage)):
        first = (share.number - position) % share.of  # so that small probes do not all go to one worker
        if probe := _stale_probe(stage):
            pieces += [(stage, probe, number) for number in range(first, probe.shard_count, share.of)]
        elif first == 0:  # a third party's adapter takes its probe whole
            pieces.append((stage, None, 0))

    def work(piece: tuple[AnyStage, Probe | None, int]) -> bool:
        stage, probe, number = piece
        if probe is None:
            return stage.run().state == "computed"
        with contextlib.suppress(AnarresError):
            return bool(probe.shard(number))
        return False

    return Counter(piece[0] for piece, done in zip(pieces, in_threads(work, pieces), strict=True) if done)


def _stale_probe(stage: MeasurementStage) -> Probe | None:
    """With its tasks listed, if it has shards to play. The op that reports will meet any error again."""
    stage.qualification.run()
    with contextlib.suppress(AnarresError):
        if stage.is_stale and isinstance(stage.probe, Probe):
            stage.require_qualified()
            return stage.probe if stage.probe.shard_count else None
    return None
