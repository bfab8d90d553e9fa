"""In the worker: playing demos' actions again, and doing nothing from their first states."""

from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

from anarres_adapters.api.protocol import Source
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic.dialects import is_absolute
from anarres_adapters.formats.robomimic.simulator import (
    Recipe,
    Simulator,
    Unavailable,
    Unloadable,
    explained,
    installed_version,
    read_recording,
)
from anarres_adapters.worker.isolation import emit, isolated

TOLERANCE = 1e-3
"""In a state's own units: a millimetre, or a milliradian, or so much a second."""
NOOPS = 3


class Replay(TypedDict):
    solved_at: int | None
    divergence: float
    """The largest difference between a number in a replayed state and in the recorded one."""
    diverged_at: int | None
    recorded_failure: bool
    has_model: bool


class Replays(TypedDict, total=False):
    version: str
    unavailable: str
    unbuilt: str
    demos: dict[str, Replay]
    noops: dict[str, int | None]
    """The step at which doing nothing solved it."""
    errors: dict[str, str]
    unloadable: bool


def replay_all(source: Source, recipe: Recipe, names: list[str], jobs: int | None) -> Replays:
    found: Replays = {}
    try:
        found["version"] = installed_version()
        if names:
            found |= _play_all(Simulator(recipe), source, recipe, names, jobs)
    except Unavailable as error:
        found["unavailable"], found["unloadable"] = str(error), isinstance(error, Unloadable)
    except AnarresError as error:
        found["unbuilt"] = str(error)
    return found


def _play_all(
    simulator: Simulator, source: Source, recipe: Recipe, names: list[str], jobs: int | None
) -> Replays:
    def play(item: tuple[str, bool]) -> Any:
        name, is_noop = item
        try:
            return _noop(simulator, source, recipe, name) if is_noop else _replay(simulator, source, name)
        except Exception as error:
            raise explained(error, recipe) from None

    items = [(name, False) for name in names] + [(name, True) for name in names[:NOOPS]]
    simulator.warm_up()
    # Each in a fork of the one simulator, so that none depends on those before it.
    outcomes = dict(isolated(play, items, jobs=jobs))
    found: Replays = {"demos": {}, "noops": {}, "errors": {}}
    # Once a demo has replayed, the simulator can run this dataset, and an error is not its absence.
    has_replayed = any(outcomes[name, False].error is None for name in names)
    for name, is_noop in items:
        value, error, error_type = outcomes[name, is_noop]
        if error_type == Unavailable.__name__ and not has_replayed:
            raise Unavailable(error)
        if error is not None:
            found["errors"].setdefault(name, error)
        elif is_noop:
            found["noops"][name] = value
        else:
            found["demos"][name] = value
    return found


def _steps(simulator: Simulator, actions: Iterable[Any]) -> Iterator[tuple[int, bool]]:
    for step, action in enumerate(actions, 1):
        yield step, simulator.step(action)[1]
        emit(None)


def _replay(simulator: Simulator, source: Source, name: str) -> Replay:
    recording = read_recording(source, name)
    simulator.restore(recording)
    replay: Replay = {
        "solved_at": None,
        "divergence": 0.0,
        "diverged_at": None,
        "recorded_failure": recording.succeeded is False,
        "has_model": recording.model is not None,
    }
    for step, solved in _steps(simulator, recording.actions):
        if solved and replay["solved_at"] is None:
            replay["solved_at"] = step
        if step < len(recording.states):
            # The first number is the clock, which says nothing of where things are.
            gap = float(abs(simulator.state() - recording.states[step])[1:].max())
            replay["divergence"] = max(replay["divergence"], gap)
            if not gap <= TOLERANCE and replay["diverged_at"] is None:
                replay["diverged_at"] = step
    return replay


def _noop(simulator: Simulator, source: Source, recipe: Recipe, name: str) -> int | None:
    recording = read_recording(source, name)
    simulator.restore(recording)
    # Zero would send a controller of absolute poses to the origin.
    still = recording.actions[0] * is_absolute(recipe["env_kwargs"].get("controller_configs"))
    return next(
        (step for step, solved in _steps(simulator, [still] * len(recording.actions)) if solved), None
    )
