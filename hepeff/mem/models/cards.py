"""Parameter cards in the format of the SUSY Les Houches Accord (hep-ph/0311123)."""

import math
import re
from pathlib import Path

from hepeff.errors import InputError
from hepeff.mem.models.declarations import read_text

Entry = tuple[str, tuple[int, ...]]  # the block in lower case, and the indices
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([ed][-+]?[0-9]+)?")
_INDEX = re.compile(r"[-+]?[0-9]{1,18}")


def read_card(path: Path, blocks: set[str]) -> dict[Entry, float]:
    """The entries of these blocks. Widths are in the block "decay"; one set to Auto is NaN."""
    values: dict[Entry, float] = {}
    block = None
    for number, line in enumerate(read_text(path).lower().split("\n"), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        if words[0] == "block" and len(words) > 1:
            block = words[1]
            continue
        if words[0] == "decay":
            block, own, words = "", "decay", words[1:]  # Branching ratios follow a width.
        elif block is None or block in blocks:
            own = block or ""
        else:
            continue
        *indices, text = words or [""]
        is_auto = own == "decay" and text.startswith("auto")
        value = float(text.replace("d", "e")) if _NUMBER.fullmatch(text) else math.nan
        if not (own and (is_auto or math.isfinite(value)) and all(map(_INDEX.fullmatch, indices))):
            msg = f"{path}, line {number}: expected BLOCK, DECAY, or a block's indices and a number"
            raise InputError(msg)
        entry = own, tuple(map(int, indices))
        if entry in values and values[entry] != value:
            msg = f"{path}, line {number}: this entry of {own.upper()} is given twice"
            raise InputError(msg)
        values[entry] = value
    return values
