"""Read YAML as lists, mappings and text, within limits of size and depth."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hepeff.errors import InputError

__all__ = ["read_mapping"]

MAX_BYTES = 1_000_000
MAX_DEPTH = 10
MAX_VALUES = 50_000

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_mapping(path: Path) -> list[tuple[str, int, Any]]:
    """Key, line number and value of each entry at the top of the file."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        msg = f"{path} is larger than a config may be, {MAX_BYTES:,} bytes; use a file list"
        raise InputError(msg)
    try:
        return _Builder(yaml.parse(content, _Parser)).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        msg = f"{path}{line}: {error.problem}{_cure(content, mark.line if mark else 0)}"
        raise InputError(msg) from None
    except yaml.reader.ReaderError as error:
        msg = f"{path} is not text in UTF-8 ({error.reason} at byte {error.position})"
        raise InputError(msg) from None


def _cure(content: bytes, line: int) -> str:
    text = b"".join(content.splitlines()[line : line + 1])[:1000]
    if ":\u00a0".encode() in content:
        return "; a colon in the file is followed by a no-break space, not a plain one"
    if text.lstrip(b" ").startswith(b"\t"):
        return "; indent with spaces, not tabs"
    if re.search(rb"""(: |- |\[|, ) *[!*&%@`"']|: .*: """, text):
        return "; put the whole value in quotes"
    return ""


def _refusal(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Builder:
    """Builds values from the parser's events, where the limits can act before any harm."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def document(self) -> list[tuple[str, int, Any]]:
        entries: list[tuple[str, int, Any]] = []
        for event in self._events:
            if isinstance(event, yaml.MappingStartEvent) and not entries:
                entries = list(self._entries(depth=1))
            elif isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                problem = "a config is one set of lines of the form 'option: value'"
                raise _refusal(problem, event)
        return entries

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _entries(self, depth: int) -> Iterator[tuple[str, int, Any]]:
        seen = set()
        for event in self._until(yaml.MappingEndEvent):
            key = self._value(event, depth)
            if not isinstance(key, str) or key in seen:
                problem = f"{key!r} is given twice" if isinstance(key, str) else "a key is text"
                raise _refusal(problem, event)
            seen.add(key)
            yield key, event.start_mark.line + 1, self._value(next(self._events), depth)

    def _value(self, event: Any, depth: int) -> Any:
        before = self._size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                problem = f"YAML takes *{event.anchor} for a reference to an anchor"
                raise _refusal(problem, event)
            value, size = self._anchors[event.anchor]
            self._count(size, event, depth + _depth(value))
            return value
        self._count(1 + len(getattr(event, "value", "")) // 100, event, depth)
        if event.tag is not None:
            problem = f"YAML takes {event.tag!r} for a tag"
            raise _refusal(problem, event)
        if isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        elif isinstance(event, yaml.MappingStartEvent):
            value = {key: item for key, _, item in self._entries(depth + 1)}
            if isinstance(value.get("<<"), dict):
                value = value.pop("<<") | value
        else:
            is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            value = None if is_null else event.value.strip()
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _count(self, size: int, event: Any, depth: int) -> None:
        self._size += size
        if depth > MAX_DEPTH or self._size > MAX_VALUES:
            problem = f"a config may have {MAX_DEPTH} levels and {MAX_VALUES:,} values at most"
            raise _refusal(problem, event)


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, items), default=0)
