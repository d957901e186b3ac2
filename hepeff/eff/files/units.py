"""Bringing a source into the unit of a model.

A declared unit does not say which branches carry it, or to which power, and neither names nor
values can tell. So only the daughters' momenta, and branches whose dimension the user has declared,
are ever multiplied. The sizes of the values serve to refuse: a branch that would need converting,
and a unit that was left undeclared and looks wrong.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pydantic

from hepeff.eff.files.reader import ENTRIES_LOOKED_AT, PARENT_MASS, Reader, Rows
from hepeff.errors import InputError

_MEV_IN_GEV = 1000.0
# The median and the largest of fewer values than this say too little to refuse a sample.
_FEWEST_VALUES = 20
# Two spectra agree as they stand if their medians and their ends do, to within this factor.
_AGREEMENT = 3.0
# A selection can move a median by any factor, but it hardly moves the end of the spectrum by this
# one too. A wrong unit moves both by 1000 or more.
_MISMATCH = 100.0

Magnitudes = dict[str, np.ndarray]


class Size(NamedTuple):
    """The magnitudes of a branch: nearly the smallest, the median and nearly the largest."""

    low: pydantic.PositiveFloat
    typical: pydantic.PositiveFloat
    high: pydantic.PositiveFloat


class ModelUnits(pydantic.BaseModel):
    """The unit of a model, and the `sizes` of its branches in it. Undeclared, it counts as GeV."""

    unit: Literal["GeV", "MeV"] = "GeV"
    is_declared: bool = False
    sizes: dict[str, Size] = {}
    dimensions: dict[str, float] = {}

    def measure(self, reader: Reader, texts: Iterable[str]) -> Magnitudes:
        """Note the sizes that are not known yet, from a source in the model's unit."""
        found = _magnitudes(reader, texts)
        self.sizes = {name: _size(x) for name, x in found.items() if len(x)} | self.sizes
        return found

    def convert(
        self, reader: Reader, texts: Sequence[str], measured: Magnitudes | None = None
    ) -> None:
        """Make the reader give the model's unit. A source without its own is taken to have it.

        `measured` is what `measure` has returned for this reader, if it was called.
        """
        if differs := reader.source.units not in (None, self.unit):
            reader.momentum_factor = _MEV_IN_GEV if self.unit == "MeV" else 1 / _MEV_IN_GEV
        found = _magnitudes(reader, texts) if measured is None else measured
        if differs:
            self._check_dimensions(reader, found)
            declared = [name for name in reader.names(texts) if self.dimensions.get(name)]
            reader.factors = {n: reader.momentum_factor ** self.dimensions[n] for n in declared}
        for name, values in found.items():
            is_telling = len(values) >= _FEWEST_VALUES or name == PARENT_MASS or self.unit == "MeV"
            if name in self.sizes and self.dimensions.get(name) != 0 and len(values) and is_telling:
                # What is computed from the momenta was measured in the model's unit already.
                factor = 1.0 if reader.is_computed(name) else reader.factors.get(name, 1.0)
                self._check_size(reader, name, _size(factor * values))

    def _check_dimensions(self, reader: Reader, found: Magnitudes) -> None:
        unknown = [
            name
            for name, values in found.items()
            if not (name in self.dimensions or reader.is_computed(name))
            and not (name in self.sizes and len(values) and _agree(_size(values), self.sizes[name]))
        ]
        if unknown:
            example = ",".join(f"{name}=POWER" for name in unknown)
            msg = (
                f"{reader.source} is not in the model's {self.unit}, and the dimension of "
                f"{', '.join(unknown)} is unknown: give --dimension {example}, with 1 for a mass "
                "or a momentum, 2 for a squared one and 0 for a pure number"
            )
            if not self.is_declared and self.unit == "GeV":
                msg += ". A sample whose unit was not declared counts as GeV"
            raise InputError(msg)

    def _check_size(self, reader: Reader, name: str, found: Size) -> None:
        """Refuse only a mismatch that an undeclared unit explains: declared ones are believed."""
        known, declared = self.sizes[name], reader.source.units
        ratios = found.typical / known.typical, found.high / known.high
        model_may_be_mev = self.unit == "GeV" and not self.is_declared
        may_be_smaller = model_may_be_mev or (self.unit == "MeV" and not declared)
        may_be_larger = self.unit == "GeV" and not declared
        if (may_be_smaller and max(ratios) < 1 / _MISMATCH) or (
            may_be_larger and min(ratios) > _MISMATCH
        ):
            msg = (
                f"{name} is typically {found.typical:.4g} in {reader.source}, but "
                f"{known.typical:.4g} in the sample that it is compared with: one seems to be in "
                f"MeV and the other in GeV, though both count as {self.unit}. Declare the unit of "
                "each sample, in the fit too (--units, --original-units, --selected-units), or "
                f"that it is a pure number (--dimension {name}=0)"
            )
            raise InputError(msg)

    def declare(self, dimensions: Mapping[str, float], names: list[str]) -> None:
        """Add the user's dimensions, which must be of these names."""
        if strangers := sorted(dimensions.keys() - {*names}):
            msg = f"--dimension {strangers[0]}: the branches in use are {', '.join(names)}"
            raise InputError(msg)
        self.dimensions = self.dimensions | dict(dimensions)


def _agree(found: Size, known: Size) -> bool:
    ratios = np.divide(found, known)[1:]
    return bool(np.all(np.abs(np.log(ratios)) < np.log(_AGREEMENT)))


def _size(magnitudes: np.ndarray) -> Size:
    return Size(*np.quantile(magnitudes, [0.002, 0.5, 0.998]).tolist())


def _magnitudes(reader: Reader, texts: Iterable[str]) -> Magnitudes:
    """The distinct ones of each name, so that a placeholder such as -999 cannot be typical.

    Integers and flags are counts, and are left out.
    """
    rows, found = Rows(reader, reader.source.chunk(0, ENTRIES_LOOKED_AT)), {}
    for name in reader.names(texts):
        data = rows.value(name, converted=True).data
        if data.dtype.kind == "f" and len(reader.source):
            found[name] = np.unique(np.abs(data[np.isfinite(data) & (data != 0)]))
    return found
