"""Describing a dataset, with no simulator: its masks are the envelope's catalog."""

import math
from collections import defaultdict
from typing import Any

from anarres_adapters.api.protocol import DescribeRequest, Gathered, Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.runtime import runtime
from anarres_adapters.formats.robomimic import spaces
from anarres_adapters.formats.robomimic.demos import Layout
from anarres_adapters.formats.robomimic.header import Header, env_kwargs, has_bounded_actions
from anarres_adapters.formats.robomimic.names import mask_entry, packed
from anarres_adapters.formats.robomimic.survey import Survey, departures, spelled, survey
from anarres_adapters.spaces.space_spec import space_spec

DATA = "data/"
"""The lock file's entry for what all demos share. No demo or mask can have this name."""
_TARGET = {"entrypoint": None, "qualname": "robomimic-hdf5"}
# Always parameters, so that setting one for the first time is a changed default.
_CONTROL = {"control_freq": None, "controller_configs": None}
# Those that parameters show, that say nothing of the data, or that are totals over the demos.
_UNLOCKED = {"env_args", "env", "env_info", "repository_version", "date", "time", "total", "num_demos"}


def describe(session: Session, request: DescribeRequest) -> Gathered:
    found = survey(session, "content" if request["behavior"] else "layout")
    _refuse_unread(found)
    header, layout = found["header"], found["layouts"][0]
    settings = _settings(header)
    tier = [
        {"name": name, "type": type(value).__name__, "required": False, "default": value}
        for name, value in sorted((_CONTROL | settings).items())
    ]
    catalog = [{"id": mask_entry(name), "metadata": {}, "params": {"mask": name}} for name in header["masks"]]
    pieces = {
        "target": _TARGET,
        **session.call(in_interpreter, layout, has_bounded_actions(header), confined=True),
        "env_tags": None,
        "params": {"param_spec": None, "signature_tier": tier},
        "variants": {"catalog": catalog} if catalog else None,
    }
    entries = {DATA: _interface(found)}
    if request["behavior"]:
        entries[DATA] |= _origin(header, settings)
        entries |= {d["name"]: {"steps": d["steps"], "digests": d["digests"]} for d in found["demos"]}
    for name, members in header["masks"].items():
        if mask_entry(name) in entries:
            raise AnarresError(f"{header['file']} has a demo and a mask named `{name}`. Rename one.")
        entries[mask_entry(name)] = {"members": packed(members)} if request["behavior"] else {}
    return {"pieces": pieces, "entries": entries, "postponed": []}


def in_interpreter(layout: Layout, bounded: bool) -> dict[str, Any]:
    both = {
        "observation_space": spaces.nested(spaces.boxes(layout, "obs")),
        "action_space": spaces.action_space(layout, bounded),
    }
    return {"env_spec": {name: space_spec(space) for name, space in both.items()}, "runtime": runtime()}


def _refuse_unread(found: Survey) -> None:
    """A snapshot that left out what it could not read would miss every change to that."""
    faults = [text for _, text in found["header"]["faults"]]
    faults += [f"{demo['name']}: {text}" for demo in found["demos"] for _, text in demo["faults"]]
    if faults:
        more = f" (and {len(faults) - 1:,} more, which `anarres qualify` lists)" if len(faults) > 1 else ""
        raise AnarresError(
            f"{found['header']['file']}: {faults[0]}{more}. Mend the file, or copy in what it links to."
        )


def _settings(header: Header) -> dict[str, Any]:
    outer = {
        key: value for key, value in header["env_args"].items() if key not in ("env_kwargs", "env_version")
    }
    inner = {f"env_kwargs.{key}" if key in outer else key: value for key, value in env_kwargs(header).items()}
    return {key: _portable(value) for key, value in (outer | inner).items()}


def _portable(value: Any) -> Any:
    """A path of the recording machine, as LIBERO's settings hold, keeps its last two parts."""
    if isinstance(value, float) and not math.isfinite(value):
        return f"<{value}>"
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    return "/".join(value[1:].split("/")[-2:]) if isinstance(value, str) and value.startswith("/") else value


def _interface(found: Survey) -> dict[str, Any]:
    """The forms that the spaces do not show: of the other arrays, and in demos unlike the rest."""
    layout = found["layouts"][0]
    entry: dict[str, Any] = {
        "arrays": {key: spelled(layout, key) for key in layout if not spaces.is_shown(layout, key)}
    }
    unlike: dict[str, list[str]] = defaultdict(list)
    by_layout = departures(found)
    for demo in found["demos"]:
        for key, form in by_layout[demo["layout"]].items() if demo["steps"] else ():
            unlike[f"`{key}` is {form}"].append(demo["name"])
    if unlike:
        entry["unlike"] = {how: packed(names) for how, names in sorted(unlike.items())}
    return entry


def _origin(header: Header, settings: dict[str, Any]) -> dict[str, Any]:
    version = header["env_args"].get("env_version")
    return {
        "simulator": None if version is None else str(version),
        "settings": sorted(settings.keys() - _CONTROL),
        "attributes": {
            key: value for key, value in header["attributes"].items() if key.lstrip("/") not in _UNLOCKED
        },
    }
