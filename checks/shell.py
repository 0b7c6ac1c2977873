"""Reads just enough of a shell script to tell its commands apart."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>(?<![^\s;&|(])\#[^\n]*)
    |(?P<document><<-?[ \t]*\\?['"]?(?P<end>[A-Za-z_]\w*)['"]?)
    |(?P<operator>&&|\|\||;;|[;\n()|]|(?<![<>])&(?!>))
    |(?P<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\{[^}]*\}|[<>]&|(?!<<)[^\s;&|()'"`\\])+)""",
    re.X | re.S,
)
_OPENING = ("if", "for", "while", "until", "case", "{")
_CLOSING = ("fi", "done", "esac", "}")
_BEFORE_A_COMMAND = ("if", "while", "until", "then", "else", "elif", "do", "{", "!")
_EXIT_IF_FAILED = 'line_status=$?; [ "$line_status" = 0 ] || exit "$line_status"\n'
_PRELUDE = re.compile(r"(cd|export|set|unset|source|\.|mkdir|echo|printf|rm|trap|umask|:|true)(\s|$)|\w+=\S*$")


class Command(NamedTuple):
    """One of the commands at a script's top level. A pipeline, a loop or a group is one."""

    start: int
    end: int
    text: str
    ends_line: bool
    """Nothing but a new line joins it to the next."""


def commands(script: str) -> list[Command]:
    return list(_commands(script))


def _commands(script: str) -> Iterator[Command]:
    start: int | None = None
    nesting: list[str] = []
    documents: list[str] = []
    at_command = True
    continues = False
    position = 0
    while token := _TOKEN.search(script, position):
        position = token.end()
        text = token[0]
        if token["comment"] or text == "\\\n":
            continue
        if token["document"]:
            documents.append(token["end"])
        while text == "\n" and documents:
            last = re.compile(rf"^\t*{documents.pop(0)}$\n?", re.M).search(script, position)
            position = last.end() if last else len(script)
        if text in ("\n", ";", "&&") and not nesting and not continues:
            if start is not None:
                yield Command(start, position, script[start : token.start()].strip(), text == "\n")
            start = None
        elif start is None:
            start = token.start()
        if text == "(" or (at_command and text in _OPENING):
            nesting.append(text)
        elif nesting and (text == ")" if nesting[-1] == "(" else at_command and text in _CLOSING):
            nesting.pop()
        defines = text == ")" and script[: token.start()].rstrip(" ").endswith("(")
        continues = defines or text in ("|", "||") or (continues and text == "\n")
        at_command = bool(token["operator"]) or (at_command and text in _BEFORE_A_COMMAND)
    if start is not None:
        yield Command(start, len(script), script[start:].strip(), True)


def working_commands(script: str) -> list[Command]:
    """Those that may judge something, unlike `cd` or `export`."""
    return [command for command in commands(script) if not _PRELUDE.match(command.text)]


def strict(script: str) -> str:
    """The script, made to fail as soon as one of its lines does. `set -e` alone would overlook `a && b` and `! a`."""
    script = script.replace("\r\n", "\n")
    if "\n" not in script.strip():
        return script
    for command in reversed(commands(script)[:-1]):
        if command.ends_line:
            script = script[: command.end] + _EXIT_IF_FAILED + script[command.end :]
    return f"set -e\n{script}"


def marking_the_last(script: str, mark: str) -> str:
    """The script, made to create the file `mark` just before its last working command."""
    start = max((command.start for command in working_commands(script)), default=0)
    return f"{script[:start]}: > {shlex.quote(mark)} && {script[start:]}"


def simple_commands(script: str) -> Iterator[list[str]]:
    """The words of every command, however deep it lies, without their quotes."""
    words: list[str] = []
    for token in _TOKEN.finditer(f"{script}\n"):
        if token["word"] and token[0] != "\\\n" and (words or token[0] not in _BEFORE_A_COMMAND):
            words.append(re.sub(r"""\\\n|['"]""", "", token[0]))
        elif token["operator"] and words:
            yield words
            words = []
