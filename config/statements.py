"""Changes one value in a TOML text. Only the statement that holds it is touched, so every comment stays in place."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import tomlkit
from tomlkit.items import InlineTable, Item

Keys = tuple[str, ...]


@dataclass(eq=False)
class Statement:
    """A table's header, a key with its value, or a line that holds neither."""

    text: str
    table: Keys
    """The table that it opens or lies in, spelt as in the text."""
    keys: Keys = ()
    """Its own dotted key."""
    is_header: bool = False

    @property
    def path(self) -> Keys:
        return _plain((*self.table, *self.keys))


def with_value(text: str, path: Keys, value: object) -> str:
    """`text` must be valid TOML. Keys match in any letter case, and a `value` of None removes the key."""
    statements = list(_statements(text))
    if holder := next((each for each in statements if each.keys and path[: len(each.path)] == each.path), None):
        holder.text = _changed(holder, path[len(holder.table) :], value)
    elif value is None:
        return text
    else:
        _add(statements, path, value)
    return "".join(each.text for each in statements)


def _plain(keys: Keys) -> Keys:
    return tuple(key.strip().lower() for key in keys)


def _statements(text: str) -> Iterator[Statement]:
    """A statement is the fewest lines that are valid by themselves."""
    table: Keys = ()
    lines = ""
    for line in text.removesuffix("\n").split("\n") if text else ():
        lines += f"{line}\n"
        try:
            parsed = tomllib.loads(lines)
        except tomllib.TOMLDecodeError:
            continue
        keys = _keys(tomlkit.parse(lines)) if parsed else ()
        if lines.lstrip().startswith("["):
            table = keys
            yield Statement(lines, table, is_header=True)
        else:
            yield Statement(lines, table, keys)
        lines = ""


def _keys(table: Any) -> Keys:
    if not isinstance(table, dict) or isinstance(table, InlineTable) or not table:
        return ()
    inside = cast(dict[str, Any], table)
    (key,) = inside
    return (key, *_keys(inside[key]))


def _changed(statement: Statement, keys: Keys, value: object) -> str:
    document = tomlkit.parse(statement.text)
    table: Any = document
    for name in keys[:-1]:
        if value is None and _spelling(table, name) not in table:
            return statement.text
        table = table.setdefault(_spelling(table, name), tomlkit.inline_table())
    key = _spelling(table, keys[-1])
    if value is not None:
        table[key] = value
    elif len(keys) > len(statement.keys):
        table.pop(key, None)
    else:
        removed: Item = table[key]
        return f"{removed.trivia.comment}\n" if removed.trivia.comment else ""
    return document.as_string()


def _spelling(table: Any, name: str) -> str:
    return next((key for key in table if key.strip().lower() == name), name)


def _add(statements: list[Statement], path: Keys, value: object) -> None:
    """After the last of its siblings, since a comment below that belongs to whatever comes next."""
    parent = path[:-1]
    siblings = [
        each
        for each in statements
        if (each.keys or each.is_header) and len(each.table) <= len(parent) and each.path[: len(parent)] == parent
    ]
    if siblings:
        last = siblings[-1]
        keys = (*last.keys[: len(parent) - len(last.table)], path[-1])
        statements.insert(statements.index(last) + 1, Statement(_line(keys, value), last.table))
    elif parent:
        gap = "\n" if statements else ""
        header = f"{gap}[{_dotted(_as_spelt(statements, parent))}]\n"
        statements.append(Statement(header + _line(path[-1:], value), parent))
    else:
        place = 0 if any(each.is_header for each in statements) else len(statements)
        statements.insert(place, Statement(_line(path, value), ()))


def _as_spelt(statements: list[Statement], table: Keys) -> Keys:
    """Two spellings of one outer table would be two tables."""
    outer = ((*each.table, *each.keys)[0] for each in statements if each.path[:1] == table[:1])
    return (next(outer, table[0]), *table[1:])


def _dotted(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


def _line(keys: Keys, value: Any) -> str:
    return f"{_dotted(keys)} = {cast(Item, tomlkit.item(value)).as_string()}\n"
