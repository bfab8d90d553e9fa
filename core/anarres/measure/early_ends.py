"""Attempts that a limit ended, not the environment or the policy. Their shares stand beside every figure."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class EarlyEnd(NamedTuple):
    ending: str
    """As in the table of attempts."""
    check_id: str
    """Of the measurement's warning."""
    heading: str
    remark: str
    """With a place for the share."""


EARLY_ENDS = {
    "capped_share": EarlyEnd(
        "capped",
        "episodes_whole",
        "cut short by --max-steps",
        "--max-steps cut {} of attempts short, so returns and costs are those of shortened episodes. "
        "Raise it to measure whole ones.",
    ),
    "cut_off_share": EarlyEnd(
        "cut_off",
        "answers_whole",
        "cut off by --max-tokens",
        "--max-tokens cut off an answer in {} of attempts, which were graded as they stood. Raise it, and "
        "the server's context if that is smaller, to let the model finish.",
    ),
    "filtered_share": EarlyEnd(
        "filtered",
        "answers_unfiltered",
        "stopped by a content filter",
        "the server's content filter stopped an answer in {} of attempts, which were graded as they stood.",
    ),
}
"""By the attribute that holds the share."""


def early_ends(values: Mapping[str, Any]) -> dict[str, float]:
    """Those shares among `values` that are valid and not 0."""
    shares = {key: values.get(key) for key in EARLY_ENDS}
    return {key: share for key, share in shares.items() if isinstance(share, (int, float)) and 0 < share <= 1}
