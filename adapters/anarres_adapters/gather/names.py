"""The names of a factory's contract branches, as its lock file and findings have them."""

import json
from collections.abc import Mapping
from typing import Any

DEFAULT = "make()"
"""The only branch of a factory that declares no discriminants."""


def branch_name(binding: Mapping[str, Any]) -> str:
    """The call that builds the branch, such as `make(control="delta")`. `binding` holds JSON values."""
    words = (
        f"{key}={json.dumps(binding[key], ensure_ascii=False, sort_keys=True)}" for key in sorted(binding)
    )
    return f"make({', '.join(words)})"
