"""Why a set of records cannot be compared, field by field."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from anarres.common.schema import quoted
from anarres.common.wording import listed
from anarres.compare.candidate import Candidate
from anarres.measure.records.profile import blocks

_CONTRACT_REVISION = "measurement_contract.revision"
_ARGUMENT = "argument."


def issues(candidates: list[Candidate]) -> list[str]:
    return [*_repeated(candidates), *_not_ready(candidates), *_unmeasured(candidates), *_unlike(candidates)]


def _repeated(candidates: list[Candidate]) -> Iterator[str]:
    paths = defaultdict(list)
    for candidate in candidates:
        paths[candidate.id].append(candidate.path)
    for name, found in paths.items():
        if len(found) > 1:
            yield f"`environment_id` {quoted(name)} is a duplicate: {listed(found)} have it. Keep one."


def _not_ready(candidates: list[Candidate]) -> Iterator[str]:
    for candidate in candidates:
        for check in filter(blocks, candidate.record.get("qualification_checks", ())):
            verdict = "failed" if check["status"] == "fail" else "was not run"
            yield f"{candidate.id} is not ready: `{check['check_id']}` {verdict}. {check['summary']}"


def _unmeasured(candidates: list[Candidate]) -> Iterator[str]:
    measured = [(candidate.id, candidate.coordinates()) for candidate in candidates]
    for name in sorted({name for _, coordinates in measured for name in coordinates}):
        if lacking := [id for id, coordinates in measured if name not in coordinates]:
            yield f"The coordinate `{name}` is missing from {listed(lacking)}."


def _unlike(candidates: list[Candidate]) -> Iterator[str]:
    conditions = [candidate.conditions() for candidate in candidates]
    # A field that some lack belongs to a missing coordinate, which is reported as such.
    for field in (field for field in conditions[0] if all(field in other for other in conditions)):
        difference = _difference(candidates, [other[field] for other in conditions])
        if difference and field == _CONTRACT_REVISION and (causes := list(_unlike_arguments(candidates))):
            yield from causes
        elif difference:
            yield f"`{field}` differs: {difference}."


def _unlike_arguments(candidates: list[Candidate]) -> Iterator[str]:
    """A built-in probe hashes its arguments into the contract's revision, and also states each of them."""
    attributes = [candidate.attributes for candidate in candidates]
    for key in sorted({key for stated in attributes for key in stated if key.startswith(_ARGUMENT)}):
        if difference := _difference(candidates, [stated.get(key) for stated in attributes]):
            name = key.removeprefix(_ARGUMENT)
            yield f"The probe argument `{name}` differs, and with it `{_CONTRACT_REVISION}`: {difference}."


def _difference(candidates: list[Candidate], values: list[Any]) -> str | None:
    holders = defaultdict(list)
    for candidate, value in zip(candidates, values, strict=True):
        holders[value].append(candidate.id)
    if len(holders) == 1:
        return None
    # Not `quoted`: two long values may differ only past the point where it would cut them.
    return "; ".join(
        f"{'not set' if value is None else repr(value)} in {listed(ids)}" for value, ids in holders.items()
    )
