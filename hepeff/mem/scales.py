"""Scale choices, and the product of parton densities and |M|² that weights and rates share.

One scale serves for both factorisation and renormalisation.
"""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff.errors import InputError, suggest
from hepeff.mem.models.standard import DEFAULTS
from hepeff.mem.pdf import PDF, PartonLuminosity
from hepeff.mem.probing import boosted_along_z
from hepeff.mem.process import Process

__all__ = ["SCALES", "PartonicDensity"]

# PDF sets quote αs to three decimals.
_ALPHA_S_ROUNDING = 5e-4
# A sum over helicities and colours may round to this share of its neighbours below zero.
_ROUNDING = 1e-9


@kernel
def _transverse_masses(momenta: Floats, groups: Ints, count: int) -> Floats:
    """sqrt(E² - pz²) of each group of final-state legs, shape (count, n)."""
    masses = np.zeros((count, momenta.shape[2]))
    for group in range(count):
        for point in range(momenta.shape[2]):
            e = z = 0.0
            for leg in range(len(groups)):
                if groups[leg] == group:
                    e += momenta[2 + leg, 0, point]
                    z += momenta[2 + leg, 3, point]
            masses[group, point] = math.sqrt(max((e - z) * (e + z), 0.0))
    return masses


def _of_hard_particles(process: Process, momenta: Floats) -> Floats:
    first = list(range(len(process.legs)))
    for resonance in process.resonances:
        for leg in resonance.legs:
            first[leg] = resonance.legs[0]
    starts = sorted(set(first))
    return _transverse_masses(momenta, np.array([starts.index(leg) for leg in first]), len(starts))


def partonic_energy(process: Process, momenta: Floats) -> Floats:
    """sqrt(ŝ); MadGraph's dynamical_scale_choice 4."""
    return 2 * np.sqrt(np.maximum(momenta[0, 0] * momenta[1, 0], 0.0))


def ht(process: Process, momenta: Floats) -> Floats:
    """The sum of the transverse masses after all decays; MadGraph's choice 2."""
    count = len(process.legs)
    return _transverse_masses(momenta, np.arange(count), count).cumsum(axis=0)[-1]


def half_ht(process: Process, momenta: Floats) -> Floats:
    """Half of `ht`; MadGraph's choice 3."""
    return 0.5 * ht(process, momenta)


def half_hard_ht(process: Process, momenta: Floats) -> Floats:
    """Half the sum of the transverse masses before the decays."""
    return 0.5 * _of_hard_particles(process, momenta).cumsum(axis=0)[-1]


def mean_hard_mt(process: Process, momenta: Floats) -> Floats:
    """The geometric mean of the transverse masses before the decays."""
    masses = _of_hard_particles(process, momenta)
    return masses.prod(axis=0) ** (1 / len(masses))


# Each takes momenta of shape (particles, 4, n), beams first, and returns GeV.
SCALES: dict[str, Callable[[Process, Floats], Floats]] = {
    scale.__name__: scale for scale in (partonic_energy, ht, half_ht, half_hard_ht, mean_hard_mt)
}


@kernel
def _fractions(momenta: Floats, beam_energy: float) -> tuple[Floats, Floats]:
    x1, x2 = np.empty(momenta.shape[2]), np.empty(momenta.shape[2])
    for point in range(len(x1)):
        x1[point] = momenta[0, 0, point] / beam_energy
        x2[point] = momenta[1, 0, point] / beam_energy
    return x1, x2


@kernel
def _weighted_sum(luminosity: Floats, squares: Floats, signed: bool) -> Floats:
    """Without partons the answer is 0, whatever |M|² made of such momenta."""
    total, size = np.zeros(luminosity.shape[1]), 0.0
    for channel in range(len(luminosity)):
        for point in range(len(total)):
            if luminosity[channel, point] != 0:
                total[point] += luminosity[channel, point] * squares[channel, point]
                size = max(size, squares[channel, point])
    if not signed:
        for channel in range(len(luminosity)):
            for point in range(len(total)):
                if luminosity[channel, point] != 0 and squares[channel, point] < -_ROUNDING * size:
                    total[point] = math.nan
    return total


class PartonicDensity:
    """Σ f_a(x1) f_b(x2) |M_ab|² over the subprocesses, with f the number density.

    Parameters
    ----------
    process
        Its beams must be massless partons.
    pdf
        Of both protons.
    sqrt_s
        The collision energy in GeV.
    scale
        A number in GeV, and αs is the process's parameter; or a name in `SCALES`, and αs runs as
        in the PDF set.
    flavour_filter
        Keeps the subprocesses for whose final PDG codes it is true.
    signed
        Whether |M|² may be negative, as a plug-in's interference term is. If not, that gives NaN.
    """

    def __init__(
        self,
        process: Process,
        pdf: PDF,
        sqrt_s: float,
        scale: float | str,
        flavour_filter: Callable[[tuple[int, ...]], bool] | None = None,
        *,
        signed: bool = True,
    ) -> None:
        if isinstance(scale, str) and scale not in SCALES:
            hint = suggest(scale, SCALES) or f"; give a number or one of {', '.join(SCALES)}"
            msg = f"no scale {scale!r}{hint}"
            raise InputError(msg)
        _check_energy("sqrt_s", sqrt_s)
        self._scale = SCALES[scale] if isinstance(scale, str) else _check_energy("scale", scale)
        pdf.check_beams(None if isinstance(scale, str) else scale)
        initials = {
            index: [a for a, b in channel.flavours if flavour_filter is None or flavour_filter(b)]
            for index, channel in enumerate(process.channels)
        }
        initials = {index: pairs for index, pairs in initials.items() if pairs}
        if not initials:
            msg = f"no subprocess of {process.string!r} has the required final flavours"
            raise InputError(msg)
        if not {pdg for pairs in initials.values() for pair in pairs for pdg in pair} <= {
            *pdf.flavours
        }:
            msg = f"the beams of {process.string!r} are not partons of {pdf.name}"
            raise InputError(msg)
        if any(process.beam_masses):
            msg = f"the beams of {process.string!r} must be massless; for b quarks set mb=0"
            raise InputError(msg)
        if isinstance(scale, str):
            _check_running(process, pdf)
        self.process, self.sqrt_s, self._signed = process, float(sqrt_s), signed
        self._pdf = pdf
        self._luminosity = PartonLuminosity(pdf, list(initials.values()))
        self._squares = process.evaluator(tuple(initials))

    def __call__(self, momenta: Floats) -> Floats:
        """Shape (n,) from momenta (particles, 4, n), beams first; 0 outside 0 < x < 1."""
        q: float | Floats
        if isinstance(self._scale, float):
            q, alpha_s = self._scale, None
        else:
            # αs must not run into its pole, so the scale stops at the lower end of the PDFs' grid.
            q = np.maximum(self._scale(self.process, momenta), self._pdf.q_range[0])
            alpha_s = self._pdf.alpha_s(q)
        luminosity = self._luminosity(*_fractions(momenta, self.sqrt_s / 2), q)
        if self.process.is_polarised:
            momenta = _in_partonic_frame(momenta)
        return _weighted_sum(luminosity, self._squares(momenta, alpha_s), self._signed)


def _in_partonic_frame(momenta: Floats) -> Floats:
    """Where MadGraph defines helicities when it generates events (its default ``me_frame``)."""
    with np.errstate(all="ignore"):
        return boosted_along_z(momenta, 0.5 * np.log(momenta[1, 0] / momenta[0, 0]))


def _check_running(process: Process, pdf: PDF) -> None:
    """A value of αs that the user has set must be the one from which the PDF set runs."""
    running = float(pdf.alpha_s(DEFAULTS["mz"]))
    given = process.given.get("alpha_s", running)
    if abs(given - running) > _ALPHA_S_ROUNDING:
        msg = (
            f"with a dynamical scale, alpha_s runs as in the PDF set, from {running:.3f} at the Z "
            f"mass, so alpha_s={given:g} would have no effect: drop one of the two"
        )
        raise InputError(msg)


def _check_energy(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        msg = f"{name} must be a positive number of GeV, not {value!r}"
        raise InputError(msg)
    return float(value)
