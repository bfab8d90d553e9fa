"""What the models of measurements and records have in common."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from anarres.common.schema import quoted

MAX_COUNT = 2**64 - 1

Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Positive = Annotated[int, Field(ge=1, le=MAX_COUNT)]
NotNegative = Annotated[float, Field(ge=0)]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]


def unique(key: str) -> AfterValidator:
    """The rule for a list whose entries each have their own `key`."""

    def check(entries: Iterable[Any]) -> Iterable[Any]:
        for value, count in Counter(getattr(entry, key) for entry in entries).items():
            if count > 1:
                raise ValueError(f"{count} entries have the `{key}` {quoted(value)}. Give each its own.")
        return entries

    return AfterValidator(check)
