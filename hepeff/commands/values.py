"""The kinds of value that options take.

Each accepts the text of the command line or of a config, and the natural Python value. Its
`Spelling` says how the command line shows and collects it.
"""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

_MOST_NUMBERS = 200


@dataclass(frozen=True)
class Spelling:
    """How an option is typed: the word for its value, whether it may repeat, and a short name."""

    metavar: str = ""
    repeats: bool = False
    short: str = ""


class Repeats(tuple[str, ...]):
    """The texts of an option that the command line gave once or several times."""


# Marks an option that the provenance leaves out, since it changes no number in the result or
# since it names an input, which is recorded by its content.
UNRECORDED = "unrecorded"


def _is_list(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str | Mapping)


def _text(value: Any) -> str:
    if _is_list(value):
        return ",".join(map(_text, value))
    if value is None or isinstance(value, Mapping):
        msg = "expected a value; put text with ': ' or brackets in quotes"
        raise ValueError(msg)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value).strip()


def _texts(value: Any) -> list[str]:
    """One text for each repeat of an option. {jets: {pt: x}} is "jets.pt=x"."""
    if not isinstance(value, Mapping):
        return [t for item in value for t in _texts(item)] if _is_list(value) else [_text(value)]
    nested = {key: item for key, item in value.items() if isinstance(item, Mapping)}
    plain = [f"{key}={_text(item)}" for key, item in value.items() if key not in nested]
    return plain + [f"{key}.{text}" for key, item in nested.items() for text in _texts(item)]


def split(value: Any) -> list[str]:
    """The items of "A,B,C". A comma inside brackets or quotes, as in `max(a,b)`, does not split."""
    items, depth = [""], 0
    for piece in re.findall(r'`[^`]*`|"[^"]*"|.', _text(value), flags=re.DOTALL):
        depth += (piece in "([") - (piece in ")]")
        if piece == "," and depth == 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items if item.strip()]


def _groups(value: Any) -> list[list[str]]:
    """[pi1, pi2] is one group, and [[pi1, pi2], [K1, K2]] are two."""
    groups = [split(item) for item in (value if _is_list(value) else [value])]
    if not isinstance(value, Repeats) and all(len(group) == 1 for group in groups):
        groups = [split(value)]
    if any(len(group) < 2 for group in groups):
        msg = "a group needs two or more names, as in pi1,pi2"
        raise ValueError(msg)
    return groups


def assignments(value: Any) -> dict[str, str]:
    """Texts of the form NAME=VALUE, or a mapping, as a dict in which no name was given twice."""
    found: dict[str, str] = {}
    for text in _texts(value):
        name, _, meaning = (part.strip() for part in text.partition("="))
        if not name or not meaning or meaning.startswith("="):
            msg = f"{text!r} is not of the form NAME=VALUE"
            raise ValueError(msg)
        if found.setdefault(name, meaning) != meaning:
            msg = f"{name} is given twice, as {found[name]} and as {meaning}; keep one"
            raise ValueError(msg)
    return found


def _all_of(value: Any) -> str:
    if isinstance(value, Mapping) or (_is_list(value) and not isinstance(value, Repeats)):
        msg = "expected one cut; join several with &&, and put text with ': ' in quotes"
        raise ValueError(msg)
    cuts = _texts(value)
    return cuts[0] if len(cuts) == 1 else " && ".join(f"({cut})" for cut in cuts)


def numbers(value: Any) -> list[float]:
    """The numbers of "1,2,4", or of "START:STOP:STEP" with both ends."""
    text = _text(value)
    try:
        values = [float(part) for part in (text.split(":") if ":" in text else split(text))]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        msg = f"{text[:80]!r} holds something that is not a number"
        raise ValueError(msg)
    if ":" in text:
        if len(values) != 3 or values[2] <= 0 or values[1] < values[0]:
            msg = f"{text[:80]!r} is not START:STOP:STEP, such as 169:177:2"
            raise ValueError(msg)
        start, stop, step = values
        steps = int(min((stop - start) / step + 1e-9, _MOST_NUMBERS))
        values = [float(f"{start + i * step:.12g}") for i in range(steps + 1)]
    if len(values) > _MOST_NUMBERS:
        msg = f"{text[:80]!r} has more than {_MOST_NUMBERS} values"
        raise ValueError(msg)
    return values


def _entry_range(value: Any) -> slice:
    if isinstance(value, slice | range):
        return slice(value.start, value.stop, value.step)
    match = re.fullmatch(r"(\d{0,18})\s*:\s*(\d{0,18})", _text(value).replace("_", ""))
    if not match:
        msg = f"{value!r} is not START:STOP, such as 0:1000 or 1000:"
        raise ValueError(msg)
    start, stop = int(match[1] or 0), int(match[2]) if match[2] else None
    if stop is not None and stop < start:
        msg = f"{value!r} stops before it starts"
        raise ValueError(msg)
    return slice(start, stop)


Location = Annotated[Path, AfterValidator(Path.expanduser), Spelling("PATH"), UNRECORDED]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts), Spelling("TEXT", repeats=True)]
# The order of `Names` has a meaning, so that two of them cannot be joined. `NameSet`s can.
Names = Annotated[tuple[str, ...], BeforeValidator(split), Spelling("A,B,...")]
NameSet = Annotated[Names, Spelling(repeats=True)]
Groups = Annotated[
    tuple[tuple[str, ...], ...], BeforeValidator(_groups), Spelling("A,B,...", repeats=True)
]
Assignments = Annotated[
    dict[str, str], BeforeValidator(assignments), Spelling("NAME=VALUE", repeats=True)
]
Integers = Annotated[tuple[int, ...] | None, BeforeValidator(split), Spelling("N,N,...")]
Numbers = Annotated[tuple[float, ...], BeforeValidator(numbers), Spelling("X,X,...")]
Expression = Annotated[str | None, Field(min_length=1), Spelling("EXPR")]
Cut = Annotated[str | None, BeforeValidator(_all_of), Spelling("EXPR", repeats=True)]
Entries = Annotated[slice | None, BeforeValidator(_entry_range), Spelling("START:STOP")]
Positive = Annotated[float | None, Field(gt=0, lt=math.inf), Spelling("X")]
NotNegative = Annotated[float | None, Field(ge=0), Spelling("X")]
Count = Annotated[int, Field(ge=0), Spelling("N")]
