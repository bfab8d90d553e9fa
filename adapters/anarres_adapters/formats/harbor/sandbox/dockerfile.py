"""Replaying a Dockerfile in the sandbox, and refusing by name what cannot be replayed."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from anarres_adapters.formats.harbor.sandbox import transfer
from anarres_adapters.formats.harbor.sandbox.shell import PATH, Shell, text_of

_REPLAYED = ("ADD", "ARG", "COPY", "ENV", "RUN", "SHELL", "USER", "WORKDIR")
# Harbor replaces CMD, and the others change nothing that a trial can see.
_WITHOUT_EFFECT = ("CMD", "EXPOSE", "FROM", "LABEL", "MAINTAINER", "STOPSIGNAL", "VOLUME")
_OPTIONS = {"COPY": ("chown", "chmod", "link"), "ADD": ("chown", "chmod", "link"), "FROM": ("platform",)}
_FETCHED_OR_UNPACKED = re.compile(r"://|git@|\.(tar(\.\w+)?|t[gbx]z2?)\b")
_HEREDOC = re.compile(r"(?:^|\s)\d*<<-?[\"']?[A-Za-z_]")
_QUOTED = r"\"(?:\\.|[^\"\\])*\"|'[^']*'"
_VARIABLE = r"\$\{[^}]*\}|\$\w+"


class Unreproducible(Exception):
    """The task needs something that this sandbox cannot give."""


class Instruction(NamedTuple):
    word: str
    options: dict[str, str]
    rest: str

    def as_list(self) -> list[str] | None:
        """The JSON form, if it is written so."""
        try:
            words = json.loads(self.rest)
        except ValueError:
            return None
        return words if isinstance(words, list) and all(isinstance(word, str) for word in words) else None


def read(folder: Path) -> list[Instruction]:
    """The instructions to replay."""
    text = (folder / "Dockerfile").read_text(encoding="utf-8-sig", errors="replace")
    if re.search(r"^#\s*escape\s*=\s*`", text, re.MULTILINE | re.IGNORECASE):
        raise Unreproducible("the Dockerfile's `escape` directive")
    instructions = []
    for line in _lines(text):
        instructions.append(instruction := _instruction(line))
        _refuse(instruction)
    words = [instruction.word for instruction in instructions]
    if words.count("FROM") != 1:
        raise Unreproducible("a Dockerfile with several stages" if "FROM" in words else "a missing FROM")
    if {"COPY", "ADD"} & set(words) and any(folder.glob("*.dockerignore")):
        raise Unreproducible("a .dockerignore file")
    start = words.index("FROM")
    # A bare `ARG NAME` brings in the default that was given ahead of FROM.
    ahead = {("ARG", each.rest.partition("=")[0]): each for each in instructions[:start]}
    return [
        ahead.get((each.word, each.rest), each) for each in instructions[start:] if each.word in _REPLAYED
    ]


def _words_of(text: str, variables: Mapping[str, str]) -> list[str]:
    return [_expanded(word, variables) for word in re.findall(rf"(?:{_QUOTED}|{_VARIABLE}|\\.|\S)+", text)]


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    """Without quotes and escapes, and with the values of the build's own variables."""

    def replacement(match: re.Match[str]) -> str:
        piece = match[0]
        if piece[0] == '"':
            return re.sub(rf'\\["$\\]|{_VARIABLE}', replacement, piece[1:-1])
        if piece[0] != "$":
            return piece[1:-1] if piece[0] == "'" else piece[1]
        form = re.fullmatch(r"\$\{?(\w+)(?::([-+])([^{}]*))?\}?", piece)
        if form is None:
            raise Unreproducible(f"the substitution `{piece}` in the Dockerfile")
        value, other = variables.get(form[1], ""), _expanded(form[3] or "", variables)
        return {"-": value or other, "+": value and other}.get(form[2], value)

    return re.sub(rf"{_QUOTED}|\\.|{_VARIABLE}", replacement, text)


def _lines(text: str) -> Iterator[str]:
    kept = "\n".join(line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#"))
    return filter(None, map(str.strip, re.sub(r"\\[ \t]*(\n|$)", "", kept).split("\n")))


def _instruction(line: str) -> Instruction:
    word, rest = [*line.split(None, 1), ""][:2]
    options = {}
    while option := re.match(r"--([\w-]+)(?:=(\S*))?\s+", rest):
        options[option[1]], rest = option[2] or "", rest[option.end() :]
    return Instruction(word.upper(), options, rest)


def _refuse(instruction: Instruction) -> None:
    word, options, rest = instruction
    is_switched_off = word in ("ENTRYPOINT", "HEALTHCHECK") and rest.upper() in ("[]", "NONE")
    if word not in (*_REPLAYED, *_WITHOUT_EFFECT) and not is_switched_off:
        raise Unreproducible(f"the Dockerfile's {word}")
    for option in options:
        if option not in _OPTIONS.get(word, ()):
            raise Unreproducible(f"the Dockerfile's {word} --{option}")
    if word in ("RUN", "COPY", "ADD") and _HEREDOC.search(re.sub(_QUOTED, "Q", rest)):
        raise Unreproducible(f"a here-document in the Dockerfile's {word}")
    if word == "ADD" and _FETCHED_OR_UNPACKED.search(rest):
        raise Unreproducible("the Dockerfile's ADD of an address or an archive")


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
                self.variables[name] = _expanded(value.strip(), known)
            case "SHELL":
                self._interpreter = instruction.as_list() or self._interpreter
            case "USER":
                self.user = _expanded(rest, known)
            case "WORKDIR":
                self.folder = posixpath.join(self.folder, _expanded(rest, known))
                make = '[ -d "$1" ] || { mkdir -p "$1" && chown "$2" "$1"; }'
                await transfer.check_call(self._shell, "sh", "-c", make, "workdir", self.folder, self.user)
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
        await transfer.check_call(self._shell, "bash", "-c", "kill -KILL -1 || true")

    async def _copy(self, instruction: Instruction, known: dict[str, str]) -> None:
        listed = instruction.as_list()
        *patterns, target = (
            [_expanded(w, known) for w in listed] if listed else _words_of(instruction.rest, known)
        )
        is_folder = target.endswith(("/", "/.")) or target == "."
        target = posixpath.normpath(posixpath.join(self.folder, target))
        options = instruction.options
        afterwards = [
            (name, _expanded(options[name], known)) for name in ("chown", "chmod") if name in options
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
    parts = (word.partition("=") for word in _words_of(text, known))
    return {name: value for name, equals, value in parts if equals}
