"""Moving files in and out of the sandbox as tar streams, so that a link made inside never leads out."""

import io
import os
import posixpath
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from anarres_adapters.formats.harbor.sandbox.shell import SandboxError, Shell, text_of

_UNPACK = 'mkdir -p "$1" && tar -xpf - -C "$1" --no-same-owner --keep-directory-symlink'


async def check_call(shell: Shell, *words: str, folder: str = "/", stdin: bytes = b"") -> None:
    async with shell.run(words, folder, stdin=stdin) as done:
        if done.status:
            raise SandboxError(text_of(done.errors).strip() or f"`{words[0]}` exited with {done.status}")


async def is_folder(shell: Shell, path: str) -> bool:
    async with shell.run(["test", "-d", path]) as done:
        return done.status == 0


def children(folder: Path) -> dict[str, Path]:
    return {child.name: child for child in sorted(folder.iterdir())}


async def put(shell: Shell, sources: Mapping[str, Path], folder: str, *afterwards: Sequence[str]) -> None:
    """`sources` are by their names in `folder`. Each of `afterwards` is run on all that was put there."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, source in sources.items():
            archive.add(source, name)
        members = archive.getmembers()
    await check_call(shell, "bash", "-c", _UNPACK, "unpack", folder, stdin=packed.getvalue())
    names = b"".join(os.fsencode(f"./{member.name}\0") for member in members if not member.issym())
    for words in afterwards:
        await check_call(shell, "xargs", "-0r", *words, folder=folder, stdin=names)


async def put_file(shell: Shell, source: Path, target: str) -> None:
    folder, name = (target, source.name) if await is_folder(shell, target) else posixpath.split(target)
    await put(shell, {name: source.resolve()}, folder)


async def get_file(shell: Shell, source: str, target: Path) -> None:
    async with shell.run(["cat", "--", source]) as done:
        if done.status:
            raise FileNotFoundError(text_of(done.errors).strip())
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        with target.open("xb") as file:
            shutil.copyfileobj(done.output, file)


async def get_folder(shell: Shell, source: str, target: Path) -> None:
    async with shell.run(["tar", "-cf", "-", "-C", source, "."]) as done:
        if done.status > 1:  # 1 is for a file that changed as it was read
            raise FileNotFoundError(text_of(done.errors).strip())
        target.mkdir(parents=True, exist_ok=True)
        with tarfile.open(fileobj=done.output, mode="r:") as archive:
            archive.extractall(target, filter=_harmless)


def _harmless(member: tarfile.TarInfo, target: str) -> tarfile.TarInfo | None:
    try:
        return tarfile.data_filter(member, target)
    except tarfile.FilterError:
        return None
