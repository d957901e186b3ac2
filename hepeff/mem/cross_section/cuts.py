"""The cuts that define a visible cross section."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Flags, Floats
from hepeff.mem.events.objects import Selection
from hepeff.mem.particles import B_QUARK, JETS, LEPTONS, PHOTON
from hepeff.mem.process import Leg
from hepeff.mem.transfer.base import Transfer

_KINDS = {**dict.fromkeys(JETS, "jet"), **dict.fromkeys(LEPTONS, "lepton"), PHOTON: "photon"}


@dataclass(frozen=True)
class Cuts(Selection):
    """A `Selection` that every jet, electron, muon and photon must pass. Other legs are not cut.

    Attributes
    ----------
    overlap
        The least ΔR between a jet and a lepton or photon, and between a lepton and a photon.
    jet_separation, lepton_separation
        The least ΔR between two jets, and between two leptons or two photons.
    lepton_mass_min
        The least mass of two leptons, in GeV.
    widths
        The resonances of the string lie within this many widths of their mass, as with MadGraph's
        ``bwcutoff``; may be infinite.
    rapidity
        Use the rapidity instead of η, as MadGraph does. They differ only for b quarks.
    """

    jet_separation: float = 0.4
    lepton_separation: float = 0.0
    lepton_mass_min: float = 0.0
    widths: float = 15.0
    rapidity: bool = False

    def acceptance(self, leg: Leg) -> tuple[float, float]:
        """The least pT and the largest |η| of a leg."""
        if not (kind := kind_of(leg)):
            return 0.0, math.inf
        return getattr(self, f"{kind}_pt_min"), getattr(self, f"{kind}_eta_max")

    def separation(self, a: Leg, b: Leg) -> float:
        if kind_of(a) != kind_of(b):
            return self.overlap
        return self.jet_separation if kind_of(a) == "jet" else self.lepton_separation


def kind_of(leg: Leg) -> str | None:
    return _KINDS.get(abs(leg.pdgs[0]))


def passes(
    cuts: Cuts,
    legs: tuple[Leg, ...],
    final: Floats,
    transfer: Transfer | None,
    rng: np.random.Generator,
) -> Flags:
    """Which points pass; `final` is (legs, 4, n). Jets are smeared at fixed mass and direction."""
    passed = np.ones(final.shape[2], bool)
    seen = []
    for leg, momentum in zip(legs, final, strict=True):
        if not kind_of(leg):
            continue
        e, x, y, z = momentum
        pt = np.sqrt(x * x + y * y)
        eta, direction = np.arcsinh(z / pt), np.array([x, y]) / pt
        if transfer is not None and kind_of(leg) == "jet":
            e = np.maximum(transfer.rvs(e, eta, abs(leg.pdgs[0]) == B_QUARK, rng), leg.mass)
            stretch = np.sqrt((e * e - leg.mass**2) / (pt * pt + z * z))
            pt, z = stretch * pt, stretch * z
        if cuts.rapidity:
            eta = np.arcsinh(z / np.hypot(pt, leg.mass))
        pt_min, eta_max = cuts.acceptance(leg)
        passed &= (pt > pt_min) & (np.abs(eta) <= eta_max)
        seen.append((leg, pt, eta, direction))
    for (a, pt_a, eta_a, u), (b, pt_b, eta_b, v) in itertools.combinations(seen, 2):
        cosine = np.clip(u[0] * v[0] + u[1] * v[1], -1, 1)
        if least := cuts.separation(a, b):
            passed &= (eta_a - eta_b) ** 2 + np.arccos(cosine) ** 2 >= least**2
        if cuts.lepton_mass_min and kind_of(a) == kind_of(b) == "lepton":
            passed &= 2 * pt_a * pt_b * (np.cosh(eta_a - eta_b) - cosine) >= cuts.lepton_mass_min**2
    return passed
