"""A transfer function with a free jet energy scale."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.effects import Effects


@dataclass(frozen=True, eq=False)
class ScaledTransfer(Transfer):
    """A detector that measures `scale` times the energies of `base`: W(E / scale) / scale."""

    base: Transfer
    scale: float

    def __post_init__(self) -> None:
        if not 0.5 <= self.scale <= 2:
            msg = f"the jet scale {self.scale:g} must be a factor near 1: write 1.03 for +3%"
            raise InputError(msg)

    @property
    def name(self) -> str:
        return f"{self.base.name} × {self.scale:g}"

    @property
    def is_normalised(self) -> bool:
        return self.base.is_normalised

    def logpdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        unscaled = np.divide(e_obs, self.scale)
        return self.base.logpdf(unscaled, e_true, eta, is_b) - math.log(self.scale)

    @property
    def effects(self) -> Effects:
        return self.base.effects

    def log_response(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, origin: ArrayLike
    ) -> Floats:
        unscaled = np.divide(e_obs, self.scale)
        return self.base.log_response(unscaled, e_true, eta, origin) - math.log(self.scale)

    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        return self.base.cdf(np.divide(e_obs, self.scale), e_true, eta, is_b)

    def rvs(
        self, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        return self.scale * self.base.rvs(e_true, eta, is_b, rng)
