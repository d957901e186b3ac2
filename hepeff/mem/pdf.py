"""Parton distributions and αs from LHAPDF6 grids, without LHAPDF.

Inside a grid the values are those of LHAPDF's default log-cubic interpolation. Beyond its range in
Q, or below its smallest x, they are frozen at the edge.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.mem import _pdf_kernels as kernels

__all__ = ["DEFAULT_PDF", "PDF", "PartonLuminosity"]

DEFAULT_PDF = "NNPDF23_lo_as_0130_qed"
_SHIPPED = Path(__file__).parent / "pdfsets"
# The lower bound on x f that each value of LHAPDF's ForcePositive stands for.
_FLOORS = {0: -np.inf, 1: 0.0, 2: 1e-10}


class PDF:
    """One member of a set of parton distributions.

    Parameters
    ----------
    name
        A set in a folder of ``$LHAPDF_DATA_PATH``, or the one that ships with hepeff
        (NNPDF Collaboration, arXiv:1308.0598). ``"SET/3"`` is member 3, as in LHAPDF.
    """

    def __init__(self, name: str = DEFAULT_PDF) -> None:
        self.name = name
        set_name, slash, member = name.partition("/")
        if slash and not member.isdecimal():
            msg = f"PDF {name!r}: write SET or SET/MEMBER, and its folder in LHAPDF_DATA_PATH"
            raise InputError(msg)
        folder = _find_set(set_name)
        path = folder / f"{set_name}_{int(member or 0):04d}.dat"
        self.files = [path, folder / f"{set_name}.info"]
        try:
            header, *blocks = path.read_text(errors="replace").split("\n---")
            info = self.files[1].read_text(errors="replace")
            self._info = _read_yaml(info) | _read_yaml(header)
            self._log_x, self._log_q, self.flavours, values = _read_subgrids(blocks)
            self._floor = _FLOORS[int(self._info.get("ForcePositive", 0))]
        except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
            msg = f"PDF {name!r}: cannot read {path} as an LHAPDF6 grid: {error}"
            raise InputError(msg) from error
        self.q_min = float(np.exp(self._log_q[0]))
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
        table = self._columns([pdg])
        values = kernels.interpolate(self._log_x, self._log_q, table, x.flatten(), q.flatten())
        floor = self._floor if (pdg or 21) in self.flavours else 0.0
        return np.where((x > 0) & (x <= 1), np.maximum(values.reshape(x.shape), floor), 0.0)[()]

    def alpha_s(self, q: ArrayLike) -> Floats:
        """The strong coupling at the scale q (GeV), from the set's own table."""
        knots, padded, slope = self._alpha_s_table
        log_q = np.log(np.asarray(q, float))
        values = kernels.spline(knots, padded, log_q.flatten()).reshape(log_q.shape)
        # Below the table LHAPDF continues with a power law.
        return values * np.exp(slope * np.minimum(log_q - knots[0], 0.0))

    @functools.cached_property
    def _alpha_s_table(self) -> tuple[Floats, Floats, float]:
        if "AlphaS_Qs" not in self._info or "AlphaS_Vals" not in self._info:
            msg = f"PDF {self.name!r} has no table of alpha_s; use a fixed scale and alpha_s"
            raise InputError(msg)
        knots = np.log(np.array(self._info["AlphaS_Qs"], float))
        values = np.array(self._info["AlphaS_Vals"], float)
        second = np.argmax(knots > knots[0])
        slope = np.log(values[second] / values[0]) / (knots[second] - knots[0])
        return knots, np.pad(values, 1), slope

    def _columns(self, pdgs: Sequence[int]) -> Floats:
        known = {pdg: column for column, pdg in enumerate(self.flavours)}
        return np.ascontiguousarray(self._table[:, :, [known.get(pdg or 21, -1) for pdg in pdgs]])


class PartonLuminosity:
    """The sum of f_a(x1) f_b(x2) over each channel's initial pairs; f is the number density.

    Parameters
    ----------
    pdf
        The distributions of both beams.
    channels_initials
        For each channel its pairs of PDG codes. A pair that stands twice counts twice.
    """

    def __init__(self, pdf: PDF, channels_initials: Sequence[Sequence[tuple[int, ...]]]) -> None:
        pdgs = sorted({pdg for pairs in channels_initials for pair in pairs for pdg in pair})
        rows = [
            (channel, pdgs.index(a), pdgs.index(b))
            for channel, pairs in enumerate(channels_initials)
            for a, b in pairs
        ]
        self._log_x, self._log_q, self._table = pdf._log_x, pdf._log_q, pdf._columns(pdgs)
        self._sums = pdf._floor, np.array(rows, np.int64).reshape(-1, 3), len(channels_initials)
        self._last_scale: tuple[float, Floats] = np.nan, np.empty(0)

    def __call__(self, x1: Floats, x2: Floats, q: float | Floats) -> Floats:
        """Shape (channels, n) from float64 arrays of length n; 0 outside 0 < x < 1."""
        if x1.shape != x2.shape or (isinstance(q, np.ndarray) and q.shape != x1.shape):
            msg = "x1, x2 and an array of scales must have one length"
            raise InputError(msg)
        if isinstance(q, np.ndarray):
            return kernels.luminosity(self._log_x, self._log_q, self._table, *self._sums, x1, x2, q)
        scale, cubics = self._last_scale
        if q != scale:
            cubics = self._cubics(q)
            self._last_scale = q, cubics
        return kernels.luminosity_at_one_scale(self._log_x, cubics, *self._sums, x1, x2)

    def _cubics(self, q: float) -> Floats:
        """At one scale the spline is a cubic on each interval of ln x: four values fix it."""
        nodes = np.linspace(0, 1, 4)
        steps = np.diff(self._log_x)[:, None]
        x = np.minimum(np.exp(self._log_x[:-1, None] + steps * nodes), 1.0).ravel()
        values = kernels.interpolate(self._log_x, self._log_q, self._table, x, np.full_like(x, q))
        in_t = np.linalg.inv(np.vander(nodes, increasing=True)) @ values.reshape(len(steps), 4, -1)
        return in_t / (steps ** np.arange(4))[:, :, None]


def _find_set(name: str) -> Path:
    paths = [Path(p) for p in os.environ.get("LHAPDF_DATA_PATH", "").split(os.pathsep) if p]
    sets = {
        info.stem: info.parent
        for path in reversed([*paths, _SHIPPED])
        for info in path.glob("*/*.info")
    }
    if name not in sets:
        hint = suggest(name, sets) or "; add the folder that holds it to LHAPDF_DATA_PATH"
        msg = f"no PDF set {name!r}{hint}"
        raise InputError(msg)
    return sets[name]


def _read_yaml(text: str) -> dict[str, Any]:
    return dict(yaml.safe_load(text) or {})


def _read_subgrids(blocks: list[str]) -> tuple[Floats, Floats, tuple[int, ...], Floats]:
    """ln x, ln Q, the flavours and the values (Q, x, flavour), with the subgrids joined in Q."""
    axes, scales, values = set(), [], []
    for block in filter(str.strip, blocks):
        x, q, codes, body = (line.split() for line in block.strip().split("\n", 3))
        axes.add((tuple(map(float, x)), tuple(int(code) or 21 for code in codes)))
        scales.append(np.array(q, float))
        values.append(np.array(body, float).reshape(len(x), len(q), len(codes)).swapaxes(0, 1))
    if len(axes) != 1 or min(min(grid.shape[:2]) for grid in values) < 2:
        msg = "its subgrids must share their x knots and flavours, with two knots or more an axis"
        raise ValueError(msg)
    ((knots, flavours),) = axes
    return np.log(knots), np.log(np.concatenate(scales)), flavours, np.concatenate(values)
