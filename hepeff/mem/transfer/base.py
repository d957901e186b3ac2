"""What every transfer function offers."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.mem.transfer.effects import Effects, Origin


class Transfer(ABC):
    """The response of a detector to a parton of energy `e_true` at pseudorapidity `eta`."""

    @property
    @abstractmethod
    def name(self) -> str:
        """What outputs call this function."""

    @property
    def is_normalised(self) -> bool:
        """Whether it integrates to one over the measured energy, as a likelihood needs."""
        return True

    @property
    def effects(self) -> Effects:
        """The rest of the detector: tags, losses, extra jets and the missing momentum."""
        return Effects()

    def log_response(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, origin: ArrayLike
    ) -> Floats:
        """`logpdf` for each `Origin` of a jet. By default only b jets are told from the others."""
        return self.logpdf(e_obs, e_true, eta, np.equal(origin, Origin.B))

    def response_cdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, origin: ArrayLike
    ) -> Floats:
        """Likewise, `cdf`."""
        return self.cdf(e_obs, e_true, eta, np.equal(origin, Origin.B))

    @abstractmethod
    def logpdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        """Logarithm of the density of `e_obs` in 1/GeV; finite for all positive energies."""

    @abstractmethod
    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        """Probability that `rvs` gives less than `e_obs`: a jet's chance to fail a threshold."""

    @abstractmethod
    def rvs(
        self, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        """Draw one positive measured energy for each parton."""


def broadcast(*arrays: ArrayLike) -> tuple[Floats, ...]:
    return np.broadcast_arrays(*(np.asarray(array, dtype=np.float64) for array in arrays))
