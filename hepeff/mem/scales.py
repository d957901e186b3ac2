"""Scale choices, and the product of parton densities and |M|² that weights and rates share.

One scale serves for both factorisation and renormalisation.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff.errors import InputError, suggest
from hepeff.mem.beams import Beams, as_beams, positive_energy
from hepeff.mem.models.standard import DEFAULTS
from hepeff.mem.pdf import PDF, PartonLuminosity
from hepeff.mem.probing import boosted_along_z, quickest_evaluator
from hepeff.mem.process import Process

__all__ = ["SCALES", "PartonicDensity"]

# PDF sets quote αs to three decimals.
_ALPHA_S_ROUNDING = 5e-4
# Rounding may take a sum over colours below zero, by this share of the point's largest channel.
_ROUNDING = 1e-9


@kernel
def _transverse_masses(momenta: Floats, groups: Ints, count: int) -> Floats:
    """sqrt(E² - pz²) of each group of final-state legs, shape (count, n)."""
    n = momenta.shape[2]
    plus, minus = np.zeros((count, n)), np.zeros((count, n))
    for leg, group in enumerate(groups):
        e, z, forward, backward = (
            momenta[2 + leg, 0],
            momenta[2 + leg, 3],
            plus[group],
            minus[group],
        )
        for point in range(n):
            forward[point] += e[point] + z[point]
            backward[point] += e[point] - z[point]
    for group in range(count):
        for point in range(n):
            plus[group, point] = math.sqrt(max(plus[group, point] * minus[group, point], 0.0))
    return plus


def _total(rows: Floats) -> Floats:
    """Row after row; NumPy's own sum would round differently for a single point."""
    return functools.reduce(np.add, rows)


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
    return _total(_transverse_masses(momenta, np.arange(count), count))


def half_ht(process: Process, momenta: Floats) -> Floats:
    """Half of `ht`; MadGraph's choice 3."""
    return 0.5 * ht(process, momenta)


def half_hard_ht(process: Process, momenta: Floats) -> Floats:
    """Half the sum of the transverse masses before the decays."""
    return 0.5 * _total(_of_hard_particles(process, momenta))


def mean_hard_mt(process: Process, momenta: Floats) -> Floats:
    """The geometric mean of the transverse masses before the decays."""
    masses = _of_hard_particles(process, momenta)
    return masses.prod(axis=0) ** (1 / len(masses))


# Each takes momenta of shape (particles, 4, n), beams first, and returns GeV.
SCALES: dict[str, Callable[[Process, Floats], Floats]] = {
    scale.__name__: scale for scale in (partonic_energy, ht, half_ht, half_hard_ht, mean_hard_mt)
}


@kernel
def _weighted_sum(luminosity: Floats, squares: Floats, signed: bool) -> Floats:
    """Σ luminosity × |M|² over the channels; 0 without partons, whatever |M|² is there."""
    total = np.zeros(luminosity.shape[1])
    lowest, highest = np.zeros_like(total), np.zeros_like(total)
    for channel in range(len(luminosity)):
        for point in range(len(total)):
            square = squares[channel, point] if luminosity[channel, point] != 0 else 0.0
            total[point] += luminosity[channel, point] * square
            lowest[point], highest[point] = min(lowest[point], square), max(highest[point], square)
    if not signed:
        for point in range(len(total)):
            if lowest[point] < -_ROUNDING * highest[point]:
                total[point] = math.nan
    return total


class PartonicDensity:
    """Σ f_a(x1) f_b(x2) |M_ab|² over the subprocesses, with f the number density.

    A lepton beam's f is δ(1 - x), which is left to the phase space: here it counts as 1.

    Parameters
    ----------
    process
        Its initial particles must be massless: partons of a hadron beam, or a lepton beam itself.
    pdf
        Of the proton.
    beams
        A number stands for two protons with that √s in GeV.
    scale
        A number in GeV, and αs is the process's parameter; or a name in `SCALES`, and αs runs as
        in the PDF set.
    flavour_filter
        Keeps the subprocesses for whose final PDG codes it is true.
    signed
        Whether |M|² may be negative, as a plug-in's interference term is. If not, that gives NaN.
    tolerance
        The relative rounding error that the caller accepts in |M|². Single precision, which is
        twice as fast, is used if it meets this at 64 trial points. Rare points are worse (see
        `Process.evaluator`): that averages out of an integral, but not out of a difference.
    """

    def __init__(
        self,
        process: Process,
        pdf: PDF,
        beams: Beams | float,
        scale: float | str,
        flavour_filter: Callable[[tuple[int, ...]], bool] | None = None,
        *,
        signed: bool = True,
        tolerance: float = 0.0,
    ) -> None:
        if isinstance(scale, str) and scale not in SCALES:
            hint = suggest(scale, SCALES) or f"; give a number or one of {', '.join(SCALES)}"
            msg = f"no scale {scale!r}{hint}"
            raise InputError(msg)
        self.beams = beams = as_beams(beams)
        self._scale = SCALES[scale] if isinstance(scale, str) else positive_energy("scale", scale)
        pdf.check_beams(None if isinstance(scale, str) else scale)
        initials = {
            index: [a for a, b in channel.flavours if flavour_filter is None or flavour_filter(b)]
            for index, channel in enumerate(process.channels)
        }
        initials = {index: pairs for index, pairs in initials.items() if pairs}
        if not initials:
            msg = f"no subprocess of {process.string!r} has the required final flavours"
            raise InputError(msg)
        _check_initial_states(process, pdf, beams)
        if any(process.beam_masses):
            msg = f"the beams of {process.string!r} must be massless; for b quarks set mb=0"
            raise InputError(msg)
        if isinstance(scale, str):
            _check_running(process, pdf)
        self.process, self._signed = process, signed
        self._pdf, self._is_polarised = pdf, process.is_polarised
        self._luminosity = PartonLuminosity(pdf, list(initials.values()), beams)
        self._squares = quickest_evaluator(process, tuple(initials), tolerance)

    def __call__(self, momenta: Floats) -> Floats:
        """Shape (n,) from momenta (particles, 4, n), beams first; 0 outside 0 < x < 1."""
        q: float | Floats
        if isinstance(self._scale, float):
            q, alpha_s = self._scale, None
        else:
            # αs must not run into its pole, so the scale stops at the lower end of the PDFs' grid.
            q = np.maximum(self._scale(self.process, momenta), self._pdf.q_range[0])
            alpha_s = self._pdf.alpha_s(q)
        first, second = self.beams.energies
        luminosity = self._luminosity(momenta[0, 0] / first, momenta[1, 0] / second, q)
        if self._is_polarised:
            momenta = _in_partonic_frame(momenta)
        return _weighted_sum(luminosity, self._squares(momenta, alpha_s), self._signed)


def _in_partonic_frame(momenta: Floats) -> Floats:
    """Where MadGraph defines helicities when it generates events (its default ``me_frame``)."""
    with np.errstate(all="ignore"):
        return boosted_along_z(momenta, 0.5 * np.log(momenta[1, 0] / momenta[0, 0]))


def _check_initial_states(process: Process, pdf: PDF, beams: Beams) -> None:
    """Some subprocess must be possible, and a hadron must hold all that it is asked for."""
    initials = {initial for channel in process.channels for initial, _ in channel.flavours}
    for beam in (0, 1):
        if beams.is_lepton[beam]:
            initials = {pair for pair in initials if pair[beam] == beams.pdgs[beam]}
    hadrons = [beam for beam in (0, 1) if not beams.is_lepton[beam]]
    partons = {beams.in_proton(beam, pair[beam]) for pair in initials for beam in hadrons}
    if not initials:
        msg = (
            f"{process.string!r} cannot come from the beams {beams}; start it with "
            f"'{' '.join(beams.particles).replace('~', '')} >', in this order"
        )
        raise InputError(msg)
    if not partons <= {*pdf.flavours}:
        msg = (
            f"the initial particles of {process.string!r} are not partons of {pdf.name}; for "
            "lepton beams say so, as in --beams e+,e-"
        )
        raise InputError(msg)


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
