"""Transfer functions: the density of a jet's measured energy, given its parton's.

Which one to take:

``gaussian:0.15``
    Eq. 3 of arXiv:1908.05286, whose width follows the *measured* energy. It classifies well, but
    it is no density in the measured energy and pulls fitted energies down by about 5%.
``normalised-gaussian:0.15``
    The width follows the *true* energy, as in the paper's smearing. Take it to measure a mass on
    smeared generator events.
``delphes-cms``
    The default for reconstructed jets, fitted to Delphes's CMS detector.
``FILE.json``
    Your own detector, from `fit_transfer`.

Directions are taken as exactly measured. Energies are in GeV, and all arguments broadcast.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from hepeff._jit import Floats
from hepeff.errors import InputError, suggest

DEFAULT_GENERATOR_TRANSFER = "gaussian:0.15"
DEFAULT_RECO_TRANSFER = "delphes-cms"
FLAVOURS = ("light", "b")

_FORMAT = "hepeff-transfer"
_VERSION = 1
_MAX_FILE_BYTES = 32 << 20
_LOG_SQRT_2PI = 0.5 * np.log(2 * np.pi)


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


def _broadcast(*arrays: ArrayLike) -> tuple[Floats, ...]:
    return np.broadcast_arrays(*(np.asarray(array, dtype=np.float64) for array in arrays))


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
        observed, true, _, _ = _broadcast(e_obs, e_true, eta, is_b)
        positive = ndtr(1 / self.resolution)
        return _log_gaussian(observed - true, self.resolution * true) - np.log(positive)

    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        observed, true, _, _ = _broadcast(e_obs, e_true, eta, is_b)
        return 1 - ndtr((1 - observed / true) / self.resolution) / ndtr(1 / self.resolution)

    def rvs(
        self, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        true, _, _ = _broadcast(e_true, eta, is_b)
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
        observed, true, _, _ = _broadcast(e_obs, e_true, eta, is_b)
        return _log_gaussian(observed - true, self.resolution * observed)


def _log_gaussian(offset: Floats, width: Floats) -> Floats:
    # The cap keeps the square finite for absurd energies, far below any weight that counts.
    pull = np.minimum(np.abs(offset), 1e100 * width) / width
    return -0.5 * pull**2 - np.log(width) - _LOG_SQRT_2PI


def pt_coordinate(pt: Floats, pt_range: tuple[float, float]) -> Floats:
    """Map ln pT from `pt_range` onto [−1, 1]. Beyond it the relative response stays as it is."""
    low, high = pt_range
    return 2 * np.log(np.clip(pt, low, high) / low) / np.log(high / low) - 1


def mixture_parameters(coefficients: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Means, widths and log fractions, each of shape (components, *x.shape).

    `coefficients` has shape (3, components, 3, ...), with trailing axes that broadcast against
    `x`: a parabola in `x` for each component's mean, log width and unnormalised log fraction.
    """
    mean, log_width, logit = coefficients[:, :, 0] + x * (
        coefficients[:, :, 1] + x * coefficients[:, :, 2]
    )
    return mean, np.exp(log_width), logit - log_sum(logit)


def log_sum(terms: Floats) -> Floats:
    """ln Σ exp over the first axis; several times quicker on small arrays than SciPy's."""
    largest = terms.max(axis=0)
    return largest + np.log(np.exp(terms - largest).sum(axis=0))


@dataclass(frozen=True, eq=False)
class FittedTransfer(Transfer):
    """A sum of Gaussians in ln(E_obs / E_true): a core with tails, normalised in E_obs.

    Attributes
    ----------
    label
        The name that outputs record.
    eta_edges
        The values of |η| between bins; the last bin is open.
    pt_range
        The partons' pT over which the parameters vary.
    coefficients
        Shape (light or b, η bins, 3, components, 3); see `mixture_parameters`.
    provenance
        What it was fitted to.
    """

    label: str
    eta_edges: tuple[float, ...]
    pt_range: tuple[float, float]
    coefficients: Floats = field(repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        shape = self.coefficients.shape
        bins = len(self.eta_edges) + 1
        if len(shape) != 5 or shape[:3] != (2, bins, 3) or shape[3] < 1 or shape[4] != 3:
            msg = f"the coefficients have shape {shape}, not (2, {bins}, 3, components, 3)"
            raise InputError(msg)
        if not np.all(np.abs(self.coefficients) < 50):
            msg = "the coefficients must be numbers between -50 and 50"
            raise InputError(msg)
        low, high = self.pt_range
        if not (0 < low < high < np.inf and np.all(np.diff([0, *self.eta_edges]) > 0)):
            msg = "pt_range and eta_edges must be positive and rising"
            raise InputError(msg)

    @property
    def name(self) -> str:
        return self.label

    def _mixture(
        self, e_true: Floats, eta: ArrayLike, is_b: ArrayLike
    ) -> tuple[Floats, Floats, Floats]:
        """`e_true` has the full shape; `eta` and `is_b` stay small, which keeps grids quick."""
        eta_bin = np.searchsorted(self.eta_edges, np.abs(eta))
        flavour = np.array(is_b, dtype=np.intp, ndmin=e_true.ndim)
        chosen = np.moveaxis(self.coefficients[flavour, eta_bin], (-3, -2, -1), (0, 1, 2))
        return mixture_parameters(chosen, pt_coordinate(e_true / np.cosh(eta), self.pt_range))

    def logpdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        _, true, _, _ = _broadcast(e_obs, e_true, eta, is_b)
        mean, width, log_fraction = self._mixture(true, eta, is_b)
        log_observed = np.log(e_obs)
        offset = log_observed - np.log(true) - mean
        return log_sum(log_fraction + _log_gaussian(offset, width)) - log_observed

    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        observed, true, _, _ = _broadcast(e_obs, e_true, eta, is_b)
        mean, width, log_fraction = self._mixture(true, eta, is_b)
        with np.errstate(divide="ignore"):
            response = np.log(observed / true)
        return (np.exp(log_fraction) * ndtr((response - mean) / width)).sum(axis=0)

    def rvs(
        self, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        true, _, _ = _broadcast(e_true, eta, is_b)
        mean, width, log_fraction = self._mixture(true, eta, is_b)
        steps = np.cumsum(np.exp(log_fraction), axis=0)[:-1]
        component = (rng.random(true.shape) > steps).sum(axis=0, keepdims=True)
        response = mean + width * rng.standard_normal(true.shape)
        return true * np.exp(np.take_along_axis(response, component, axis=0)[0])

    def to_json(self) -> str:
        """The text of the file that `load_transfer` reads."""
        content = {
            "format": _FORMAT,
            "version": _VERSION,
            "name": self.label,
            "provenance": self.provenance,
            "eta_edges": self.eta_edges,
            "pt_range": self.pt_range,
            "coefficients": dict(zip(FLAVOURS, self.coefficients.tolist(), strict=True)),
        }
        return json.dumps(content, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "FittedTransfer":
        """The inverse of `to_json`."""
        content = json.loads(text)
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            msg = "it is no transfer function; make one with `hepeff mem fit-transfer`"
            raise InputError(msg)
        if content["version"] != _VERSION:
            msg = f"its format has version {content['version']!r}, which needs a newer hepeff"
            raise InputError(msg)
        low, high = content["pt_range"]
        return cls(
            str(content["name"]),
            tuple(map(float, content["eta_edges"])),
            (float(low), float(high)),
            np.array([content["coefficients"][name] for name in FLAVOURS], dtype=np.float64),
            content["provenance"],
        )


_GAUSSIANS = {"gaussian": PaperGaussian, "normalised-gaussian": NormalisedGaussian}


def load_transfer(spec: str | Path | Transfer) -> Transfer:
    """Make a transfer function from a name or file, as the module's docstring lists them."""
    if isinstance(spec, Transfer):
        return spec
    if spec == DEFAULT_RECO_TRANSFER:
        built_in = files("hepeff.mem") / "data" / f"{DEFAULT_RECO_TRANSFER}.json"
        return FittedTransfer.from_json(built_in.read_bytes())
    kind, _, resolution = str(spec).partition(":")
    if kind not in _GAUSSIANS:
        return _read_transfer(Path(spec))
    try:
        value = float(resolution)
    except ValueError:
        msg = f"transfer function {spec!r}: give the resolution as in '{kind}:0.15'"
        raise InputError(msg) from None
    return _GAUSSIANS[kind](value)


def _read_transfer(path: Path) -> FittedTransfer:
    if not path.is_file():
        known = [*(f"{kind}:0.15" for kind in _GAUSSIANS), DEFAULT_RECO_TRANSFER]
        msg = (
            f"transfer function {str(path)!r} is neither a file nor one of {', '.join(known)}"
            f"{suggest(str(path), known)}"
        )
        raise InputError(msg)
    if path.stat().st_size > _MAX_FILE_BYTES:
        msg = f"{path} is larger than 32 MB, so it is no transfer function"
        raise InputError(msg)
    try:
        return FittedTransfer.from_json(path.read_bytes())
    except KeyError as error:
        msg = f"cannot use {path} as a transfer function: the key {error} is missing"
        raise InputError(msg) from None
    except (OSError, ValueError, TypeError, OverflowError, RecursionError) as error:
        msg = f"cannot use {path} as a transfer function: {error}"
        raise InputError(msg) from None
