"""Kinds of value that options take."""

import re
from typing import Any

import click

from hepeff.errors import suggest

__all__ = ["Assignment", "Choice", "CommaList", "EntryRange"]

Parameter = click.Parameter | None
Context = click.Context | None


class CommaList(click.ParamType):  # type: ignore[type-arg]
    """`A,B,C` as a tuple. A comma inside brackets or quotes, as in `max(a,b)`, does not split."""

    name = "A,B,..."

    def convert(self, value: Any, param: Parameter, ctx: Context) -> tuple[str, ...]:
        if not isinstance(value, str):
            return tuple(value)
        items, depth = [""], 0
        for piece in re.findall(r'`[^`]*`|"[^"]*"|.', value, flags=re.DOTALL):
            depth += (piece in "([") - (piece in ")]")
            if piece == "," and depth == 0:
                items.append("")
            else:
                items[-1] += piece
        stripped = tuple(item.strip() for item in items if item.strip())
        if not stripped:
            self.fail("the list is empty", param, ctx)
        return stripped


class Assignment(click.ParamType):  # type: ignore[type-arg]
    """`NAME=VALUE` as a pair."""

    name = "NAME=VALUE"

    def convert(self, value: Any, param: Parameter, ctx: Context) -> tuple[str, str]:
        if not isinstance(value, str):
            return value
        name, _, text = (part.strip() for part in value.partition("="))
        if not name or not text or text.startswith("="):
            self.fail(f"{value!r} is not of the form NAME=VALUE", param, ctx)
        return name, text


class Choice(click.Choice[str]):
    """One of some words, in any case; a misspelt one is answered with the nearest."""

    def get_invalid_choice_message(self, value: Any, ctx: Context) -> str:
        return f"{value!r} is not one of {', '.join(self.choices)}{suggest(value, self.choices)}"

    def convert(self, value: Any, param: Parameter, ctx: Context) -> str:
        spelling = {choice.lower(): choice for choice in self.choices}
        return super().convert(spelling.get(str(value).lower(), value), param, ctx)


class EntryRange(click.ParamType):  # type: ignore[type-arg]
    """`START:STOP` as a slice; either end may be left out."""

    name = "START:STOP"

    def convert(self, value: Any, param: Parameter, ctx: Context) -> slice:
        if isinstance(value, slice):
            return value
        match = re.fullmatch(r"\s*(\d{0,18})\s*:\s*(\d{0,18})\s*", value.replace("_", ""))
        if not match:
            self.fail(f"{value!r} is not START:STOP, such as 0:1000 or 1000:", param, ctx)
        start, stop = int(match[1] or 0), int(match[2]) if match[2] else None
        if stop is not None and stop < start:
            self.fail(f"{value!r} stops before it starts", param, ctx)
        return slice(start, stop)
