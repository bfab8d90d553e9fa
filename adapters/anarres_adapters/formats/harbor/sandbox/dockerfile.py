"""Reading a Dockerfile as far as the sandbox can replay it, and refusing the rest by name."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

REPLAYED = ("ADD", "ARG", "COPY", "ENV", "RUN", "SHELL", "USER", "WORKDIR")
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
    return [ahead.get((each.word, each.rest), each) for each in instructions[start:] if each.word in REPLAYED]


def words_of(text: str, variables: Mapping[str, str]) -> list[str]:
    return [expanded(word, variables) for word in re.findall(rf"(?:{_QUOTED}|{_VARIABLE}|\\.|\S)+", text)]


def expanded(text: str, variables: Mapping[str, str]) -> str:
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
        value, other = variables.get(form[1], ""), expanded(form[3] or "", variables)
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
    if word not in (*REPLAYED, *_WITHOUT_EFFECT) and not is_switched_off:
        raise Unreproducible(f"the Dockerfile's {word}")
    for option in options:
        if option not in _OPTIONS.get(word, ()):
            raise Unreproducible(f"the Dockerfile's {word} --{option}")
    if word in ("RUN", "COPY", "ADD") and _HEREDOC.search(re.sub(_QUOTED, "Q", rest)):
        raise Unreproducible(f"a here-document in the Dockerfile's {word}")
    if word == "ADD" and _FETCHED_OR_UNPACKED.search(rest):
        raise Unreproducible("the Dockerfile's ADD of an address or an archive")
