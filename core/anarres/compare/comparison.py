"""Comparing the records of a panel. The result is plain JSON, which is all that the renderings need."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anarres.compare import noise
from anarres.compare.candidate import Candidate
from anarres.compare.compatibility import issues
from anarres.compare.notes import facts, notes
from anarres.errors import AnarresError

MAX_CANDIDATES = 500  # every pair is compared

# The order in which coordinates are shown; those of other roles follow.
_ROLES = ("signal", "coverage", "other", "target_affinity", "cost", "reliability")


def compare(records: Sequence[tuple[Path | str, dict[str, Any]]]) -> dict[str, Any]:
    """The format's keys for a comparison of valid records, and under `analysis` all that we add."""
    if not 1 <= len(records) <= MAX_CANDIDATES:
        raise AnarresError(
            f"a comparison takes at most {MAX_CANDIDATES} records, and not {len(records):,}. Split the panel."
        )
    candidates = sorted((Candidate(_spelled(path), record) for path, record in records), key=lambda c: c.id)
    by_kind = {candidate.is_profile: candidate.path for candidate in candidates}
    if len(by_kind) > 1:
        raise AnarresError(
            f"{by_kind[True]} is a profile and {by_kind[False]} an environment record. "
            "Give records of one type."
        )
    first, found, ranges = candidates[0], issues(candidates), _ranges(candidates)
    return {
        "compatible": not found,
        **first.common(),
        "candidate_count": len(candidates),
        "issues": found,
        **({"coordinate_ranges": ranges} if first.is_profile else ranges),
        "candidates": [candidate.entry() for candidate in candidates],
        "analysis": None if found else _analysis(candidates),
    }


def without_analysis(comparison: dict[str, Any]) -> dict[str, Any]:
    """Only the format's keys. Its objects are closed, so a reader made for it would refuse one more."""
    return {key: value for key, value in comparison.items() if key != "analysis"}


def _spelled(path: Path | str) -> str:
    """JSON cannot hold a file name that is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _ranges(candidates: list[Candidate]) -> dict[str, dict[str, float]]:
    values: dict[str, list[float]] = {}
    for candidate in candidates:
        for name, coordinate in candidate.coordinates().items():
            values.setdefault(name, []).append(coordinate["value"])
    return {name: {"minimum": min(found), "maximum": max(found)} for name, found in values.items()}


def _analysis(candidates: list[Candidate]) -> dict[str, Any]:
    meanings = candidates[0].coordinates()
    ranks = {role: rank for rank, role in enumerate(_ROLES)}
    names = sorted(meanings, key=lambda name: (ranks.get(meanings[name]["role"], len(ranks)), name))
    estimates = {
        candidate.id: {
            name: noise.estimate(stated, candidate.attributes)
            for name, stated in candidate.coordinates().items()
        }
        for candidate in candidates
    }
    return {
        "coordinates": [
            {"name": name, **{key: meanings[name][key] for key in ("role", "unit", "direction")}}
            for name in names
        ],
        "candidates": [
            {"environment_id": c.id, "estimates": estimates[c.id], **facts(c)} for c in candidates
        ],
        "differences": noise.differences(names, estimates),
        "dominated": noise.dominated({name: meanings[name]["direction"] for name in names}, estimates),
        "notes": notes(candidates),
    }
