"""The ways to name a policy. Runs in our interpreter, and imports nothing of the policy."""

import os
import re

from anarres_adapters.api.options import PolicySpec
from anarres_adapters.common.errors import UsageError

FORMS = "random, noop, MODULE:NAME, sb3:FILE, onnx:FILE, openai:MODEL or harbor:AGENT"
_CODE = r"[^\W\d][\w.]*:[^\W\d][\w.]*"


def is_code(name: str) -> bool:
    return re.fullmatch(_CODE, name) is not None


def parse(name: str, folder: str) -> PolicySpec:
    """A policy as `--policy` gives it; a file's path starts from `folder`."""
    prefix, _, rest = name.partition(":")
    match prefix:
        case "random" | "noop" if name == prefix:
            return {"name": name, "kind": prefix, "target": "", "root": None}
        case "sb3" | "onnx" if rest:
            path = os.path.abspath(os.path.join(folder, os.path.expanduser(rest)))
            return {"name": name, "kind": prefix, "target": path, "root": None}
        case "openai" | "harbor" if rest:
            if "://" in rest:
                raise UsageError(f"`{prefix}:` takes a name, never an address. Set that in the environment.")
            return {"name": name, "kind": prefix, "target": rest, "root": None}
    if prefix.endswith(".py") and rest:
        module = prefix.removesuffix(".py").replace("/", ".").lstrip(".")
        raise UsageError(f"`{name}` names a file. Name its module, from the project's root: {module}:{rest}.")
    if not is_code(name):
        raise UsageError(f"`{name}` is not a policy. Give {FORMS}.")
    return {"name": name, "kind": "python", "target": name, "root": None}
