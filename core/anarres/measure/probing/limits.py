"""The checks of a measurement that say where our limits, or the model's server, shaped the attempts."""

from collections.abc import Iterator
from typing import Any

from anarres.common.wording import percent
from anarres.measure.early_ends import EARLY_ENDS
from anarres_adapters.api.measuring import Check


def limit_checks(rows: list[dict[str, Any]]) -> Iterator[Check]:
    valid = [row for row in rows if row["infrastructure_valid"]]
    for end in EARLY_ENDS.values():
        if count := sum(row["ending"] == end.ending for row in valid):
            # Then the record could only say "no signal", of a model that was mostly not heard out.
            is_unmeasured = (
                end.ending != "capped"
                and 2 * count > len(valid)
                and len({row["reward"] for row in valid}) == 1
            )
            yield failed_check(end.check_id, end.remark.format(percent(count / len(rows))), is_unmeasured)
    chosen = {name for row in valid for name in (row.get("server_sampling") or "").split(", ") if name}
    if chosen:
        yield failed_check(
            "sampling_applied",
            f"the model's server does not take {', '.join(sorted(chosen))} from a request, so its own values "
            "apply, which may narrow the sampling.",
        )


def failed_check(check_id: str, summary: str, is_error: bool = False) -> Check:
    return {
        "check_id": check_id,
        "category": "measurement",
        "status": "fail",
        "severity": "error" if is_error else "warning",
        "summary": summary,
    }
