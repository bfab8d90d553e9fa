"""The names of a model's predict methods, and of a factory's contract branches in locks and findings."""

import json
from collections.abc import Mapping
from typing import Any

CORNERS = ("predict", "predict_chunk", "predict_batch", "predict_chunk_batch")
"""The predict methods that a model may have. An envelope lists them as `corners`."""
DEFAULT = "make()"
"""The only branch of a factory that declares no discriminants."""


def branch_name(binding: Mapping[str, Any]) -> str:
    """The call that builds the branch, such as `make(control="delta")`. `binding` holds JSON values."""
    arguments = (
        f"{key}={json.dumps(binding[key], ensure_ascii=False, sort_keys=True)}" for key in sorted(binding)
    )
    return f"make({', '.join(arguments)})"
