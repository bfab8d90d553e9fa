"""In the worker: reading one demo, each of its arrays once."""

import hashlib
from collections import Counter
from typing import Any, Literal, TypedDict

from anarres_adapters.formats.robomimic import values
from anarres_adapters.formats.robomimic.header import DIGITS, digest
from anarres_adapters.formats.robomimic.links import Fault, contents, unreadable
from anarres_adapters.formats.robomimic.opening import DAMAGE

Depth = Literal["layout", "soundness", "content"]
"""How much is read: no values; what qualification judges; or what the lock file holds."""
Form = tuple[str, list[int] | None]
"""An array's kind and the shape of one step, which is None for an array with no axis."""
Layout = dict[str, Form]

ACTION_LIMIT = 1 + 1e-6  # room for the rounding of actions that were normalised
_TRAJECTORY = ("actions", "states", "obs")
_ATTRIBUTES = (b"num_samples", b"model_file", b"ep_meta")


class Demo(TypedDict):
    name: str
    layout: int
    """Its place among the survey's layouts."""
    steps: int
    """The commonest length of its actions, states and observations."""
    other_lengths: dict[str, int]
    attributes: list[str]
    """Which it has of those that training or restoring needs."""
    num_samples: Any
    digests: dict[str, str]
    """By top-level member; for `soundness`, one digest of the trajectory."""
    faults: list[Fault]


def part_of(key: str) -> str:
    return key.partition("/")[0]


def read_demo(name: str, group: Any, depth: Depth) -> tuple[Demo, Layout]:
    import h5py

    demo = Demo(
        name=name, layout=0, steps=0, other_lengths={}, attributes=[], num_samples=None, digests={}, faults=[]
    )
    layout: Layout = {}
    if isinstance(group, Fault):
        demo["faults"].append(group)
    elif not isinstance(group, h5py.h5g.GroupID):
        demo["faults"].append(Fault("readable", "it lies among the demos, and is not a group"))
    else:
        try:
            _read_arrays(demo, layout, group, depth)
            _read_attributes(demo, group, depth)
        except DAMAGE as error:
            demo["faults"].append(unreadable(f"data/{name}", error))
    return demo, layout


def _read_arrays(demo: Demo, layout: Layout, group: Any, depth: Depth) -> None:
    import h5py

    lengths: dict[str, int] = {}
    hashes: dict[str, Any] = {}
    for key, found in contents(group, demo["name"]):
        if isinstance(found, Fault):
            demo["faults"].append(found)
            continue
        try:
            if depth == "content" and h5py.h5a.get_num_attrs(found):
                hashed = hashes.setdefault(f"@attributes of {part_of(key)}", hashlib.sha256())
                hashed.update(digest([key, values.attributes(found)]).encode())
            if isinstance(found, h5py.h5g.GroupID):
                continue
            array = values.Array(found)
            layout[key] = (array.kind, list(array.shape[1:]) if array.shape else None)
            lengths[key] = array.shape[0] if array.shape else 0
            if depth != "layout":
                demo["faults"] += _read_values(key, array, depth, hashes)
        except DAMAGE as error:
            demo["faults"].append(unreadable(key, error))
    # `actions` comes first by name, and so wins a tie.
    votes = Counter([length for key, length in lengths.items() if part_of(key) in _TRAJECTORY])
    demo["steps"] = max(votes, key=votes.__getitem__, default=max(lengths.values(), default=0))
    demo["other_lengths"] = {key: length for key, length in lengths.items() if length != demo["steps"]}
    digits = DIGITS if depth == "content" else 24  # trajectories are compared each with each
    demo["digests"] = {part: hashed.hexdigest()[:digits] for part, hashed in sorted(hashes.items())}


def _read_values(key: str, array: values.Array, depth: Depth, hashes: dict[str, Any]) -> list[Fault]:
    part = part_of(key)
    into = part if depth == "content" else "trajectory" if part in _TRAJECTORY else None
    if into is not None:
        if into not in hashes:
            hashes[into] = hashlib.sha256()
        hashes[into].update(f"{key} {array.kind} {array.shape}\n".encode())
    faults: dict[str, Fault] = {}
    for first, block in array.blocks():
        if into is not None:
            hashes[into].update(values.content(block))
        if depth == "soundness":
            for fault in _faults_in(key, first, block):
                faults.setdefault(fault.check_id, fault)
    return list(faults.values())


def _faults_in(key: str, first: int, block: Any) -> list[Fault]:
    import numpy as np

    def fault(check_id: str, wrong: Any) -> Fault:
        place = tuple(np.argwhere(wrong)[0])
        return Fault(check_id, f"`{key}` is {block[place]:.7g} at step {first + place[0]}")

    faults = []
    if block.dtype.kind == "f" and np.count_nonzero(finite := np.isfinite(block)) < block.size:
        faults.append(fault("finite_values", ~finite))
    if key == "actions" and block.dtype.kind in "iuf":
        outside = (block > ACTION_LIMIT) | (block < -ACTION_LIMIT)
        if np.count_nonzero(outside):
            faults.append(fault("actions_in_range", outside))
    return faults


def _read_attributes(demo: Demo, group: Any, depth: Depth) -> None:
    import h5py

    demo["attributes"] = [name.decode() for name in _ATTRIBUTES if h5py.h5a.exists(group, name)]
    if depth == "content":
        demo["digests"] |= {f"@{name}": digest(value) for name, value in values.attributes(group).items()}
        demo["digests"] = dict(sorted(demo["digests"].items()))
    elif "num_samples" in demo["attributes"]:
        demo["num_samples"] = values.count(group, b"num_samples")
