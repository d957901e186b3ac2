"""The Gaussian transfer functions of arXiv:1908.05286."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.transfer.base import Transfer, broadcast

_LOG_SQRT_2PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class NormalisedGaussian(Transfer):
    """A Gaussian of width `resolution` × true energy, cut off at zero and normalised."""

    resolution: float = 0.15

    def __post_init__(self) -> None:
        if not 0 < self.resolution < 1:
            msg = (
                f"the resolution {self.resolution:g} is a fraction of the energy and must lie "
                "between 0 and 1: write 0.15 for 15%"
            )
            raise InputError(msg)

    @property
    def name(self) -> str:
        return f"normalised-gaussian:{self.resolution:g}"

    def logpdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        observed, true, _, _ = broadcast(e_obs, e_true, eta, is_b)
        positive = ndtr(1 / self.resolution)
        return log_gaussian(observed - true, self.resolution * true) - np.log(positive)

    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        observed, true, _, _ = broadcast(e_obs, e_true, eta, is_b)
        return 1 - ndtr((1 - observed / true) / self.resolution) / ndtr(1 / self.resolution)

    def rvs(
        self, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        true, _, _ = broadcast(e_true, eta, is_b)
        above = (1 - rng.random(true.shape)) * ndtr(1 / self.resolution)
        return true * (1 - self.resolution * ndtri(above))


class PaperGaussian(NormalisedGaussian):
    """The paper's Eq. 3: a Gaussian of width `resolution` × measured energy.

    That is no density in the measured energy, so `rvs` and `cdf` are those of the smearing that
    the paper pairs with it.
    """

    @property
    def name(self) -> str:
        return f"gaussian:{self.resolution:g}"

    @property
    def is_normalised(self) -> bool:
        return False

    def logpdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        observed, true, _, _ = broadcast(e_obs, e_true, eta, is_b)
        return log_gaussian(observed - true, self.resolution * observed)


def log_gaussian(offset: Floats, width: Floats) -> Floats:
    # The cap keeps the square finite for absurd energies, far below any weight that counts.
    pull = np.minimum(np.abs(offset), 1e100 * width) / width
    return -0.5 * pull**2 - np.log(width) - _LOG_SQRT_2PI
