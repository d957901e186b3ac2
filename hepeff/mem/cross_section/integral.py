"""Adaptive Monte Carlo integration of a process, or of its variants on the same points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.cross_section.cuts import Cuts
from hepeff.mem.cross_section.integrand import Integrand, reachable_peaks
from hepeff.mem.cross_section.vegas import Grid
from hepeff.mem.pdf import PDF
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity
from hepeff.mem.settings import Settings
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.loading import load_transfer

_BATCH = 8192
_WARM_UP = (1, 1, 1, 1, 2, 2, 4)  # batches in each round of adaptation before the estimate starts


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
    """The cross section after `cuts`, summed over the string's flavours.

    Parameters
    ----------
    transfer
        What `load_transfer` takes. The cuts then act on jet energies smeared by it.
    scale
        In GeV (default 91.188), with the process's αs; or a name in `SCALES`, with αs running.
    pdf, sqrt_s
        The name of the PDF set, and the collision energy in GeV (default 13000).
    beams, beam_energies
        As in `Settings`: ``("p", "p~")`` or ``("e-", "p")``, and their energies if those differ.
    flavour_filter
        Keeps the subprocesses for whose final PDG codes it is true.
    precision, max_points
        Stop at this relative error (default 0.003), or after this many points (default 3e7).
    seed
        Of the random numbers.
    """
    (value,), ((variance,),) = common_cross_sections([process], cuts or Cuts(), **options)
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
        np.array(values, float), *common_cross_sections(variants, cuts or Cuts(), **options)
    )


def common_cross_sections(
    variants: Sequence[Process],
    cuts: Cuts,
    *,
    transfer: Transfer | str | Path | list[Transfer] | None = None,
    scale: float | str = Settings.scale,
    pdf: str = Settings.pdf,
    sqrt_s: float = Settings.sqrt_s,
    beams: tuple[str, str] | None = None,
    beam_energies: tuple[float, float] | None = None,
    flavour_filter: Callable[[tuple[int, ...]], bool] | None = None,
    precision: float = 0.003,
    max_points: float = 3e7,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """The cross sections in pb of variants of one process, and their covariance.

    All use the same random numbers. `transfer` may be a list, with one for each variant; the other
    options are those of `visible_cross_section`.
    """
    if not 0 < precision < 1:
        msg = f"precision {precision} must lie between 0 and 1: write 0.01 for 1%"
        raise InputError(msg)
    partons, middle = PDF(pdf), len(variants) // 2
    collider = Settings(sqrt_s=sqrt_s, beams=beams, beam_energies=beam_energies).collider
    densities = [PartonicDensity(p, partons, collider, scale, flavour_filter) for p in variants]
    peaks = reachable_peaks(variants[middle], cuts)
    transfers = transfer if isinstance(transfer, list) else [transfer] * len(variants)
    integrands = [
        Integrand(density, cuts, None if each is None else load_transfer(each), peaks)
        for density, each in zip(densities, transfers, strict=True)
    ]
    parts = [_Part(integrands, index, seed) for index in range(len(peaks))]
    while True:
        value = np.sum([part.mean for part in parts], axis=0)
        covariance = np.sum([part.covariance for part in parts], axis=0)
        is_precise = covariance[middle, middle] <= (precision * value[middle]) ** 2
        if is_precise or sum(part.points for part in parts) >= max_points:
            return value, covariance
        max(parts, key=lambda part: part.covariance[middle, middle] / part.points).sample()


class _Part:
    """One cube. Every batch is unbiased on its own grid, so the grid can keep adapting."""

    def __init__(self, integrands: Sequence[Integrand], index: int, seed: int) -> None:
        self._integrands, self._index = integrands, index
        self._rng = np.random.default_rng([abs(seed), index])
        self._grid = Grid(integrands[0].dimensions[index])
        for batches in _WARM_UP:
            for _ in range(batches):
                self._draw([integrands[len(integrands) // 2]])
            self._grid.refine()
        self.points = 0
        self._sums, self._products = np.zeros(len(integrands)), np.zeros((len(integrands),) * 2)
        for _ in range(_WARM_UP[-1]):
            self.sample()

    def sample(self) -> None:
        values = self._draw(self._integrands)
        self.points += _BATCH
        self._sums += values.sum(axis=1)
        self._products += values @ values.T
        self.mean = self._sums / self.points
        spread = self._products / self.points - np.outer(self.mean, self.mean)
        self.covariance = spread / self.points
        if self.points.bit_count() == 1 and self.points >= _WARM_UP[-1] * _BATCH:
            self._grid.refine()

    def _draw(self, integrands: Sequence[Integrand]) -> Floats:
        cube, weight, bins = self._grid.draw(self._rng, _BATCH)
        smearing = self._rng.integers(2**63)
        values = [each(self._index, cube, np.random.default_rng(smearing)) for each in integrands]
        self._grid.record(bins, weight * values[len(values) // 2])
        return weight * np.array(values)
