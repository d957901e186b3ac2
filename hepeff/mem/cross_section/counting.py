"""The visible cross section of reconstructed events, which are selected by counting jets."""

from dataclasses import dataclass

import numpy as np
from scipy.special import factorial

from hepeff._arrays import Floats, Ints
from hepeff.mem.cross_section.cuts import Cuts, kind_of
from hepeff.mem.process import Leg
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.detector import Detector, Kind
from hepeff.mem.transfer.effects import TYPICAL_PT, Origin


@dataclass(frozen=True)
class CountedCuts(Cuts):
    """`Cuts` under which a quark may be lost, and an extra jet may take its place.

    The event needs `min_jets` jets and `min_btags` tags, as the fitted detector model gives them.
    """

    min_jets: int = 0
    min_btags: int = 0

    def acceptance(self, leg: Leg) -> tuple[float, float]:
        return (0.0, np.inf) if _may_be_lost(leg) else super().acceptance(leg)

    def separation(self, a: Leg, b: Leg) -> float:
        may_merge = kind_of(a) == kind_of(b) and (_may_be_lost(a) or _may_be_lost(b))
        return 0.0 if may_merge else super().separation(a, b)


def _may_be_lost(leg: Leg) -> bool:
    return kind_of(leg) == "jet" and (leg.mother >= 0 or leg.mass > 0)


class Counter:
    """The chance that a parton-level event has enough jets and tags."""

    def __init__(self, cuts: CountedCuts, legs: tuple[Leg, ...], transfer: Transfer) -> None:
        self._detector = Detector(transfer, transfer.effects, cuts.jet_pt_min, cuts.jet_eta_max)
        self._jets = [n for n, leg in enumerate(legs) if kind_of(leg) == "jet"]
        self._legs, self._shape = legs, (cuts.min_jets + 1, cuts.min_btags + 1)
        extra = transfer.effects.extra_jets
        mean = 0.0 if extra is None else extra.expected(cuts.jet_pt_min, cuts.jet_eta_max)
        self._extra_rate = rate = self._detector.tag_rates(np.array([TYPICAL_PT]))[0, Origin.EXTRA]
        # The extra jets alone. The last row and column hold all that have at least so many.
        self._start = np.zeros(self._shape)
        tagged, untagged = np.indices((20, 20))
        cell = np.minimum(tagged + untagged, cuts.min_jets), np.minimum(tagged, cuts.min_btags)
        chances = _poisson(tagged, mean * rate) * _poisson(untagged, mean * (1 - rate))
        np.add.at(self._start, cell, chances)

    def __call__(self, final: Floats) -> Floats:
        """For momenta of shape (legs, 4, points)."""
        _, x, y, z = final[self._jets].transpose(1, 0, 2)
        pt = np.hypot(x, y)
        eta, counts = np.arcsinh(z / pt), self._start[..., None]
        for n, leg in enumerate(self._legs[index] for index in self._jets):
            kind, found = Kind.of({abs(pdg) for pdg in leg.pdgs}), np.ones(len(pt[n]))
            if _may_be_lost(leg):
                found = self._detector.chance_of_jet_at(pt[n], eta[n], kind)
            log_rates = np.log(self._detector.tag_rates(pt[n]))
            rate = np.exp(self._detector.log_tag_of(log_rates)[:, kind])
            with_jet = _with_jet(counts, rate)
            if radiation := self._detector.effects.radiation:
                radiates = -np.expm1(-radiation.expected(pt[n], self._detector.pt_min))
                rate = self._extra_rate + radiation.same_flavour * (rate - self._extra_rate)
                with_jet += radiates * (_with_jet(with_jet, rate) - with_jet)
            counts = (1 - found) * counts + found * with_jet
        return np.asarray(counts[-1, -1])


def _with_jet(counts: Floats, rate: Floats | float) -> Floats:
    """The chances after one more jet, which is tagged at this rate."""
    more = _added(counts, 0)
    return more + rate * (_added(more, 1) - more)


def _added(counts: Floats, axis: int) -> Floats:
    """The chances after one more along this axis, whose last entry is open-ended."""
    moved = np.zeros_like(counts).swapaxes(0, axis)
    moved[1:] = counts.swapaxes(0, axis)[:-1]
    moved[-1] += counts.swapaxes(0, axis)[-1]
    return moved.swapaxes(0, axis)


def _poisson(counts: Ints, mean: float) -> Floats:
    """Written out, since importing scipy.stats would add a third to the start of every run."""
    return np.asarray(np.exp(-mean) * mean**counts / factorial(counts))
