"""One pass over a dataset, shared out among processes, and remembered while the file stays as it is."""

import functools
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypedDict

from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic.demos import Demo, Depth, Layout, read_demo
from anarres_adapters.formats.robomimic.dialects import DIALECTS
from anarres_adapters.formats.robomimic.format import dataset_path
from anarres_adapters.formats.robomimic.header import Header, read_header
from anarres_adapters.formats.robomimic.links import decoded, links, member
from anarres_adapters.formats.robomimic.opening import open_dataset
from anarres_adapters.worker.heartbeat import beat
from anarres_adapters.worker.isolation import isolated

_MOST_BATCHES, _FEWEST_DEMOS = 12, 8


class Survey(TypedDict):
    header: Header
    demos: list[Demo]
    layouts: list[Layout]
    """The distinct ones. The first is that of most demos, and is the dataset's."""


def survey(session: Session, depth: Depth, jobs: int | None = None, timeout: float | None = None) -> Survey:
    path = dataset_path(session.source)

    def compute() -> Survey:
        session.files(path)
        try:
            found = session.call(read_dataset, path, depth, jobs, timeout=timeout, confined=True)
        except AnarresError:
            session.spoil()  # a lock is lifted without any change to the file
            raise
        if any(
            fault[0] == "readable" for part in (found["header"], *found["demos"]) for fault in part["faults"]
        ):
            session.spoil()  # so does a disk's error pass, or a missing filter get installed
        return found

    return session.remember(["survey", depth], compute)


def read_dataset(path: str, depth: Depth, jobs: int | None) -> Survey:
    header = read_header(path)
    names = header["demos"]
    size = max(_FEWEST_DEMOS, -(-len(names) // _MOST_BATCHES))
    batches = [tuple(names[first : first + size]) for first in range(0, len(names), size)]
    outcomes = dict(isolated(functools.partial(_read_batch, path, header, depth), batches, jobs=jobs))
    found: list[tuple[Demo, str]] = []
    for batch in batches:
        outcome = outcomes[batch]
        if outcome.error is not None:
            if outcome.error_type == AnarresError.__name__:
                raise AnarresError(f"{header['file']}: {outcome.error}")
            raise AnarresError(
                f"{header['file']}: reading `{batch[0]}` to `{batch[-1]}` failed: {outcome.error}. "
                "If the file is damaged, restore it from a copy."
            )
        demos, layouts = outcome.value
        found += [(demo, layouts[demo["layout"]]) for demo in demos]

    votes = Counter(layout for demo, layout in found if demo["steps"])
    ranked = [layout for layout, _ in votes.most_common()] + [layout for _, layout in found] + ["{}"]
    places = {layout: place for place, layout in enumerate(dict.fromkeys(ranked))}
    for demo, layout in found:
        demo["layout"] = places[layout]
    return {"header": header, "demos": [demo for demo, _ in found], "layouts": list(map(json.loads, places))}


def _read_batch(
    path: str, header: Header, depth: Depth, names: Sequence[str]
) -> tuple[list[Demo], list[str]]:
    """The demos, and the layouts that they refer to as JSON texts."""
    import h5py

    demos = []
    layouts: dict[str, int] = {}
    with open_dataset(path) as file:
        _shrink_cache(file, len(header["demos"]))
        data = h5py.h5g.open(file.id, b"data")
        kinds = {decoded(link): (link, kind) for link, kind in links(data).items()}
        for name in names:
            demo, layout = read_demo(name, member(data, *kinds[name], f"data/{name}"), depth)
            if not DIALECTS[header["dialect"]].one_scene and "states" in layout:
                layout["states"] = (layout["states"][0], [-1])
            demo["layout"] = layouts.setdefault(json.dumps(layout, sort_keys=True), len(layouts))
            demos.append(demo)
            beat()
    return demos, list(layouts)


def _shrink_cache(file: Any, demos: int) -> None:
    """Nothing is visited twice, so HDF5 need keep only the names of the demos. That saves a sixth."""
    cache = file.id.get_mdc_config()
    cache.set_initial_size = True
    cache.initial_size = cache.min_size = cache.max_size = (128 << 10) + 48 * demos
    file.id.set_mdc_config(cache)


def spelled(layout: Layout, key: str) -> str:
    """An array's form as messages and the lock file give it, such as `float64 (T, 7)`."""
    if key not in layout:
        return "absent"
    kind, step = layout[key]
    sizes = [] if step is None else ["T", *("any" if size < 0 else str(size) for size in step)]
    return f"{kind} ({', '.join(sizes)})"


def departures(found: Survey) -> list[dict[str, str]]:
    """For each layout, the arrays that differ from the dataset's, and what they are instead."""
    usual = found["layouts"][0]
    return [
        {key: spelled(own, key) for key in sorted({*usual, *own}) if own.get(key) != usual.get(key)}
        for own in found["layouts"]
    ]
