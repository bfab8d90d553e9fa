"""In the worker: what a dataset says of itself, apart from its demos."""

import hashlib
import json
import os
from typing import Any, TypedDict

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic import values
from anarres_adapters.formats.robomimic.dialects import DIALECTS, dialect_of, is_absolute
from anarres_adapters.formats.robomimic.links import Fault, contents, decoded, links, member, unreadable
from anarres_adapters.formats.robomimic.names import in_order
from anarres_adapters.formats.robomimic.opening import DAMAGE, open_dataset, reason

MAX_DEMOS = 200_000
DIGITS = 10
"""Of a digest in the lock file, which is only ever compared with the one that it replaces."""
_ROBOSUITE = 1


class Header(TypedDict):
    file: str
    dialect: str
    env_args: dict[str, Any]
    """In robomimic's form, whatever the dialect."""
    attributes: dict[str, str]
    """A digest of each of `data`'s attributes, and of the file's own as `/NAME`."""
    total: Any
    demos: list[str]
    masks: dict[str, list[str]]
    faults: list[Fault]


def is_robosuite(header: Header) -> bool:
    return header["env_args"].get("type") == _ROBOSUITE


def env_kwargs(header: Header) -> dict[str, Any]:
    return dict(header["env_args"].get("env_kwargs", {}))


def has_bounded_actions(header: Header) -> bool:
    controller = env_kwargs(header).get("controller_configs")
    return DIALECTS[header["dialect"]].bounded_actions and not is_absolute(controller)


def digest(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGITS]


def read_header(path: str) -> Header:
    name = os.path.basename(path)
    with open_dataset(path) as file:
        try:
            return _header(file, name)
        except DAMAGE as error:
            raise AnarresError(f"{name} is damaged ({reason(error)}). Restore it from a copy.") from None


def _header(file: Any, name: str) -> Header:
    import h5py

    root = h5py.h5g.open(file.id, b"/")
    top = {decoded(link): member(root, link, kind, decoded(link)) for link, kind in links(root).items()}
    data = top.pop("data", None)
    if not isinstance(data, h5py.h5g.GroupID):
        cause = data.text if isinstance(data, Fault) else "it has no group `data`"
        raise AnarresError(f"{name}: {cause}. A robomimic dataset holds its demos there, as data/demo_N.")
    demos = {decoded(link): (link, kind) for link, kind in links(data).items()}
    if len(demos) > MAX_DEMOS:
        raise AnarresError(f"{name} has over {MAX_DEMOS:,} demos, which is the limit. Split it.")
    names, found = in_order(demos), values.attributes(data)
    faults = [each for each in top.values() if isinstance(each, Fault)]
    masks: dict[str, list[str]] = {}
    if isinstance(top.get("mask"), h5py.h5g.GroupID):
        for key, array in contents(top["mask"], "mask", "mask/"):
            if isinstance(array, Fault):
                faults.append(array)
            elif isinstance(array, h5py.h5d.DatasetID):
                masks[key.removeprefix("mask/")] = _members(array, key, faults)
    env_args = _env_args(found, faults)
    first = member(data, *demos[names[0]], "") if names else None
    members, ep_meta = [], ""
    if isinstance(first, h5py.h5g.GroupID):
        members = list(map(decoded, links(first)))
        ep_meta = str(values.attributes(first, "ep_meta").get("ep_meta", ""))
    own = {f"/{key}": value for key, value in values.attributes(root).items()}
    return {
        "file": name,
        "dialect": dialect_of(found, env_args, members, ep_meta),
        "env_args": env_args,
        "attributes": {key: digest(value) for key, value in sorted((found | own).items())},
        "total": found.get("total"),
        "demos": names,
        "masks": dict(sorted(masks.items())),
        "faults": faults,
    }


def _members(identifier: Any, key: str, faults: list[Fault]) -> list[str]:
    try:
        array = values.Array(identifier)
        if array.shape == (0,):  # NumPy makes floats of an empty list
            return []
        if array.kind == "text" and len(array.shape) == 1 and array.shape[0] <= MAX_DEMOS:
            return [name for _, block in array.blocks() for name in values.plain(block)]
        faults.append(Fault("masks_resolve", f"`{key}` is not a list of the names of demos"))
    except DAMAGE as error:
        faults.append(unreadable(key, error))
    return []


def _env_args(found: dict[str, Any], faults: list[Fault]) -> dict[str, Any]:
    if "env_args" in found:
        env_args = _json_object(found, "env_args", faults)
        kwargs = env_args.get("env_kwargs")
        if not isinstance(kwargs, dict):
            env_args.pop("env_kwargs", None)
            if kwargs is not None:
                faults.append(Fault("complete", "`env_kwargs` in `env_args` is not a JSON object"))
        return env_args
    if "env" not in found and "env_info" not in found:
        return {}
    kwargs = _json_object(found, "env_info", faults) if "env_info" in found else {}
    return {
        "env_name": kwargs.pop("env_name", found.get("env")),
        "type": _ROBOSUITE,
        "env_kwargs": kwargs,
        "env_version": found.get("repository_version"),
    }


def _json_object(found: dict[str, Any], name: str, faults: list[Fault]) -> dict[str, Any]:
    try:
        value = json.loads(str(found[name]).removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict):
        return value
    faults.append(Fault("complete", f"the attribute `{name}` of `data` is not a JSON object"))
    return {}
