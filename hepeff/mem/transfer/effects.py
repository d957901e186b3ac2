"""What a detector does to an event beside smearing the jets' energies.

Each part is a small normalised model with a few coefficients, which `fit_transfer` determines and
the file stores. None of them knows a process: they depend on single objects and their neighbours.
Momenta are in GeV, and all arguments broadcast. docs/detector.md has the formulas.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Self

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import log_expit

from hepeff._arrays import Floats, Ints
from hepeff.mem.particles import ELECTRON, MUON, PHOTON

# A parabola in `pt_coordinate` stays constant outside this range.
PT_RANGE = (15.0, 400.0)
# Two jets may stem from one parton if their ΔR is less. Beyond it, the simulation shows no more
# pairs than chance gives.
SPLIT_REACH = 1.2
# The width in η of the edge of the acceptance: about the resolution of a jet's direction.
ETA_EDGE = 0.05
SPECIES = {ELECTRON: "electron", MUON: "muon", PHOTON: "photon"}

Coefficient = Annotated[float, Field(gt=-50, lt=50)]
Positive = Annotated[float, Field(gt=0, lt=1e4)]
Parabola = tuple[Coefficient, Coefficient, Coefficient]


class Origin(IntEnum):
    """What made a jet.

    A parton that radiates can make two. As a response, `SPLIT` and `SPLIT_B` stand for their sum,
    and as a tag for the softer one. An `EXTRA` jet has no parton of the hard process.
    """

    LIGHT = 0
    B = 1
    CHARM = 2
    GLUON = 3
    SPLIT = 4
    SPLIT_B = 5
    EXTRA = 6

    @property
    def key(self) -> str:
        """Its name in files."""
        return self.name.lower()


def pt_coordinate(pt: ArrayLike, pt_range: tuple[float, float] = PT_RANGE) -> Floats:
    """Map ln pT from `pt_range` onto [−1, 1], and clip it there."""
    low, high = pt_range
    return np.asarray(2 * np.log(np.clip(pt, low, high) / low) / np.log(high / low) - 1)


def quadrature(low: ArrayLike, high: ArrayLike, order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights, along a new last axis."""
    nodes, weights = leggauss(order)
    half = 0.5 * np.subtract(high, low)[..., None]
    return np.asarray(low)[..., None] + half * (nodes + 1), half * weights


def _parabola(coefficients: Sequence[float] | Floats, x: Floats) -> Floats:
    return coefficients[0] + x * (coefficients[1] + x * coefficients[2])


class Part(BaseModel):
    """A record that checks its values, and can be compared and hashed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Tagging(Part):
    """The probability of a b tagger's answer, by the jet's origin and measured pT.

    The answer is a level: the number of `edges` that the score exceeds. A working point has two
    levels. This is a continuation-ratio model: `logits[origin][k]` is the parabola for the logit of
    P(level > k | level ≥ k).
    """

    edges: Annotated[tuple[float, ...], Field(min_length=1, max_length=64)]
    logits: tuple[tuple[Parabola, ...], ...]

    @model_validator(mode="after")
    def _has_every_level(self) -> Self:
        shape = [len(self.edges)] * len(Origin)
        if list(map(len, self.logits)) != shape or np.any(np.diff(self.edges) <= 0):
            msg = f"it needs rising edges, and for each of {len(Origin)} origins one logit an edge"
            raise ValueError(msg)
        return self

    def level(self, score: ArrayLike) -> Ints:
        return np.asarray(np.searchsorted(self.edges, np.asarray(score, dtype=np.float64)))

    def log_probability(self, score: ArrayLike, pt: ArrayLike) -> Floats:
        """ln P(the score's level), with the origins along a new last axis."""
        logit = _parabola(np.transpose(self.logits), pt_coordinate(pt)[..., None, None])
        passed = self.level(score)[..., None, None] - np.arange(len(self.edges))[:, None]
        return np.sum(log_expit(np.where(passed > 0, logit, -logit)) * (passed >= 0), axis=-2)


class Losses(Part):
    """The chance that a parton makes no jet of its own, although it would pass the cuts.

    Attributes
    ----------
    light, b
        The logit of the chance that an isolated parton makes a jet, in the parton's pT.
    radius
        The ΔR at which two partons end in one jet half of the time.
    """

    light: Parabola
    b: Parabola
    radius: Annotated[float, Field(gt=0, lt=2)]

    def log_found(self, pt: ArrayLike, is_b: ArrayLike) -> Floats:
        x = pt_coordinate(pt)
        return np.asarray(log_expit(np.where(is_b, _parabola(self.b, x), _parabola(self.light, x))))

    def merging(self, distance: ArrayLike) -> Floats:
        """The chance that two partons at this ΔR end in one jet."""
        return np.asarray(1 / (1 + np.divide(distance, self.radius) ** 8))


class ExtraJets(Part):
    """Jets of no parton of the hard process, as a Poisson process.

    With x = `pt_coordinate`, ln d³N / (d ln pT dη dφ) = `spectrum`(x) − (a + b x) η², where a and b
    are `narrowing`. Above `PT_RANGE` it falls on as 1/pT⁴, as jet spectra do.
    """

    spectrum: Parabola
    narrowing: tuple[Coefficient, Coefficient]

    def log_density(self, pt: ArrayLike, eta: ArrayLike) -> Floats:
        """ln d³N / (dpT dη dφ), which is also the density in (E, θ, φ) of a massless jet."""
        x, beyond = pt_coordinate(pt), np.log(np.maximum(np.divide(pt, PT_RANGE[1]), 1))
        forward = (self.narrowing[0] + self.narrowing[1] * x) * np.square(eta)
        return np.asarray(_parabola(self.spectrum, x) - forward - 4 * beyond - np.log(pt))

    def expected(self, pt_min: float, eta_max: float) -> float:
        """The mean number in an event."""
        log_pt, steps = quadrature(np.log(max(pt_min, 1.0)), np.log(10 * PT_RANGE[1]), 48)
        eta, widths = quadrature(0.0, eta_max, 8)
        density = np.exp(self.log_density(np.exp(log_pt)[:, None], eta) + log_pt[:, None])
        return float(4 * np.pi * steps @ density @ widths)


class Splitting(Part):
    """Radiation that takes part of a parton's energy into a second jet nearby.

    The softer jet has the share z of the two jets' pT, at a distance ΔR. Against a single jet of
    that pT, the odds per d ln z d ln ΔR are exp(`slopes` · (1, ln z, ln ΔR, ln² ΔR, x, is_b)), with
    x = `pt_coordinate`. No two jets are closer than `least_distance`.
    """

    slopes: Annotated[tuple[Coefficient, ...], Field(min_length=6, max_length=6)]
    least_distance: Annotated[float, Field(gt=0, lt=SPLIT_REACH)]

    def log_odds(self, pt: ArrayLike, z: ArrayLike, distance: ArrayLike, is_b: ArrayLike) -> Floats:
        constant, soft, wide, wider, hard, heavy = self.slopes
        angle = np.log(np.maximum(distance, self.least_distance))
        shape = soft * np.log(z) + angle * (wide + wider * angle)
        return np.asarray(constant + shape + hard * pt_coordinate(pt) + np.multiply(heavy, is_b))

    def log_single(self, pt: ArrayLike, is_b: ArrayLike, pt_min: float) -> Floats:
        """ln of the chance that no second jet passes `pt_min`: −ln(1 + ∫ odds)."""
        least_z = np.clip(np.divide(pt_min, pt), 1e-3, 0.5)
        log_z, steps = quadrature(np.log(least_z), np.log(0.5), 4)
        angle, widths = quadrature(np.log(self.least_distance), np.log(SPLIT_REACH), 8)
        # The odds are a product, so the two integrals can be done one after the other.
        at_one = self.log_odds(pt, 1.0, 1.0, is_b)
        over_z = np.sum(steps * np.exp(self.slopes[1] * log_z), axis=-1)
        over_angle = widths @ np.exp(angle * (self.slopes[2] + self.slopes[3] * angle))
        return -np.log1p(np.exp(at_one) * over_z * over_angle)

    def log_density(
        self, pt: ArrayLike, z: ArrayLike, distance: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        """The odds per dpT dη dφ of the softer jet, at a fixed sum of the two."""
        area = 2 * np.pi * np.maximum(distance, self.least_distance) ** 2
        return self.log_odds(pt, z, distance, is_b) - np.log(np.multiply(z, pt) * area)


class MissingMomentum(Part):
    """The missing momentum is the neutrinos' pT, a share of what the jets have missed, and noise.

    Attributes
    ----------
    jet_share, lost_share
        That share, of the difference between a parton and its jet, and of a parton without a jet.
        The rest has gone into other particles, which the missing momentum has counted.
    floor, stochastic
        The noise has the width √(floor² + stochastic² HT), with HT the sum of the jets' pT.
    dof
        The degrees of freedom of its Student's t distribution, in two dimensions.
    """

    jet_share: Annotated[float, Field(ge=0, le=1)]
    lost_share: Annotated[float, Field(ge=0, le=1)]
    floor: Positive
    stochastic: Annotated[float, Field(ge=0, lt=100)]
    dof: Positive

    def width(self, ht: ArrayLike) -> Floats:
        return np.asarray(np.sqrt(self.floor**2 + np.multiply(self.stochastic**2, ht)))

    def log_density(self, noise: ArrayLike, ht: ArrayLike) -> Floats:
        """ln of the density in the plane, at a noise of this size."""
        variance = self.width(ht) ** 2
        tail = np.log1p(np.square(noise) / (self.dof * variance))
        return -(self.dof / 2 + 1) * tail - np.log(2 * np.pi * variance)


class Resolutions(Part):
    """ln(σ_E / E) of the Gaussian core is a + b x + c η², with x = `pt_coordinate`."""

    electron: Parabola | None = None
    muon: Parabola | None = None
    photon: Parabola | None = None

    def width(self, pdg: ArrayLike, pt: ArrayLike, eta: ArrayLike) -> Floats:
        """σ_E / E; zero for a species that was not fitted."""
        x, found = pt_coordinate(pt), np.zeros(np.broadcast(pdg, pt, eta).shape)
        for code, name in SPECIES.items():
            if fitted := getattr(self, name):
                width = np.exp(fitted[0] + fitted[1] * x + fitted[2] * np.square(eta))
                found = np.where(np.abs(pdg) == code, width, found)
        return found


class Effects(Part):
    """The parts that the simulation could determine. For the others the weights take constants."""

    working_point: Tagging | None = None
    score: Tagging | None = None
    losses: Losses | None = None
    extra_jets: ExtraJets | None = None
    splitting: Splitting | None = None
    missing_momentum: MissingMomentum | None = None
    resolutions: Resolutions | None = None
