"""One step of the pipeline, and what came of it."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from anarres.store.results import key_of

Kind = Literal["manifest", "pin", "drift", "qualification", "measurement", "record", "comparison"]
State = Literal["read", "reused", "computed", "stale", "failed", "skipped"]
"""What costs nothing is `read`. A step is `skipped` when one before it stands in its way."""


class Step(NamedTuple):
    kind: Kind
    owner: str
    """The label of its environment or, for a comparison, of its panel."""
    trial: str = ""

    @property
    def name(self) -> str:
        return f"{self.owner}/{self.kind}_{self.trial}" if self.trial else f"{self.owner}/{self.kind}"


class Result(NamedTuple):
    state: State
    value: Any = None
    """JSON; None unless the step was read, reused or computed."""
    reason: str = ""
    """Why there is no value."""
    version: str = ""
    """A digest of the value or the reason, which is the same whether the value was computed or reused."""
    inputs: Collection[str] = ()
    """What it depends on in the project, named as in `anarres.store.inputs`."""
    remark: str | None = None
    """What the user should know of how it came about, which is no part of its version."""


def result(state: State, value: Any = None, reason: str = "", inputs: Collection[str] = ()) -> Result:
    return Result(state, value, reason, version_of([value, reason]), inputs)


def version_of(value: Any) -> str:
    return key_of(value)[:16]


STALE = Result("stale", version="stale")
