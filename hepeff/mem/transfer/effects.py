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
from pydantic import Field, model_validator
from scipy.special import log_expit

from hepeff._arrays import Floats, Ints
from hepeff.kinematics.four_vectors import mass
from hepeff.mem.particles import ELECTRON, MUON, PHOTON
from hepeff.mem.transfer.parts import PT_RANGE, Coefficient, Part, Positive, pt_coordinate
from hepeff.mem.transfer.radiation import Radiation

# A single figure for a curve is its value here.
TYPICAL_PT = 60
# The width in η of the edge of the acceptance: about the resolution of a jet's direction.
ETA_EDGE = 0.05
# A jet with a smaller ln(m / pT) is one particle, or was stored without a mass.
LEAST_LOG_MASS = -4.0
# ln of the height of Student's t distribution with four degrees of freedom.
_LOG_T4 = np.log(3 / 8)
SPECIES = {ELECTRON: "electron", MUON: "muon", PHOTON: "photon"}

Parabola = tuple[Coefficient, Coefficient, Coefficient]


class Origin(IntEnum):
    """What made a jet. An `EXTRA` jet has no parton of the hard process."""

    LIGHT = 0
    B = 1
    CHARM = 2
    GLUON = 3
    EXTRA = 4

    @property
    def key(self) -> str:
        """Its name in files."""
        return self.name.lower()


def log_mass_ratio(p: Floats) -> Floats:
    """ln(m / pT) of momenta (..., 4)."""
    return np.asarray(np.log(np.maximum(mass(p) / np.hypot(p[..., 1], p[..., 2]), 1e-9)))


def quadrature(low: ArrayLike, high: ArrayLike, order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights, along a new last axis."""
    nodes, weights = leggauss(order)
    half = 0.5 * np.subtract(high, low)[..., None]
    return np.asarray(low)[..., None] + half * (nodes + 1), half * weights


def log_student(radius: ArrayLike, width: Floats, dof: Floats | float) -> Floats:
    """ln of Student's t density in a plane; an infinite `dof` gives the Gaussian."""
    dof = np.minimum(dof, 1e15)
    tail = np.log1p(np.square(radius) / (dof * width**2))
    return np.asarray(-(dof / 2 + 1) * tail - np.log(2 * np.pi * width**2))


def _parabola(coefficients: Sequence[float] | Sequence[Floats] | Floats, x: Floats) -> Floats:
    return coefficients[0] + x * (coefficients[1] + x * coefficients[2])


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

    It has then merged into another jet, or been lost in a lepton's cone or in soft particles. The
    parabolas are the logit of the chance that it does make one, in the parton's pT.
    """

    light: Parabola
    b: Parabola

    def log_found(self, pt: ArrayLike, is_b: ArrayLike) -> Floats:
        own = [np.where(is_b, b, light) for b, light in zip(self.b, self.light, strict=True)]
        return -np.log1p(np.exp(-_parabola(own, pt_coordinate(pt))))


class ExtraJets(Part):
    """Jets that are unrelated to the partons of the hard process, as a Poisson process.

    With x = `pt_coordinate`, ln d³N / (d ln pT dη dφ) = `spectrum`(x) − (a + b x) η², where a and b
    are `narrowing`. Above `PT_RANGE` it falls on as 1/pT⁴, as jet spectra do. That is the density
    between the other jets, whose cones have `covered` this share of the area in the simulation.
    """

    spectrum: Parabola
    narrowing: tuple[Coefficient, Coefficient]
    covered: Annotated[float, Field(ge=0, lt=1)] = 0.0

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
        return float((1 - self.covered) * 4 * np.pi * steps @ density @ widths)


class JetMasses(Part):
    """A jet's mass is larger if it comes from a gluon, or if its parton has radiated.

    u = ln(m / pT) has Student's t distribution. For each origin, its mean is
    c₀ + c₁ x + c₂ x² + c₃ r, and the logarithm of its width c₄ + c₅ x, with x = `pt_coordinate` and
    r = ln(E_jet / E_parton).
    """

    coefficients: Annotated[
        tuple[Annotated[tuple[Coefficient, ...], Field(min_length=6, max_length=6)], ...],
        Field(min_length=len(Origin), max_length=len(Origin)),
    ]

    @staticmethod
    def log_density(c: Sequence[float], u: Floats, pt: Floats, response: Floats | float) -> Floats:
        """Of u, with one origin's coefficients. It does not follow r into the far tails."""
        x = pt_coordinate(pt)
        log_width = c[4] + c[5] * x
        pull = (u - _parabola(c, x) - c[3] * np.clip(response, -0.7, 0.7)) * np.exp(-log_width)
        return np.asarray(_LOG_T4 - log_width - 2.5 * np.log1p(pull**2 / 4))

    def log_odds(self, u: Floats, pt: Floats, response: Floats, origin: Origin) -> Floats:
        """Against an extra jet. It is 0 for a jet that was stored without a mass."""
        u, is_known = np.maximum(u, LEAST_LOG_MASS), u > LEAST_LOG_MASS
        own = self.log_density(self.coefficients[origin], u, pt, response)
        return is_known * (own - self.log_density(self.coefficients[Origin.EXTRA], u, pt, 0.0))


class MissingMomentum(Part):
    """The missing momentum is the neutrinos' pT, a share of what the jets have missed, and noise.

    Attributes
    ----------
    jet_share, lost_share
        That share, of the difference between a parton and its jet, and of a parton without a jet.
        The rest has gone into other particles, which the missing momentum has counted.
    floor, stochastic
        The noise has the width √(floor² + stochastic² HT), with HT the sum of the jets' pT.
    least_ht
        The simulation had hardly any events below this HT, so the width falls no further.
    dof
        The degrees of freedom of its Student's t distribution, in two dimensions.
    """

    jet_share: Annotated[float, Field(ge=0, le=1)]
    lost_share: Annotated[float, Field(ge=0, le=1)]
    floor: Positive
    stochastic: Annotated[float, Field(ge=0, lt=100)]
    dof: Positive
    least_ht: Annotated[float, Field(ge=0)] = 0.0

    def width(self, ht: ArrayLike) -> Floats:
        variance = self.floor**2 + self.stochastic**2 * np.maximum(ht, self.least_ht)
        return np.asarray(np.sqrt(variance))

    def log_density(self, noise: ArrayLike, ht: ArrayLike) -> Floats:
        """ln of the density in the plane, at a noise of this size."""
        return log_student(noise, self.width(ht), self.dof)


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
    radiation: Radiation | None = None
    jet_masses: JetMasses | None = None
    missing_momentum: MissingMomentum | None = None
    resolutions: Resolutions | None = None
