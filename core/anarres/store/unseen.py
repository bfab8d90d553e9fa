"""The files that code may have read without the worker seeing it."""

import os
from functools import cached_property

from anarres.contents import Contents
from anarres.tree import MANIFEST, Tree, has_our_name

_DOCS = (".md", ".rst", ".ipynb")
_DOCS_AND_SETTINGS = ("docs/", "doc/", "LICENSE", "COPYING", ".")
_PYTHON_ONLY = (".py", ".pyi", ".pkl", ".zip")
# A simulator's model may include one from another environment's folder.
_MODELS = (".xml", ".mjcf", ".urdf", ".sdf", ".usd", ".usda", ".stl", ".obj", ".msh", ".dae")


class Unseen:
    def __init__(self, tree: Tree, contents: Contents, policy_files: set[str]) -> None:
        self._tree = tree
        self._contents = contents
        self._policy_files = policy_files

    def files(self, by: str, folder: str) -> list[str]:
        """Absolute paths, for `native` code or a `program` of the environment in `folder` (from the top)."""
        own = [name for name in self._tree.under(folder) if self._counts(name)] if folder != "." else []
        names = sorted({*self._shared, *own})
        if by == "native":
            names = [name for name in names if not name.endswith(_PYTHON_ONLY)]
        paths = []
        for name in names:
            path = f"{self._tree.top}/{name}"
            is_submodule = os.path.isdir(path) and not os.path.islink(path)
            paths += (
                [f"{path}/{inner}" for inner in self._contents.covered(path)[0]] if is_submodule else [path]
            )
        return paths

    @cached_property
    def _shared(self) -> list[str]:
        """What belongs to no environment, or might be borrowed from one."""
        ending = f"/{MANIFEST}"
        folders = [name.removesuffix(ending) for name in self._tree.names if name.endswith(ending)]
        owned = {name for folder in folders for name in self._tree.under(folder)}
        return [
            name
            for name in self._tree.names
            if (name not in owned or name.endswith(_MODELS)) and self._counts(name)
        ]

    def _counts(self, name: str) -> bool:
        return not (
            has_our_name(name)
            or name.endswith((*_DOCS, "pyproject.toml"))
            or (name.startswith(_DOCS_AND_SETTINGS) and not name.endswith(_MODELS))
            or name in self._policy_files
        )
