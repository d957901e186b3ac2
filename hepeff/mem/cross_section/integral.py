"""Adaptive Monte Carlo integration of a process, or of its variants on the same points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepeff._jit import Floats, Ints
from hepeff.errors import InputError
from hepeff.mem.cross_section.cuts import Cuts
from hepeff.mem.cross_section.integrand import Integrand, reachable_peaks
from hepeff.mem.cross_section.vegas import Grid
from hepeff.mem.pdf import DEFAULT_PDF, PDF
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity
from hepeff.mem.transfer import Transfer

_BATCH = 8192
_ADAPTATION = (1, 1, 1, 1, 2, 2, 4)  # batches in each round


@dataclass(frozen=True)
class CrossSection:
    """In pb, with the standard error of the integration."""

    value: float
    error: float


@dataclass(frozen=True)
class CrossSectionScan:
    """Cross sections in pb at several values of a parameter; their errors are highly correlated."""

    values: Floats
    cross_sections: Floats
    covariance: Floats

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def shape_errors(self) -> Floats:
        """The errors without the part common to all values, which a likelihood does not feel."""
        sigma = self.cross_sections
        centring = np.eye(len(sigma)) - sigma[:, None] / sigma.sum()
        return np.sqrt(np.abs(np.diag(centring @ self.covariance @ centring.T)))


def visible_cross_section(
    process: Process, cuts: Cuts | None = None, **options: Any
) -> CrossSection:
    """The cross section for proton collisions after `cuts`, summed over the string's flavours.

    Parameters
    ----------
    transfer
        A transfer function. The cuts then act on jet energies smeared by it.
    scale
        In GeV, with the process's αs (default 91.188); or a name in `scales.SCALES`, with αs running.
    pdf, sqrt_s
        The name of the PDF set, and the collision energy in GeV (default 13000).
    flavour_filter
        Keeps the subprocesses for whose final PDG codes it is true.
    precision, max_points
        Stop at this relative error (default 0.003), or after this many points (default 3e7).
    seed
        Of the random numbers.
    """
    (value,), ((variance,),) = _integrate([process], cuts or Cuts(), **options)
    return CrossSection(float(value), float(np.sqrt(variance)))


def cross_section_scan(
    process: Process,
    parameter: str,
    values: Sequence[float],
    cuts: Cuts | None = None,
    **options: Any,
) -> CrossSectionScan:
    """`visible_cross_section` at each value of a parameter.

    All values use the same random numbers, so the curve is much smoother than its errors.
    """
    variants = [process.replace(**{parameter: value}) for value in values]
    if not variants:
        msg = f"give at least one value of {parameter}"
        raise InputError(msg)
    return CrossSectionScan(
        np.array(values, float), *_integrate(variants, cuts or Cuts(), **options)
    )


def _integrate(
    variants: Sequence[Process],
    cuts: Cuts,
    *,
    transfer: Transfer | None = None,
    scale: float | str = 91.188,
    pdf: str = DEFAULT_PDF,
    sqrt_s: float = 13000.0,
    flavour_filter: Callable[[tuple[int, ...]], bool] | None = None,
    precision: float = 0.003,
    max_points: float = 3e7,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    if not 0 < precision < 1:
        msg = f"precision {precision} must lie between 0 and 1: write 0.01 for 1%"
        raise InputError(msg)
    partons, middle = PDF(pdf), len(variants) // 2
    densities = [PartonicDensity(each, partons, sqrt_s, scale, flavour_filter) for each in variants]
    peaks = reachable_peaks(variants[middle], cuts)
    integrands = [Integrand(density, cuts, transfer, peaks) for density in densities]
    parts = [_Part(integrands, index, seed) for index in range(len(peaks))]
    while True:
        value, covariance = sum(p.mean for p in parts), sum(p.covariance for p in parts)
        assert isinstance(value, np.ndarray) and isinstance(covariance, np.ndarray)
        is_precise = covariance[middle, middle] <= (precision * value[middle]) ** 2
        if is_precise or sum(part.points for part in parts) >= max_points:
            return value, covariance
        max(parts, key=lambda part: part.covariance[middle, middle] / part.points).sample()


class _Part:
    """One cube. The points on which its grid is adapted do not enter the estimate."""

    def __init__(self, integrands: Sequence[Integrand], index: int, seed: int) -> None:
        self._integrands, self._index = integrands, index
        self._rng = np.random.default_rng([abs(seed), index])
        self._grid = Grid(integrands[0].dimensions[index])
        middle = integrands[len(integrands) // 2]
        for batches in _ADAPTATION:
            values, bins = zip(*(self._draw([middle]) for _ in range(batches)), strict=True)
            self._grid.refine(np.hstack(bins), np.hstack(values)[0])
        self.points = 0
        self._sums, self._products = np.zeros(len(integrands)), np.zeros((len(integrands),) * 2)
        for _ in range(_ADAPTATION[-1]):
            self.sample()

    def sample(self) -> None:
        values, _ = self._draw(self._integrands)
        self.points += _BATCH
        self._sums += values.sum(axis=1)
        self._products += values @ values.T
        self.mean = self._sums / self.points
        self.covariance = (
            self._products / self.points - np.outer(self.mean, self.mean)
        ) / self.points

    def _draw(self, integrands: Sequence[Integrand]) -> tuple[Floats, Ints]:
        cube, weight, bins = self._grid.draw(self._rng, _BATCH)
        smearing = self._rng.integers(2**63)
        values = [each(self._index, cube, np.random.default_rng(smearing)) for each in integrands]
        return weight * np.array(values), bins
