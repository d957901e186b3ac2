"""Parton distributions and αs from LHAPDF6 grids, without LHAPDF.

The values are those of LHAPDF 6.5: its log-cubic interpolation within a grid, and the set's own
extrapolator beyond it. What is not implemented here is refused.
"""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats
from hepeff._lanes.core import LANES
from hepeff.errors import InputError
from hepeff.mem import _pdf_kernels as kernels
from hepeff.mem._pdf_continuation import continued
from hepeff.mem._pdf_files import find_member, read_member
from hepeff.mem.beams import PROTON, Beams

__all__ = ["DEFAULT_PDF", "PDF", "PartonLuminosity"]

DEFAULT_PDF = "NNPDF23_lo_as_0130_qed"
# A lepton beam enters the kernels as a parton with this code, whose x and x f are both this number.
_LEPTON, _LEPTON_X = -1000, 0.5
# The lower bound on x f that each value of LHAPDF's ForcePositive stands for.
_FLOORS = {"0": -np.inf, "1": 0.0, "2": 1e-10}


class PDF:
    """One member of a set of parton distributions.

    Parameters
    ----------
    name
        A set in a folder of ``$LHAPDF_DATA_PATH`` (if that is unset, ``$LHAPATH``), or the one
        that ships with hepeff (NNPDF Collaboration, arXiv:1308.0598). ``"SET/3"`` is member 3.

    Attributes
    ----------
    x_range, q_range
        The ends of the grid; Q is in GeV.
    """

    def __init__(self, name: str = DEFAULT_PDF) -> None:
        self.name, self.files = name, find_member(name)
        self._info, (self._x, self._q, self.flavours, values) = read_member(name, self.files)
        self._choice("Format", ["lhagrid1"])
        self._choice("Interpolator", ["logcubic"])
        self._extrapolator = self._choice("Extrapolator", ["continuation", "nearest", "error"])
        self._floor = _FLOORS[self._choice("ForcePositive", _FLOORS)]
        self._log_x, self._log_q = (kernels.Axis.of(np.log(k)) for k in (self._x, self._q))
        self.x_range, self.q_range = ((float(k[0]), float(k[-1])) for k in (self._x, self._q))
        # The last column stays zero, for the flavours that the set lacks.
        self._table = np.pad(values, ((1, 1), (1, 1), (0, 1)))

    def __repr__(self) -> str:
        return f"PDF({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return PDF, (self.name,)

    def xf(self, pdg: int, x: ArrayLike, q: ArrayLike) -> Floats:
        """x times the number density at the scale q (GeV); 0 outside 0 < x <= 1.

        `x` and `q` broadcast. A flavour that the set lacks gives 0.
        """
        x, q = np.broadcast_arrays(np.asarray(x, float), np.asarray(q, float))
        is_physical = (x > 0) & (x <= 1)
        found = np.zeros(x.shape)
        if (pdg or 21) in self.flavours:
            values = self._values(self._columns([pdg]), x[is_physical], q[is_physical])
            if np.isnan(values[:, 0]).any():
                self._refuse_range()
            found[is_physical] = values[:, 0]
        return found[()]

    def alpha_s(self, q: ArrayLike) -> Floats:
        """The strong coupling at the scale q (GeV), from the set's own table."""
        log_q = np.log(np.asarray(q, float))
        # Below the table LHAPDF continues with a power law.
        return kernels.spline(*self._alpha_s_table, log_q.ravel()).reshape(log_q.shape)[()]

    def check_beams(self, scale: float | None) -> None:
        """Refuse a set that cannot stand for proton beams, at this scale if it is fixed."""
        if (particle := self._info.get("Particle", str(PROTON))) != str(PROTON):
            msg = (
                f"PDF {self.name!r} has Particle: {particle}, but hepeff needs a set of the proton "
                f"({PROTON}), from which it also takes the antiproton"
            )
            raise InputError(msg)
        is_inside = scale is None or self.q_range[0] <= scale <= self.q_range[1]
        if self._extrapolator == "error" and not is_inside:
            self._refuse_range()

    @functools.cached_property
    def _alpha_s_table(self) -> tuple[kernels.Axis, Floats, float]:
        cure = "use a fixed scale and alpha_s"
        self._choice("AlphaS_Type", ["ipol"], cure)
        try:
            q, values = (np.array(self._info[f"AlphaS_{key}"], float) for key in ("Qs", "Vals"))
            is_table = q.ndim == 1 and q.shape == values.shape and len(q) > 1
        except (KeyError, TypeError, ValueError):
            is_table = False
        # A knot may stand twice, at a threshold.
        if not (is_table and np.all(np.diff(q) >= 0) and q[-1] > q[-2] and min(*q, *values) > 0):
            msg = (
                f"PDF {self.name!r}: AlphaS_Qs and AlphaS_Vals must be lists of positive numbers "
                f"of one length, with Q rising; repair {self.files[1]}, or {cure}"
            )
            raise InputError(msg)
        knots = np.log(q)
        second = np.argmax(knots > knots[0])
        slope = np.log(values[second] / values[0]) / (knots[second] - knots[0])
        return kernels.Axis.of(knots), np.pad(values, 1), slope

    def _choice(self, key: str, known: Collection[str], cure: str = "choose another set") -> str:
        if (value := str(self._info[key]).lower()) not in known:
            msg = f"PDF {self.name!r} has {key}: {value}, and hepeff has only {', '.join(known)}; "
            raise InputError(msg + cure)
        return value

    def _refuse_range(self) -> NoReturn:
        msg = (
            f"PDF {self.name!r} (Extrapolator: {self._extrapolator}) has no value at this point; "
            f"its grid spans x in {self.x_range} and Q in {self.q_range} GeV"
        )
        raise InputError(msg)

    def _columns(self, pdgs: Sequence[int]) -> Floats:
        """The table of these flavours, filled up with columns of zeros to whole lanes."""
        known = {pdg: column for column, pdg in enumerate(self.flavours)}
        columns = [known.get(pdg or 21, -1) for pdg in pdgs] + [-1] * (-len(pdgs) % LANES)
        return np.ascontiguousarray(self._table[:, :, columns])

    def _frozen(self, table: Floats, x: Floats, q: Floats) -> Floats:
        """x f of shape (points, columns), held constant beyond the edges of the grid."""
        with np.errstate(all="ignore"):
            return kernels.interpolate(self._log_x, self._log_q, table, x, np.log(q))

    def _is_inside(self, x: Floats, q: Floats) -> Flags:
        return (x >= self._x[0]) & (x <= self._x[-1]) & (q >= self._q[0]) & (q <= self._q[-1])

    def _values(self, table: Floats, x: Floats, q: Floats) -> Floats:
        """x f of shape (points, flavours) for 0 < x <= 1; NaN where LHAPDF would raise an error."""
        frozen = functools.partial(self._frozen, table)
        values, outside = frozen(x, q), ~self._is_inside(x, q)
        if self._extrapolator == "error":
            values[outside] = np.nan
        elif self._extrapolator == "continuation" and outside.any():
            values[outside] = continued(frozen, self._x, self._q, x[outside], q[outside])
        values[~(q >= 0)] = np.nan
        return np.maximum(values, self._floor)


class PartonLuminosity:
    """The sum of f_a(x1) f_b(x2) over each channel's initial pairs; f is the number density.

    Parameters
    ----------
    pdf
        The distributions of the proton.
    channels_initials
        For each channel its pairs of PDG codes. A pair that stands twice counts twice.
    beams
        By default two protons. An antiproton has the charge-conjugate distributions. A lepton's
        f is δ(1 - x), which is left to the phase space: here it is 1, whatever x.
    """

    def __init__(
        self,
        pdf: PDF,
        channels_initials: Sequence[Sequence[tuple[int, ...]]],
        beams: Beams | None = None,
    ) -> None:
        self._pdf, self._beams = pdf, (beams := beams or Beams())
        leptons = [beam for beam in (0, 1) if beams.is_lepton[beam]]
        channels = [
            [pair for pair in pairs if all(pair[beam] == beams.pdgs[beam] for beam in leptons)]
            for pairs in channels_initials
        ]
        partons = [
            [
                _LEPTON if beam in leptons else beams.in_proton(beam, pair[beam])
                for pairs in channels
                for pair in pairs
            ]
            for beam in (0, 1)
        ]
        pdgs = sorted({*partons[0], *partons[1]})
        first, second = (np.searchsorted(pdgs, side) for side in partons)
        self._pairs = kernels.Pairs(first, second, np.cumsum([len(pairs) for pairs in channels]))
        self._table, self._lepton = pdf._columns(pdgs), np.flatnonzero(np.equal(pdgs, _LEPTON))
        self._table[:, :, self._lepton] = _LEPTON_X
        self._last_scale: tuple[float, Floats] = np.nan, np.empty(0)

    def __call__(self, x1: Floats, x2: Floats, q: float | Floats) -> Floats:
        """Shape (channels, n) from float64 arrays of length n; 0 unless a hadron's 0 < x < 1.

        It is NaN beyond the grid of a set that does not extrapolate there.
        """
        if x1.shape != x2.shape or (isinstance(q, np.ndarray) and q.shape != x1.shape):
            msg = "x1, x2 and an array of scales must have one length"
            raise InputError(msg)
        pdf = self._pdf
        if len(self._lepton):
            x1, x2 = np.where(np.reshape(self._beams.is_lepton, (2, 1)), _LEPTON_X, [x1, x2])
        if isinstance(q, np.ndarray) or not pdf.q_range[0] <= q <= pdf.q_range[1]:
            with np.errstate(all="ignore"):
                table, log_q = self._table, np.log(np.broadcast_to(q, x1.shape))
        else:
            if q != self._last_scale[0]:
                self._last_scale = q, self._cubics(q)
            table, log_q = self._last_scale[1], np.empty(0)
        out, beyond = kernels.luminosity(
            pdf._log_x, pdf._log_q, table, pdf._floor, self._pairs, x1, x2, log_q
        )
        if len(beyond):
            scales = np.broadcast_to(q, x1.shape)[beyond]
            out[:, beyond] = self._extrapolated(x1[beyond], x2[beyond], scales)
        return out

    def _extrapolated(self, x1: Floats, x2: Floats, q: Floats) -> Floats:
        first, second = (self._pdf._values(self._table, x, q).T / x for x in (x1, x2))
        first[self._lepton] = second[self._lepton] = 1.0
        a, b, ends = self._pairs
        out = np.zeros((len(ends), len(q)))
        np.add.at(out, np.searchsorted(ends, np.arange(len(a)), "right"), first[a] * second[b])
        return out

    def _cubics(self, q: float) -> Floats:
        """At one scale the spline is a cubic on each interval of ln x: four values fix it."""
        nodes = np.linspace(0, 1, 4)
        knots = self._pdf._log_x.knots
        steps = np.diff(knots)[:, None]
        x = np.minimum(np.exp(knots[:-1, None] + steps * nodes), 1.0).ravel()
        values = self._pdf._frozen(self._table, x, np.full_like(x, q))
        in_t = np.linalg.inv(np.vander(nodes, increasing=True)) @ values.reshape(len(steps), 4, -1)
        return in_t / (steps ** np.arange(4))[:, :, None]
