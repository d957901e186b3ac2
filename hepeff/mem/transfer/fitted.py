"""The transfer function of a real detector, and its file."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError
from scipy.special import ndtr

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.transfer.base import Transfer, broadcast
from hepeff.mem.transfer.effects import Effects, Origin
from hepeff.mem.transfer.gaussians import log_gaussian
from hepeff.mem.transfer.parts import pt_coordinate

# The origins that have a response, each with the one that stands in where it has too few jets.
SIMILAR = {
    Origin.LIGHT: Origin.B,
    Origin.B: Origin.LIGHT,
    Origin.CHARM: Origin.LIGHT,
    Origin.GLUON: Origin.LIGHT,
}
_FORMAT = "hepeff-transfer"
# Version 1 has the response of light and b jets alone.
_VERSION = 2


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
        Shape (origins of `SIMILAR`, η bins, 3, components, 3); see `mixture_parameters`.
    provenance
        What it was fitted to.
    fitted_effects
        The rest of the detector.
    """

    label: str
    eta_edges: tuple[float, ...]
    pt_range: tuple[float, float]
    coefficients: Floats = field(repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    fitted_effects: Effects = field(default_factory=Effects, repr=False)

    def __post_init__(self) -> None:
        shape = self.coefficients.shape
        start = len(SIMILAR), len(self.eta_edges) + 1, 3
        if len(shape) != 5 or shape[:3] != start or shape[3] < 1 or shape[4] != 3:
            msg = f"the coefficients have shape {shape}, not ({str(start)[1:-1]}, components, 3)"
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

    @property
    def effects(self) -> Effects:
        return self.fitted_effects

    def _mixture(
        self, e_true: Floats, eta: ArrayLike, origin: ArrayLike
    ) -> tuple[Floats, Floats, Floats]:
        """`e_true` has the full shape; `eta` and `origin` stay small, which keeps grids quick."""
        eta_bin = np.searchsorted(self.eta_edges, np.abs(eta))
        flavour = np.array(origin, dtype=np.intp, ndmin=e_true.ndim)
        chosen = np.moveaxis(self.coefficients[flavour, eta_bin], (-3, -2, -1), (0, 1, 2))
        return mixture_parameters(chosen, pt_coordinate(e_true / np.cosh(eta), self.pt_range))

    def logpdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike
    ) -> Floats:
        return self.log_response(e_obs, e_true, eta, is_b)

    def log_response(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, origin: ArrayLike
    ) -> Floats:
        _, true, _, _ = broadcast(e_obs, e_true, eta, origin)
        mean, width, log_fraction = self._mixture(true, eta, origin)
        log_observed = np.log(e_obs)
        offset = log_observed - np.log(true) - mean
        return log_sum(log_fraction + log_gaussian(offset, width)) - log_observed

    def cdf(self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, is_b: ArrayLike) -> Floats:
        return self.response_cdf(e_obs, e_true, eta, is_b)

    def response_cdf(
        self, e_obs: ArrayLike, e_true: ArrayLike, eta: ArrayLike, origin: ArrayLike
    ) -> Floats:
        observed, true, _, _ = broadcast(e_obs, e_true, eta, origin)
        mean, width, log_fraction = self._mixture(true, eta, origin)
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
            "coefficients": {each.key: self.coefficients[each].tolist() for each in SIMILAR},
            "effects": self.effects.model_dump(exclude_none=True),
        }
        return json.dumps(content, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "FittedTransfer":
        """The inverse of `to_json`."""
        content = json.loads(text)
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            msg = "it is no transfer function; make one with `hepeff mem fit-transfer`"
            raise InputError(msg)
        if content["version"] not in (1, _VERSION):
            msg = f"its format has version {content['version']!r}, which needs a newer hepeff"
            raise InputError(msg)
        low, high = content["pt_range"]
        is_first = content["version"] == 1
        origins = [SIMILAR[each] if is_first and each > Origin.B else each for each in SIMILAR]
        try:
            effects = Effects.model_validate({} if is_first else content["effects"])
        except ValidationError as error:
            problem = error.errors()[0]
            msg = f"{'.'.join(map(str, ['effects', *problem['loc']]))}: {problem['msg']}"
            raise InputError(msg) from None
        return cls(
            str(content["name"]),
            tuple(map(float, content["eta_edges"])),
            (float(low), float(high)),
            np.array([content["coefficients"][each.key] for each in origins], dtype=np.float64),
            content["provenance"],
            effects,
        )
