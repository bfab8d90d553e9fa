"""Replaying a Dockerfile in the sandbox, whose tree stands in for the base image."""

import posixpath
from pathlib import Path

from anarres_adapters.formats.harbor.sandbox import transfer
from anarres_adapters.formats.harbor.sandbox.dockerfile import Instruction, expanded, words_of
from anarres_adapters.formats.harbor.sandbox.shell import PATH, Shell, text_of


class BuildError(RuntimeError):
    """An instruction of the Dockerfile failed."""


class Image:
    """What the instructions so far leave for later commands."""

    def __init__(self, shell: Shell, context: Path) -> None:
        self.folder, self.user = "/", "root"
        self.variables = {"PATH": PATH}
        self._shell, self._context = shell, context.resolve()
        self._arguments: dict[str, str] = {}
        self._interpreter = ["/bin/sh", "-c"]

    async def replay(self, instruction: Instruction) -> None:
        known, rest = self._arguments | self.variables, instruction.rest
        match instruction.word:
            case "ARG":
                self._arguments |= _assignments(rest, known)
            case "ENV" if "=" in rest.partition(" ")[0]:
                self.variables |= _assignments(rest, known)
            case "ENV":
                name, _, value = rest.partition(" ")
                self.variables[name] = expanded(value.strip(), known)
            case "SHELL":
                self._interpreter = instruction.as_list() or self._interpreter
            case "USER":
                self.user = expanded(rest, known)
            case "WORKDIR":
                self.folder = posixpath.join(self.folder, expanded(rest, known))
                make = '[ -d "$1" ] || { mkdir -p "$1" && chown "$2" "$1"; }'
                await transfer.must(self._shell, "sh", "-c", make, "workdir", self.folder, self.user)
            case "RUN":
                await self._run(instruction, known)
            case _:
                await self._copy(instruction, known)

    async def _run(self, instruction: Instruction, known: dict[str, str]) -> None:
        words = instruction.as_list() or [*self._interpreter, instruction.rest]
        async with self._shell.run(words, self.folder, known, self.user) as done:
            if done.status:
                printed = text_of(done.output) + text_of(done.errors)
                raise BuildError(f"{printed}RUN {instruction.rest[:120]}: exit status {done.status}")
        # In a build, no process outlives its instruction. The sandbox has a process namespace of its own.
        await transfer.must(self._shell, "bash", "-c", "kill -KILL -1 || true")

    async def _copy(self, instruction: Instruction, known: dict[str, str]) -> None:
        listed = instruction.as_list()
        *patterns, target = (
            [expanded(w, known) for w in listed] if listed else words_of(instruction.rest, known)
        )
        is_folder = target.endswith(("/", "/.")) or target == "."
        target = posixpath.normpath(posixpath.join(self.folder, target))
        options = instruction.options
        afterwards = [
            (name, expanded(options[name], known)) for name in ("chown", "chmod") if name in options
        ]
        for source in [source for pattern in patterns for source in self._matches(pattern)]:
            if source.is_dir():
                await transfer.put(self._shell, transfer.children(source), target, *afterwards)
            else:
                goes_inside = is_folder or await transfer.is_folder(self._shell, target)
                folder, name = (target, source.name) if goes_inside else posixpath.split(target)
                await transfer.put(self._shell, {name: source.resolve()}, folder, *afterwards)

    def _matches(self, pattern: str) -> list[Path]:
        relative = posixpath.normpath(f"/{pattern}").lstrip("/")
        found = sorted(self._context.glob(relative)) if relative else [self._context]
        found = [path for path in found if path.resolve().is_relative_to(self._context)]
        if not found and not set("*?[") & set(pattern):
            raise BuildError(f"COPY {pattern}: not found in the Dockerfile's folder")
        return found


def _assignments(text: str, known: dict[str, str]) -> dict[str, str]:
    parts = (word.partition("=") for word in words_of(text, known))
    return {name: value for name, equals, value in parts if equals}
