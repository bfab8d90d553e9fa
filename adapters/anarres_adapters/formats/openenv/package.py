"""In our interpreter: what a package's `openenv.yaml` declares."""

import math
import os
import re
from typing import Any, NoReturn, TypedDict

from anarres_adapters.api.protocol import Session, Source
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.openenv import PACKAGE_FILE

_LARGEST = 64 << 10
_MOST_ALIASES = 20  # merge keys can double a mapping's size with every second one
_DEEPEST = 50
SCRIPT_JUDGED = "openenv.yaml declares a verifier of the kind `script`, which needs its container"
_KINDS = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}


class Package(TypedDict):
    source: Source
    path: str
    name: str
    app: str
    """`MODULE:NAME` of the ASGI application."""
    reward_range: list[float] | None
    oracle_tolerance: float
    oracle: dict[str, str] | None
    """Its `form` and `location`."""
    llm_judged: bool
    script_judged: bool
    """Whether a script in its container grades it, and not the rewards that the server gives."""


def package_of(session: Session) -> Package:
    session.files(os.path.join(session.source["path"] or "", PACKAGE_FILE))
    return read_package(session.source)


def read_package(source: Source) -> Package:
    path = source["path"] or ""
    file = _File(os.path.join(path, PACKAGE_FILE))
    app = file.get("app", str) or "server.app:app"
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*:\w+(\.\w+)*", app):
        file.refuse("`app` must be MODULE:NAME, such as server.app:app. Correct it.")
    name = file.get("name", (str, int))
    return {
        "source": source,
        "path": path,
        "name": name if name and isinstance(name, str) else os.path.basename(path),
        "app": app,
        "reward_range": _reward_range(file),
        "oracle_tolerance": file.number(
            file.get("validation.reward.oracle_tolerance") or 0, "oracle_tolerance"
        ),
        "oracle": _oracle(file),
        "llm_judged": bool(file.get("validation.capabilities.llm_judged", bool)),
        "script_judged": file.get("validation.capabilities.verifier.kind", str) == "script",
    }


def _reward_range(file: "_File") -> list[float] | None:
    if file.get("validation.reward", dict) is None:
        return None
    declared = file.get("validation.reward.range", list)
    bounds = [file.number(bound, "range") for bound in ([0, 1] if declared is None else declared)]
    if len(bounds) != 2 or bounds[0] >= bounds[1]:
        file.refuse("`validation.reward.range` must be two numbers, the lower first. Correct it.")
    return bounds


def _oracle(file: "_File") -> dict[str, str] | None:
    key = "validation.capabilities.oracle"
    if file.get(key, dict) is None:
        return None
    form, location = file.get(f"{key}.form", str), file.get(f"{key}.location", str)
    if form not in ("injected_state", "script") or not location:
        file.refuse(f"`{key}` needs a `form`, injected_state or script, and a `location`. Add them.")
    if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == "..":
        file.refuse(f"`{key}.location` leads out of the package. Give a path within it.")
    return {"form": form, "location": location}


class _File:
    def __init__(self, path: str) -> None:
        import yaml

        self._shown = path.removeprefix(os.path.join(os.getcwd(), ""))
        try:
            with open(path, "rb") as file:
                content = file.read(_LARGEST + 1)
            self._check_limits(content)
            self._check_keys(yaml.compose(content, yaml.SafeLoader), set())
            self._document = yaml.safe_load(content)
        except OSError as error:
            self.refuse(f"{error.strerror}. Check the manifest's uri.")
        except yaml.MarkedYAMLError as error:
            is_pasted = ":\N{NO-BREAK SPACE}".encode() in content
            advice = "A no-break space follows a colon. Type it again." if is_pasted else "Correct it there."
            self.refuse(f"not valid YAML ({error.problem}). {advice}", error.problem_mark)
        except yaml.YAMLError:
            self.refuse("not UTF-8 text. Save the file as UTF-8.")
        except (ValueError, LookupError, AttributeError, OverflowError) as error:  # the date 2020-13-45, say
            self.refuse(f"a value is not of the kind that it looks ({error}). Put it in quotes.")
        if not isinstance(self._document, dict):
            self.refuse("holds no keys. Write at least `name: NAME`.")

    def refuse(self, cause: str, mark: Any = None) -> NoReturn:
        raise AnarresError(f"{self._shown}{f':{mark.line + 1}' if mark else ''}: {cause}") from None

    def get(self, key: str, kind: type | tuple[type, ...] = object) -> Any:
        """The value under a dotted key; None if it is absent."""
        parent, _, last = key.rpartition(".")
        value = ((self.get(parent, dict) or {}) if parent else self._document).get(last)
        if value is not None and not isinstance(value, kind):
            self.refuse(
                f"`{key}` must be {_KINDS[kind[0] if isinstance(kind, tuple) else kind]}. Correct it."
            )
        return value

    def number(self, value: Any, key: str) -> float:
        try:
            number = float(value)  # YAML reads 1e3 as text
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if math.isnan(number):
            self.refuse(f"`validation.reward.{key}` holds something other than a number. Correct it.")
        return number

    def _check_limits(self, content: bytes) -> None:
        import yaml

        if len(content) > _LARGEST:
            self.refuse(f"over the limit of {_LARGEST >> 10} KiB. Check that it is the file you meant.")
        aliases = depth = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            aliases += isinstance(event, yaml.AliasEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if aliases > _MOST_ALIASES or depth > _DEEPEST:
                limits = f"{_MOST_ALIASES} aliases or {_DEEPEST} levels of nesting"
                self.refuse(f"over the limit of {limits}. Simplify it.", event.start_mark)

    def _check_keys(self, node: Any, visited: set[int]) -> None:
        """PyYAML would let the last of two equal keys win."""
        if getattr(node, "id", None) != "mapping" or id(node) in visited:
            return
        visited.add(id(node))
        names = set()
        for key, value in node.value:
            if key.id == "scalar":
                if key.value in names:
                    self.refuse(f"the key `{key.value}` appears twice. Keep one.", key.start_mark)
                names.add(key.value)
            self._check_keys(value, visited)
