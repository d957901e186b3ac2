"""Find and read the files of an LHAPDF6 set, by the rules of LHAPDF 6.5."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest

_SHIPPED = Path(__file__).parent / "pdfsets"
# What LHAPDF's own lhapdf.conf says.
_DEFAULTS = {
    "Format": "lhagrid1",
    "Interpolator": "logcubic",
    "Extrapolator": "continuation",
    "ForcePositive": "0",
    "AlphaS_Type": "analytic",
}
_SEPARATOR = "---"


class Grid(NamedTuple):
    """`values` has the shape (Q, x, flavour). The subgrids are joined in Q, which is in GeV."""

    x: Floats
    q: Floats
    flavours: tuple[int, ...]
    values: Floats


def find_member(name: str) -> list[Path]:
    """For ``SET`` or ``SET/MEMBER``: the member's file, the set's, and any lhapdf.conf."""
    set_name, slash, member = (part.strip() for part in name.partition("/"))
    if not set_name or (slash and not member.isdecimal()):
        msg = f"PDF {name!r}: write SET or SET/MEMBER, and its folder in LHAPDF_DATA_PATH"
        raise InputError(msg)
    listed = os.environ.get("LHAPDF_DATA_PATH", os.environ.get("LHAPATH", ""))
    folders = [*(Path(each) for each in listed.split(os.pathsep) if each), _SHIPPED]

    def first(relative: str) -> list[Path]:
        return [path for each in folders if os.access(path := each / relative, os.F_OK)][:1]

    if not (info := first(f"{set_name}/{set_name}.info")):
        known = (path.stem for each in folders for path in each.glob("*/*.info"))
        hint = suggest(set_name, known) or "; add the folder that holds it to LHAPDF_DATA_PATH"
        msg = f"no PDF set {set_name!r}{hint}"
        raise InputError(msg)
    grid = f"{set_name}_{int(member or 0):04d}.dat"
    found = first(f"{set_name}/{grid}") or [info[0].with_name(grid)]
    return [*found, *info, *first("lhapdf.conf")]


def read_member(name: str, files: list[Path]) -> tuple[dict[str, Any], Grid]:
    """The metadata, as text, and the grid. The member's keys override the set's."""
    member, *others = files
    metadata: dict[str, Any] = dict(_DEFAULTS)
    try:
        for path in reversed(others):
            metadata |= _mapping(_lines(path))
        path, lines = member, _lines(member)
        ends = [i for i, line in enumerate(lines) if line.strip() == _SEPARATOR]
        if len(ends) < 2 or _rows(lines[ends[-1] + 1 :]):
            msg = f"it must end with a line {_SEPARATOR}; it may be truncated"
            raise ValueError(msg)
        metadata |= _mapping(lines[: ends[0]])
        blocks = [_rows(lines[a + 1 : b]) for a, b in pairwise(ends)]
        grid = _joined([_subgrid(rows) for rows in blocks if rows])
        if "Flavors" in metadata and set(_codes(metadata["Flavors"])) != set(grid.flavours):
            msg = f"it has the flavours {grid.flavours}, but Flavors is {metadata['Flavors']}"
            raise ValueError(msg)
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        msg = f"PDF {name!r}: cannot read {path} as part of an LHAPDF6 set: {error}"
        raise InputError(msg) from error
    return metadata, grid


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n")


def _mapping(lines: list[str]) -> dict[str, Any]:
    """LHAPDF's YAML library takes a tab for a space, which PyYAML does not."""
    documents = yaml.load_all("\n".join(lines).replace("\t", " "), yaml.BaseLoader)
    return dict(next(documents, None) or {})


def _rows(lines: list[str]) -> list[list[str]]:
    return [words for line in lines if (words := line.partition("#")[0].split())]


def _codes(words: list[str]) -> tuple[int, ...]:
    return tuple(int(word) or 21 for word in words)


def _subgrid(rows: list[list[str]]) -> Grid:
    x, q, codes, *body = rows
    if len(body) != len(x) * len(q) or any(len(row) != len(codes) for row in body):
        msg = f"a subgrid needs {len(x)} × {len(q)} lines of {len(codes)} values each"
        raise ValueError(msg)
    values = np.array(body, float).reshape(len(x), len(q), len(codes)).swapaxes(0, 1)
    grid = Grid(np.array(x, float), np.array(q, float), _codes(codes), values)
    if len(x) < 4 or len(q) < 2 or not all(np.all(np.diff([0, *k]) > 0) for k in (grid.x, grid.q)):
        msg = "a subgrid needs four knots or more in x and two in Q, all positive and rising"
        raise ValueError(msg)
    if not np.isfinite(values).all() or len(set(grid.flavours)) < len(codes):
        msg = "its values must be finite, and each flavour must stand once"
        raise ValueError(msg)
    return grid


def _joined(subgrids: list[Grid]) -> Grid:
    if len({(tuple(each.x), each.flavours) for each in subgrids}) != 1:
        msg = "it needs subgrids that share their x knots and flavours"
        raise ValueError(msg)
    q = np.concatenate([each.q for each in subgrids])
    if np.any(np.diff(q) < 0):
        msg = "its subgrids must follow each other in rising Q"
        raise ValueError(msg)
    return subgrids[0]._replace(q=q, values=np.concatenate([each.values for each in subgrids]))
