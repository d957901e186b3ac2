"""The transfer function of a real detector, and its file."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.transfer.base import Transfer, broadcast
from hepeff.mem.transfer.gaussians import log_gaussian

FLAVOURS = ("light", "b")
_FORMAT = "hepeff-transfer"
_VERSION = 1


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
        _, true, _, _ = broadcast(e_obs, e_true, eta, is_b)
        mean, width, log_fraction = self._mixture(true, eta, is_b)
        log_observed = np.log(e_obs)
        offset = log_observed - np.log(true) - mean
        return log_sum(log_fraction + log_gaussian(offset, width)) - log_observed

    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        observed, true, _, _ = broadcast(e_obs, e_true, eta, is_b)
        mean, width, log_fraction = self._mixture(true, eta, is_b)
        with np.errstate(divide="ignore"):
            response = np.log(observed / true)
        return (np.exp(log_fraction) * ndtr((response - mean) / width)).sum(axis=0)

    def rvs(
        self, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        true, _, _ = broadcast(e_true, eta, is_b)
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
