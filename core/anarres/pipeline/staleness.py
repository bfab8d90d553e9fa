"""Why a stage is stale: what it depended on when it last ran, compared with what is there now."""

from pathlib import Path
from typing import TypedDict

from anarres.common.wording import listed

UNEXPLAINED = (
    "None of its files has changed, so an installed package has, or a variable that native code reads, "
    "or its last result is no longer in the store."
)
_UNOBSERVED = {
    "unobserved:native": "runs native code, whose reads this system does not let us see",
    "unobserved:program": "starts a program whose reads cannot be seen",
    "unobserved:server": "talks to a server, whose answers may change",
}
# By the kinds of `anarres.store.inputs`. The other kinds go by their path.
_INPUTS = {
    "env": "the environment variable {}",
    "python": "the Python interpreter",
    "source": "the source in {}",
    "digests": "the source in {}",
    "list": "the list of files in {}",
    "module": "the file that provides the module {}",
    "data": "the git-ignored data in {}",
    "image": "the Docker image {}",
    "link": "the link {}",
}


class Dependencies(TypedDict):
    declared: dict[str, object]
    """What the manifest and the settings say, by its name in words."""
    inputs: dict[str, str]
    """The state of each, named as in `anarres.store.inputs`."""


def explain(before: Dependencies, now: Dependencies) -> str | None:
    """One sentence, or None if these do not say why."""
    if changed := _changed(before, now):
        return f"Since it last ran, {listed(changed)} {'have' if len(changed) > 1 else 'has'} changed."
    causes = [cause for name, cause in _UNOBSERVED.items() if name in before["inputs"]]
    return f"It {causes[0]}, so it is computed anew in every run." if causes else None


def _changed(before: Dependencies, now: Dependencies) -> list[str]:
    declared = [name for name, value in now["declared"].items() if before["declared"].get(name) != value]
    inputs = [name for name, state in now["inputs"].items() if before["inputs"].get(name) != state]
    files = [name.removeprefix("file:") for name in inputs if name.startswith("file:")]
    worded = [_worded(name) for name in sorted(inputs) if not _is_told_by(files, name)]
    return list(dict.fromkeys(worded + declared))


def _is_told_by(files: list[str], name: str) -> bool:
    """A source is not named beside its own changed file, which says more."""
    kind, _, path = name.partition(":")
    return kind in ("source", "digests") and any(Path(file).is_relative_to(path) for file in files)


def _worded(name: str) -> str:
    kind, _, rest = name.partition(":")
    if name == "env:*":
        return "an environment variable (it may read any of them)"
    return _INPUTS.get(kind, "{}").format(rest)
