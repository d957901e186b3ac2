"""A transfer function and the choices of a run, as the numbers that the weights need.

Where the transfer function lacks a part of the detector model, constants stand in. They suit CMS
as Delphes simulates it, and are all 1 for generator events with the right jets.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from hepeff._arrays import Floats, Ints
from hepeff.errors import InputError
from hepeff.mem.particles import B_QUARK, GLUON
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.effects import (
    ETA_EDGE,
    TYPICAL_PT,
    Effects,
    Origin,
    Tagging,
    log_mass_ratio,
    log_student,
    quadrature,
)
from hepeff.mem.transfer.fitted import log_sum

# A medium working point of the LHC's taggers, and the missing momentum's resolution in GeV.
TAG_EFFICIENCY, MISTAG_RATE, MET_RESOLUTION = 0.7, 0.03, 25.0
# The mean number of extra jets, with a spectrum of 1/pT² and flat in η.
_EXTRA_JETS = 1.5
# The share of partons within the acceptance that merge into another jet or a lepton's cone.
_MERGED = 0.13
# One in four quarks from a W is charm, as is one in five from a Z.
_CHARM_SHARE = 0.25
# The parton's ln pT at which the chance of a jet is tabulated.
LOG_PT_GRID = np.linspace(0.0, 7.0, 128)


class Kind(IntEnum):
    """What a leg of a process may be. `QUARK` is a light or a charm quark."""

    LIGHT = Origin.LIGHT
    B = Origin.B
    CHARM = Origin.CHARM
    GLUON = Origin.GLUON
    QUARK = 4

    @classmethod
    def of(cls, codes: set[int]) -> "Kind":
        """From the sizes of a leg's possible PDG codes. If it can be a gluon, it mostly is one."""
        if codes == {B_QUARK}:
            return cls.B
        if GLUON in codes:
            return cls.GLUON
        return cls.LIGHT if 4 not in codes else cls.CHARM if codes == {4} else cls.QUARK


class Jets(NamedTuple):
    """Measured jets: (E, px, py, pz), and the `Detector`'s `log_tags` and `log_extra` of each."""

    p: Floats
    log_tags: Floats
    log_extra: Floats

    def take(self, rows: Ints | slice) -> "Jets":
        return Jets._make(column[rows] for column in self)

    @property
    def pt(self) -> Floats:
        return np.hypot(self.p[:, 1], self.p[:, 2])


# The fields of `MissingMomentum`, with one event's width. `dof` is infinite for a Gaussian.
BALANCE = np.dtype([(name, float) for name in ("width", "dof", "jet_share", "lost_share")])


@dataclass(frozen=True, eq=False)
class Detector:
    """Momenta are in GeV.

    Attributes
    ----------
    effects
        Those of `transfer` for reconstructed events, and none for generator events.
    pt_min, eta_max
        The cuts that the jets have passed.
    tag_efficiency, mistag_rate, met_resolution
        As in `Settings`; None where the user has not set them.
    """

    transfer: Transfer
    effects: Effects
    pt_min: float
    eta_max: float
    tag_efficiency: float | None = None
    mistag_rate: float | None = None
    met_resolution: float | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for detectors that give the same numbers. A user's `Transfer` may have no hash."""
        stated = self.tag_efficiency, self.mistag_rate, self.met_resolution
        return id(self.transfer), self.effects, self.pt_min, self.eta_max, *stated

    @cached_property
    def is_fitted(self) -> bool:
        """Whether more than the jets' response comes from simulation."""
        return self.effects != Effects()

    def constants(self) -> dict[str, float | None]:
        """The three settings as they take effect; None where the fitted model has a curve."""
        has_tags = self.effects.working_point is not None
        has_met = self.effects.missing_momentum is not None
        return {
            "tag_efficiency": self.tag_efficiency or (None if has_tags else TAG_EFFICIENCY),
            "mistag_rate": self.mistag_rate or (None if has_tags else MISTAG_RATE),
            "met_resolution": self.met_resolution or (None if has_met else MET_RESOLUTION),
        }

    def score_model(self) -> Tagging:
        """The model of a continuous b-tag score; an error if this detector has none."""
        if self.effects.score is None:
            msg = (
                f"the jets have a b-tag score, but {self.transfer.name} was not fitted to one: "
                "run `hepeff mem fit-transfer` with the same --btag-score, or drop the score"
            )
            raise InputError(msg)
        if self.tag_efficiency or self.mistag_rate:
            msg = "tag_efficiency and mistag_rate describe a working point, not a b-tag score"
            raise InputError(msg)
        return self.effects.score

    @cached_property
    def _working_point(self) -> Tagging | None:
        """The fitted one, with its curves shifted to the rates that the user has set."""
        if (fitted := self.effects.working_point) is None:
            return None
        logits = np.array(fitted.logits)
        own = logit(np.exp(fitted.log_probability(1, TYPICAL_PT)))
        is_b = np.equal(list(Origin), Origin.B)
        if self.tag_efficiency:
            logits[is_b, 0, 0] += logit(self.tag_efficiency) - own[Origin.B]
        if self.mistag_rate:
            logits[~is_b, 0, 0] += logit(self.mistag_rate) - own[Origin.LIGHT]
        return fitted.model_copy(update={"logits": logits})

    def log_tags(self, pt: Floats, tags: Ints | None, scores: Floats | None) -> Floats:
        """ln of the probability of each jet's tag or score, of shape (jets, origins)."""
        if scores is not None:
            return self.score_model().log_probability(scores, pt)
        if tags is None:
            return np.zeros((len(pt), len(Origin)))
        if self._working_point is not None:
            return self._working_point.log_probability(tags, pt)
        # Constant rates count relative to the likelier origin, so that right tags cost nothing.
        rates = self.tag_rates(pt)
        chances = np.where(tags[:, None] > 0, rates, 1 - rates)
        return np.asarray(np.log(chances / chances.max(axis=1, keepdims=True)))

    def tag_rates(self, pt: Floats) -> Floats:
        """The chance of a tag, of shape (jets, origins)."""
        if self._working_point is not None:
            return np.exp(self._working_point.log_probability(1, pt))
        rates = self.tag_efficiency or TAG_EFFICIENCY, self.mistag_rate or MISTAG_RATE
        return np.tile(np.where(np.equal(list(Origin), Origin.B), *rates), (len(pt), 1))

    def log_extra(self, pt: Floats, eta: Floats, log_tags: Floats) -> Floats:
        """ln of the density in (E, θ, φ) of jets that no leg takes, with their tags."""
        if self.effects.extra_jets is not None:
            return self.effects.extra_jets.log_density(pt, eta) + log_tags[:, Origin.EXTRA]
        threshold, area = max(self.pt_min, 1.0), 4 * np.pi * self.eta_max
        density = _EXTRA_JETS * threshold / (area * np.maximum(pt, threshold) ** 2)
        return np.asarray(np.log(density) + log_tags[:, Origin.EXTRA])

    def log_tag_of(self, log_tags: Floats) -> Floats:
        """`log_tags` for each `Kind` of leg."""
        quark = log_tags[:, Origin.LIGHT]
        if self.is_fitted:
            quark = np.logaddexp(*self._light_and_charm(log_tags))
        return np.column_stack([log_tags[:, : Kind.QUARK], quark])

    def _light_and_charm(self, log_tags: Floats) -> tuple[Floats, Floats]:
        light = log_tags[:, Origin.LIGHT] + np.log(1 - _CHARM_SHARE)
        return light, log_tags[:, Origin.CHARM] + np.log(_CHARM_SHARE)

    def log_jet(self, jets: Jets, ratios: Floats, kind: Kind, lacking: ArrayLike = 0.0) -> Floats:
        """ln of the density of these jets, given their tags, if they stem from this kind of leg.

        The result has a column for each of the `ratios` of the parton's energy to the jet's. The
        jets have lost the pT `lacking` to radiation.
        """
        energy, pt = jets.p[:, :1], jets.pt[:, None]
        true, eta = energy * ratios, np.arcsinh(jets.p[:, 3:] / pt)
        whole = energy * (1 + np.reshape(lacking, (-1, 1)) / pt)

        def response(origin: Origin) -> Floats:
            log_w = self.transfer.log_response(whole, true, eta, origin)
            return np.broadcast_to(log_w, true.shape)

        origin = Origin.LIGHT if kind == Kind.QUARK else Origin(kind)
        log_w = response(origin)
        if kind == Kind.QUARK and self.is_fitted:
            light, charm = self._light_and_charm(jets.log_tags)
            terms = [log_w + light[:, None], response(Origin.CHARM) + charm[:, None]]
            log_w = log_sum(np.array(terms)) - np.logaddexp(light, charm)[:, None]
        if self.effects.losses is not None:
            log_w = log_w + self.effects.losses.log_found(true / np.cosh(eta), kind == Kind.B)
        if self.effects.jet_masses is not None:
            u = log_mass_ratio(jets.p)[:, None]
            log_w = log_w + self.effects.jet_masses.log_odds(u, pt, -np.log(ratios), origin)
        if self.effects.radiation is not None:
            log_w = log_w - self.effects.radiation.expected(pt, self.pt_min)
        return log_w

    def log_radiated(self, parents: Jets, jets: Jets, distance: Floats, kind: Kind) -> Floats:
        """ln of the odds that each jet is radiation of a parent of this kind, and not unrelated."""
        radiation = self.effects.radiation
        assert radiation is not None
        as_parent = self.log_tag_of(jets.log_tags)[:, kind] - jets.log_tags[:, Origin.EXTRA]
        log_tag = jets.log_tags[:, Origin.EXTRA] + radiation.log_tag_odds(as_parent)
        log_density = radiation.log_density(jets.pt, parents.pt, distance)
        return np.asarray(log_density + log_tag - jets.log_extra)

    @cached_property
    def chance_of_jet(self) -> Floats:
        """That a central parton makes a selected jet: (light or b, `LOG_PT_GRID`)."""
        pt, is_b = np.exp(LOG_PT_GRID), np.array([[False], [True]])
        if self.effects.losses is None:
            return np.tile((1 - _MERGED) / (1 + (1.5 * self.pt_min / pt) ** 4), (2, 1))
        eta, steps = quadrature(0.0, min(self.eta_max, 2.5), 5)
        stretch = np.cosh(eta)[:, None, None]
        failing = self.transfer.cdf(self.pt_min * stretch, pt * stretch, eta[:, None, None], is_b)
        passing = 1 - np.average(failing, axis=0, weights=steps)
        return np.asarray(passing * np.exp(self.effects.losses.log_found(pt, is_b)))

    def chance_of_jet_at(self, pt: Floats, eta: Floats, kind: Kind) -> Floats:
        """That of a parton anywhere."""
        central = np.interp(np.log(pt), LOG_PT_GRID, self.chance_of_jet[int(kind == Kind.B)])
        return np.asarray(central * expit((self.eta_max - np.abs(eta)) / ETA_EDGE))

    def balance(self, ht: Floats) -> NDArray[np.void]:
        """`BALANCE` for events with this sum of the jets' pT."""
        values: tuple[float | Floats, ...] = self.met_resolution or MET_RESOLUTION, np.inf, 1.0, 0.0
        if (met := self.effects.missing_momentum) is not None:
            values = self.met_resolution or met.width(ht), met.dof, met.jet_share, met.lost_share
        return np.column_stack(np.broadcast_arrays(ht, *values)[1:]).view(BALANCE)[:, 0]

    def log_noise(self, noise: Floats, ht: Floats) -> Floats:
        """ln of the density of this much missing momentum, in an event that should have none."""
        balance = self.balance(ht)
        return log_student(noise, balance["width"], balance["dof"])
