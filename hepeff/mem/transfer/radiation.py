"""Jets that a parton of the hard process has radiated. Momenta are in GeV."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import ndtr

from hepeff._arrays import Floats
from hepeff.mem.transfer.parts import Coefficient, Part, Positive, pt_coordinate

Line = tuple[Coefficient, Coefficient]
Share = Annotated[float, Field(ge=0, le=1)]


class Radiation(Part):
    """A Poisson process around each parton's jet, the parent.

    Attributes
    ----------
    rate, softness
        Lines in the parent's `pt_coordinate`: ln of the mean number of radiated jets of any pT,
        and the mean of ln(pT / pT_parent).
    spread
        The width of the Gaussian in that logarithm.
    radius, reach
        No jet lies nearer than `radius` in ΔR. From there the density falls as exp(−ΔR / `reach`).
    same_flavour
        The chance that a b tagger answers as for the parent, and not as for an extra jet.
    energy_share
        The share of the radiated pT that the parent lacks.
    """

    rate: Line
    softness: Line
    spread: Positive
    radius: Positive
    reach: Positive
    same_flavour: Share
    energy_share: Share = 0.0

    def _log_rate_and_pull(self, pt: ArrayLike, parent_pt: ArrayLike) -> tuple[Floats, Floats]:
        x = pt_coordinate(parent_pt)
        off = np.log(np.divide(pt, parent_pt)) - self.softness[0] - self.softness[1] * x
        return self.rate[0] + self.rate[1] * x, off / self.spread

    def log_density(self, pt: ArrayLike, parent_pt: ArrayLike, distance: ArrayLike) -> Floats:
        """ln d³N / (dpT dη dφ) at this ΔR from the parent."""
        log_rate, pull = self._log_rate_and_pull(pt, parent_pt)
        area = 2 * np.pi * self.reach * (self.radius + self.reach)
        in_pt = -0.5 * pull**2 - np.log(np.multiply(pt, np.sqrt(2 * np.pi) * self.spread))
        beyond = np.clip(np.subtract(distance, self.radius), 0.0, 100.0)
        return np.asarray(log_rate + in_pt - beyond / self.reach - np.log(area))

    def expected(self, parent_pt: ArrayLike, pt_min: float) -> Floats:
        """The mean number above this pT."""
        log_rate, pull = self._log_rate_and_pull(max(pt_min, 1.0), parent_pt)
        return np.asarray(np.exp(log_rate) * ndtr(-pull))

    def log_tag_odds(self, as_parent: Floats) -> Floats:
        """ln P(tag) over that of an extra jet, given the same for the parent's flavour."""
        return np.log1p(self.same_flavour * np.expm1(as_parent))
