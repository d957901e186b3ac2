"""Bringing a source into the unit of a model.

A declared unit does not say which branches carry it, or to which power, and names never decide
that. So each branch is compared with its size in the model, and the power of 1000 between the two
is taken out: only if the declared units differ, and otherwise the source is refused.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import PositiveFloat

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.ntuple import Source
from hepeff.workflows.eff.decay_columns import PARENT_MASS
from hepeff.workflows.eff.reader import Reader

_ENTRIES_LOOKED_AT = 20_000
_FEWEST_VALUES = 20
_POWERS = range(-4, 5)
# Within this factor of a power of 1000, two medians differ by a unit and not by a selection.
_NEAR = 5.0


class Size(NamedTuple):
    """The magnitudes of a branch: nearly the smallest, the median and nearly the largest."""

    low: PositiveFloat
    typical: PositiveFloat
    high: PositiveFloat

    def covers(self, magnitude: float) -> bool:
        return self.low / 2 <= magnitude <= self.high * 2

    def distance(self, magnitude: float) -> float:
        return abs(math.log(magnitude / self.typical))


def unit_of(source: Source) -> str:
    return source.units or "GeV"


def sizes_in(reader: Reader, texts: Iterable[str]) -> dict[str, Size]:
    """The size of each continuous branch that expressions use, in the source's own unit."""
    return {
        name: Size(*np.quantile(values, [0.002, 0.5, 0.998]).tolist())
        for name, values in _magnitudes(reader, texts)
        if _are_enough(name, values)
    }


def convert(reader: Reader, texts: Iterable[str], unit: str, sizes: Mapping[str, Size]) -> None:
    """Make the reader give values in `unit`, in which the branches have these sizes."""
    source = reader.source
    direction = {("GeV", "MeV"): 1, ("MeV", "GeV"): -1}.get((unit_of(source), unit), 0)
    for name, values in _magnitudes(reader, texts):
        if name not in sizes:
            continue
        size, found = sizes[name], float(np.median(values))
        # The source may fill only a corner of the model's range, so the range counts first.
        possible = [power for power in _POWERS if size.covers(found * 1000.0**power)]
        power = min(possible or _POWERS, key=lambda power: size.distance(found * 1000.0**power))
        is_near = size.distance(found * 1000.0**power) < math.log(_NEAR)
        if not _are_enough(name, values):
            possible = [power for power in possible if power * direction >= 0]
            if direction and source.units and len(possible) > 1:
                msg = (
                    f"{source} has too few values to tell whether {name} is in {source.units}; "
                    f"leave out --units, and define the branches in {unit} with --branch"
                )
                raise InputError(msg)
            power, is_near = possible[0] if len(possible) == 1 and source.units else 0, False
        if power * direction > 0 or (power and direction and is_near):
            reader.factors[name] = 1000.0**power
        elif 0 < abs(power) <= 2 and is_near:
            msg = (
                f"{name} is typically {found:.4g} in {source}, but {size.typical:.4g} in the "
                "sample that it is compared with: one is in MeV and the other in GeV, though both "
                f"count as {unit}. Declare the unit of each sample, in the fit too (--units, "
                "--original-units, --selected-units)"
            )
            raise InputError(msg)


def _magnitudes(reader: Reader, texts: Iterable[str]) -> Iterator[tuple[str, Floats]]:
    """The distinct ones of each branch, so that placeholders such as -999 cannot be typical."""
    rows = reader.open(reader.source.chunk(0, _ENTRIES_LOOKED_AT))
    for name in reader.names([*texts, PARENT_MASS if reader.daughters else None]):
        data = rows.value(name).data
        if data.dtype.kind == "f" and (usable := np.isfinite(data) & (data != 0)).any():
            yield name, np.unique(np.abs(data[usable]))


def _are_enough(name: str, values: Floats) -> bool:
    return name == PARENT_MASS or len(values) >= _FEWEST_VALUES
