"""Bringing a source into the unit of a model.

A declared unit does not say which branches carry it, or to which power, and names never decide
that. So each branch is compared with its typical size in the model, and the power of 1000 between
the two is taken out: only if the declared units differ, and otherwise the source is refused.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from hepeff.errors import InputError
from hepeff.ntuple import Source
from hepeff.workflows.eff.decay_columns import PARENT_MASS
from hepeff.workflows.eff.reader import Reader

_ENTRIES_LOOKED_AT = 20_000
_FEWEST_VALUES = 20


def unit_of(source: Source) -> str:
    return source.units or "GeV"


def typical_sizes(reader: Reader, texts: Iterable[str]) -> dict[str, float]:
    """The median magnitude of each continuous branch that expressions use, in its own unit."""
    rows = reader.open(reader.source.chunk(0, _ENTRIES_LOOKED_AT))
    sizes = {}
    for name in reader.names([*texts, PARENT_MASS if reader.daughters else None]):
        data = rows.value(name).data
        if data.dtype.kind == "f":
            values = np.abs(data[np.isfinite(data) & (data != 0)])
            # Counted once each, placeholders such as -999 cannot move the median.
            values, fewest = (
                (values, 1) if name == PARENT_MASS else (np.unique(values), _FEWEST_VALUES)
            )
            if len(values) >= fewest:
                sizes[name] = float(np.median(values))
    return sizes


def convert(reader: Reader, texts: Iterable[str], unit: str, sizes: Mapping[str, float]) -> None:
    """Make the reader give values in `unit`, in which the branches have these typical sizes."""
    source = reader.source
    differ = unit_of(source) != unit
    if differ and source.units and 0 < len(source) < _FEWEST_VALUES:
        msg = (
            f"{source} has too few entries to tell which of its branches are in {source.units}; "
            f"leave out --units, and define them in {unit}, as in --branch 'm=m*1000'"
        )
        raise InputError(msg)
    for name, found in typical_sizes(reader, texts).items():
        thousands = math.log(sizes.get(name, found) / found, 1000)
        power = round(thousands)
        if power and differ:
            reader.factors[name] = 1000.0**power
        elif 0 < abs(power) <= 2 and abs(thousands - power) < 0.23:
            msg = (
                f"{name} is typically {found:.4g} in {source}, but {sizes[name]:.4g} in the sample "
                f"that it is compared with: one is in MeV and the other in GeV, though both count "
                f"as {unit}. Declare the unit of each sample, in the fit too (--units, "
                "--original-units, --selected-units)"
            )
            raise InputError(msg)
