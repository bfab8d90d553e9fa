"""Which differences are beyond noise, and which candidates are dominated.

A difference is beyond noise when the two 95% intervals do not overlap. For one pair that is stricter than
a test at 5%, which is what keeps the many pairs and coordinates of a panel from producing false findings.
"""

from typing import Any

Estimates = dict[str, dict[str, Any]]
"""One candidate's `value`, `lower` and `upper` by coordinate; the bounds are None without an interval."""

_LEVEL = 0.95
_SIGNS = {"higher": 1, "lower": -1}


def estimate(coordinate: dict[str, Any]) -> dict[str, Any]:
    """A range, a standard error or an interval at a lower level is no ground for calling anything real."""
    bounds = coordinate.get("uncertainty") or {}
    if (bounds.get("level") or 0) < _LEVEL:
        bounds = {}
    return {"value": coordinate["value"], **{key: bounds.get(key) for key in ("lower", "upper", "level")}}


def differences(names: list[str], candidates: dict[str, Estimates]) -> list[dict[str, Any]]:
    """For each coordinate and candidate, the candidates that it lies above beyond noise."""
    found = []
    for name in names:
        for id, estimates in candidates.items():
            below = [other for other, theirs in candidates.items() if _above(estimates[name], theirs[name])]
            if below:
                found.append({"coordinate": name, "environment_id": id, "above": below})
    return found


def dominated(directions: dict[str, str], candidates: dict[str, Estimates]) -> list[dict[str, Any]]:
    """Those that another equals or betters on every directed coordinate, and betters beyond noise on one.

    Where a candidate has no interval at all, its point values decide, and `beyond_noise` is false.
    """
    signs = {name: _SIGNS[direction] for name, direction in directions.items() if direction in _SIGNS}
    found = []
    for id, ours in candidates.items():
        judged = any(ours[name]["lower"] is not None for name in signs)
        by_grounds: dict[tuple[str, ...], list[str]] = {}
        for other, theirs in candidates.items():
            if grounds := _grounds(theirs, ours, signs, judged):
                by_grounds.setdefault(grounds, []).append(other)
        for grounds, by in by_grounds.items():
            found.append({"environment_id": id, "by": by, "on": list(grounds), "beyond_noise": judged})
    return found


def _grounds(one: Estimates, other: Estimates, signs: dict[str, int], judged: bool) -> tuple[str, ...]:
    """The coordinates on which `one` is better; none if it is worse on any."""
    better = []
    for name, sign in signs.items():
        high, low = (one[name], other[name])[::sign]
        if high["value"] < low["value"]:
            return ()
        if _above(high, low) if judged else high["value"] > low["value"]:
            better.append(name)
    return tuple(better)


def _above(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return one["lower"] is not None and other["upper"] is not None and one["lower"] > other["upper"]
