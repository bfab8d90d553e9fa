"""Describing a factory or a model from Python."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anarres.canonical import to_json
from anarres.envelope import build_envelope, checked_timestamp, ordered_envelope, stamped
from anarres.errors import AnarresError
from anarres_adapters import modules
from anarres_adapters.gather.authored import Authored, is_describable
from anarres_adapters.gather.pieces import gather_pieces
from anarres_adapters.gather.targets import gather_target
from anarres_adapters.protocol import Source

if TYPE_CHECKING:
    from anarres.session import Session


def describe(
    target: object, *, kind: str | None = None, generated_at: str | None = None, python: str | None = None
) -> dict[str, Any]:
    """The envelope of a factory or model, in canonical key order. See `describe_json`."""
    envelope: dict[str, Any] = json.loads(
        describe_json(target, kind=kind, generated_at=generated_at, python=python)
    )
    return envelope


def describe_json(
    target: object, *, kind: str | None = None, generated_at: str | None = None, python: str | None = None
) -> str:
    """The canonical JSON text of an envelope.

    A class, an instance or a function is described in this process. `"MODULE:NAME"` is imported in a worker:
    by `python` or, by default, by this interpreter with this import path. `kind`, `"env"` or `"model"`, is
    needed only for a bare callable. Raises `AnarresError`.
    """
    if generated_at is not None:
        checked_timestamp(generated_at)
    if isinstance(target, str):
        roots = [] if python else [os.path.abspath(folder) for folder in sys.path]
        envelope = describe_named(target, kind, python or sys.executable, roots)
        return to_json(stamped(envelope, generated_at)).decode()
    if python is not None:
        raise AnarresError('`python` cannot describe an object of this process. Name it as "MODULE:NAME".')
    if not is_describable(target):
        raise AnarresError(
            f"a {type(target).__name__} cannot be described. Give a factory, a model or a function."
        )
    authored = Authored(target, kind)
    return build_envelope(authored.kind, gather_pieces(authored, None, is_stable=False), generated_at)


def is_target(text: str) -> bool:
    return all(map(modules.is_module_name, text.partition(":")[::2]))


def describe_named(target: str, kind: str | None, python: str | None, roots: list[str]) -> dict[str, Any]:
    """The envelope of `MODULE:NAME`, as a worker finds it from the working directory, then from `roots`."""
    if not is_target(target):
        raise AnarresError(f"`{target}` does not name a factory or model. Write MODULE:NAME.")
    module, _, name = target.partition(":")
    own_roots = [*modules.find(module, os.getcwd())[1], os.getcwd()]
    source = Source(uri=target, path=None, module=module, name=name, import_roots=[*own_roots, *roots])
    with loose_session(source, python) as session:
        gathered = session.call(gather_target, target, kind, False)
    return ordered_envelope(gathered["kind"], gathered["pieces"])


@contextmanager
def loose_session(source: Source, python: str | None) -> Iterator["Session"]:
    """A session on a source that has no manifest. It leaves nothing in the store."""
    from anarres.project import Project
    from anarres.session import Session, Subject

    with Project.find(python=python, cache=False) as project:
        settings = project.settings.defaults
        interpreter = project.python(settings.python, Path.cwd())
        yield Session(project, Subject(source, os.getcwd(), interpreter, settings.timeout))
