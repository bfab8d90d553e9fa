"""One worker's part of a distributed run. It leaves its results in the store.

Work is assigned round-robin by rank, so workers need not communicate.
"""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from anarres.common.threads import in_threads
from anarres.errors import AnarresError
from anarres.measure.probing.probe import Probe
from anarres.measure.probing.shards import Shards
from anarres.pipeline.graph import groups
from anarres.pipeline.stage import AnyStage
from anarres.pipeline.stages import DriftStage, MeasurementStage, QualificationStage


class Rank(NamedTuple):
    number: int
    workers: int


def qualify(stages: Sequence[AnyStage], rank: Rank) -> dict[AnyStage, int]:
    """Check and qualify some of the environments, and list their tasks. Returns the computed stages."""

    def work(stage: AnyStage) -> bool:
        if isinstance(stage, MeasurementStage):
            _stale_shards(stage)
            return False
        return stage.run().state == "computed"

    wanted = (s for s in stages if isinstance(s, (DriftStage, QualificationStage, MeasurementStage)))
    own = [stage for group in groups(wanted)[rank.number :: rank.workers] for stage in group]
    return {stage: 1 for stage, computed in zip(own, in_threads(work, own), strict=True) if computed}


def play(stages: Sequence[AnyStage], rank: Rank) -> dict[AnyStage, int]:
    """Play some shards of every stale probe. Returns the count for each."""
    pieces: list[tuple[AnyStage, Shards | None, int]] = []
    for position, stage in enumerate(stage for stage in stages if isinstance(stage, MeasurementStage)):
        first = (rank.number - position) % rank.workers  # so that small probes do not all go to one worker
        if shards := _stale_shards(stage):
            pieces += [(stage, shards, number) for number in range(first, shards.count, rank.workers)]
        elif first == 0:  # a third party's adapter takes its probe whole
            pieces.append((stage, None, 0))

    def work(piece: tuple[AnyStage, Shards | None, int]) -> bool:
        stage, shards, number = piece
        if shards is None:
            return stage.run().state == "computed"
        with contextlib.suppress(AnarresError):
            return bool(shards.play(number))
        return False

    return Counter(piece[0] for piece, done in zip(pieces, in_threads(work, pieces), strict=True) if done)


def _stale_shards(stage: MeasurementStage) -> Shards | None:
    """Those of a stale probe, which lists its tasks. The op that reports will meet any error again."""
    stage.qualification.run()
    with contextlib.suppress(AnarresError):
        if stage.is_stale and isinstance(stage.probe, Probe):
            stage.require_qualified()
            return stage.probe.shards
    return None
