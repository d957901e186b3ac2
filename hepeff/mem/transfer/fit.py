"""Fit transfer functions to simulated jets that are matched to their partons."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.mem.events.momenta import four_momenta
from hepeff.mem.particles import B_QUARK, JETS
from hepeff.mem.transfer.fitted import (
    FLAVOURS,
    FittedTransfer,
    log_sum,
    mixture_parameters,
    pt_coordinate,
)

MIN_JETS = 200
_MAX_JETS = 200_000  # in one bin; the model's own accuracy is reached long before
# The fit expects about one jet below the softest. This many have a chance of exp(-15).
_MAX_LACKING = 15
# The largest slope of the cost for each jet, in widths of the priors, at which a fit has converged.
_CONVERGED = 1e-3

# A core, a shoulder on the low side (neutrinos, radiation out of the cone) and a wide tail, as
# offsets from the median response, widths and shares in units of the sample's own spread.
_START = np.array([[0.2, -1.0, -0.5], np.log([0.6, 1.2, 2.5]), np.log([0.6, 0.3, 0.1])])
# Widths of the Gaussian priors on the constant, slope and curvature of each parameter. They are
# wide, and matter only where there are too few jets to keep a component from collapsing.
_PRIOR_WIDTH = np.array([[0.5, 0.2, 0.1], [0.7, 0.5, 0.2], [1.5, 1.0, 0.4]])[:, None, :]


@dataclass(frozen=True)
class MatchedJets:
    """One row for each jet that stems from a parton; energies in GeV."""

    e_obs: Floats
    e_true: Floats
    pt_obs: Floats
    eta: Floats
    is_b: Flags

    def __len__(self) -> int:
        return len(self.e_obs)

    def __getitem__(self, rows: Flags | NDArray[np.intp]) -> "MatchedJets":
        return MatchedJets(**{name: column[rows] for name, column in vars(self).items()})

    @property
    def pt_true(self) -> Floats:
        """The parton's energy, projected as its jet's is."""
        return self.e_true / np.cosh(self.eta)

    def energy_threshold(self, pt_min: float) -> Floats:
        """The measured energy below which each jet would have failed a cut on its pT."""
        return pt_min * self.e_obs / self.pt_obs


def match_jets(
    jets: ak.Array, partons: ak.Array, *, index: ak.Array | None = None, max_distance: float = 0.3
) -> MatchedJets:
    """Pair jets with the quarks and gluons that made them.

    Parameters
    ----------
    jets, partons
        For each event a list of four-momenta in GeV. `partons` have a `pdgId` and may hold other
        particles too; if they have a `status`, only those with status 1 count.
    index
        For each jet its place in `partons`, or −1. Without it, a jet and a parton are paired if
        they lie within `max_distance` in ΔR of each other, and of no other parton or jet.
    """
    has_status = "status" in partons.fields
    partons = four_momenta(partons, "partons", keep=["pdgId"] + ["status"] * has_status)
    is_parton = functools.reduce(operator.or_, (abs(partons.pdgId) == pdg for pdg in JETS))
    partons["usable"] = is_parton & (partons.status == 1) if has_status else is_parton
    jets = four_momenta(jets, "jets")
    pairs = ak.cartesian([jets, partons], nested=True)
    if index is None:
        with np.errstate(all="ignore"):
            near = (pairs["0"].deltaR(pairs["1"]) < max_distance) & pairs["1"].usable
        chosen = near & (ak.sum(near, axis=2) == 1) & (ak.sum(near, axis=1)[:, np.newaxis] == 1)
    else:
        if ak.any(index >= ak.num(partons)):
            msg = (
                "a jet's parton index lies beyond the partons of its event: give the index into "
                "these partons, or none, which matches in ΔR"
            )
            raise InputError(msg)
        chosen = (ak.local_index(pairs, axis=2) == index) & pairs["1"].usable
    flat = ak.flatten(ak.flatten(pairs[chosen], axis=2))
    jet, parton = flat["0"], flat["1"]
    with np.errstate(all="ignore"):
        columns = (jet.E, parton.E, jet.pt, jet.eta, abs(parton.pdgId) == B_QUARK)
    matched = MatchedJets(*map(ak.to_numpy, columns))
    sizes = np.array([matched.e_obs, matched.e_true, matched.pt_obs])
    return matched[np.all((sizes > 0) & (sizes < np.inf), axis=0)]


def fit_transfer(
    matched: MatchedJets,
    *,
    name: str = "fitted",
    eta_edges: Sequence[float] = (1.3,),
    pt_min: float | None = None,
) -> FittedTransfer:
    """Fit the response by unbinned maximum likelihood, for each flavour and bin of |η|.

    The likelihood allows for the jets that the ntuple's threshold has removed, so the result is
    the response of all jets, normalised in the measured energy. A flavour with fewer than
    `MIN_JETS` jets in some bin takes the other flavour's function there; `provenance` says so.

    Parameters
    ----------
    eta_edges
        The values of |η| between bins.
    pt_min
        Jets are used above this measured pT, where the ntuple must hold them all. By default it
        is 10% above the softest jet.
    """
    if len(matched) < MIN_JETS:
        msg = f"only {len(matched)} jets are matched to partons; the fit needs {MIN_JETS}"
        raise InputError(msg)
    threshold = 1.1 * float(matched.pt_obs.min()) if pt_min is None else pt_min
    low, high = np.quantile(matched.pt_true, [0.005, 0.995])
    pt_range = (float(low), float(max(high, 1.01 * low)))
    matched = matched[matched.pt_obs > threshold]
    edges = tuple(sorted(set(map(float, eta_edges))))
    eta_bin = np.searchsorted(edges, np.abs(matched.eta))
    coefficients = np.empty((2, len(edges) + 1, 3, _START.shape[1], 3))
    bins = []
    for i, start in enumerate((0.0, *edges)):
        samples = [matched[(eta_bin == i) & (matched.is_b == is_b)] for is_b in (False, True)]
        fits = {
            flavour: _fit_bin(sample, threshold, pt_range)
            for flavour, sample in enumerate(samples)
            if len(sample) >= MIN_JETS
        }
        if not fits:
            msg = (
                f"the bin from |eta| = {start:g} has {len(samples[0])} light and {len(samples[1])} "
                f"b jets, and the fit needs {MIN_JETS} of one kind: take fewer bins or more events"
            )
            raise InputError(msg)
        for flavour, sample in enumerate(samples):
            source = flavour if flavour in fits else 1 - flavour
            coefficients[flavour, i] = fits[source]
            bins.append(
                {
                    "flavour": FLAVOURS[flavour],
                    "eta_from": start,
                    "jets": len(sample),
                    "fitted_to": FLAVOURS[source],
                }
            )
    fit = FittedTransfer(name, edges, pt_range, coefficients, {"pt_min": threshold, "bins": bins})
    _check_threshold(fit, matched, threshold)
    return fit


def _check_threshold(fit: FittedTransfer, jets: MatchedJets, pt_min: float) -> None:
    """Below the ntuple's own cut, the jets that it lacks would pass for a good response."""
    softest = float(jets.pt_obs.min())
    below, above = (
        fit.cdf(jets.energy_threshold(pt), jets.e_true, jets.eta, jets.is_b)
        for pt in (pt_min, softest)
    )
    if np.sum((above - below) / np.maximum(1 - below, 1e-9)) > _MAX_LACKING:
        msg = (
            f"the sample seems to be cut at a jet pT of {softest:.3g} GeV, above the least pT of "
            f"the fit, {pt_min:g} GeV: raise that above the cut"
        )
        raise InputError(msg)


def _fit_bin(jets: MatchedJets, pt_min: float, pt_range: tuple[float, float]) -> Floats:
    from scipy.optimize import minimize

    jets = jets[np.arange(0, len(jets), 1 + len(jets) // _MAX_JETS)]
    response = np.log(jets.e_obs / jets.e_true)
    lowest = np.log(np.maximum(jets.energy_threshold(pt_min), 1e-9) / jets.e_true)
    x = pt_coordinate(jets.pt_true, pt_range)
    powers = np.vander(x, 3, increasing=True)
    low, median, high = np.quantile(response, [0.16, 0.5, 0.84])
    spread = max((high - low) / 2, 1e-3)
    start = np.zeros((*_START.shape, 3))
    start[:, :, 0] = median + spread * _START[0], np.log(spread) + _START[1], _START[2]

    def cost(steps: Floats) -> tuple[float, Floats]:
        coefficients = start + _PRIOR_WIDTH * steps.reshape(start.shape)
        parameters = mixture_parameters(coefficients[..., None], x)
        log_likelihood, slopes = _truncated_mixture(response, lowest, *parameters)
        gradient = steps - (_PRIOR_WIDTH * (slopes @ powers)).ravel()
        return float(0.5 * steps @ steps - log_likelihood) / len(x), gradient / len(x)

    best = minimize(cost, np.zeros(start.size), jac=True, method="BFGS", options={"gtol": 1e-6})
    if not np.abs(best.jac).max() < _CONVERGED:
        msg = (
            f"the fit to {len(jets)} jets did not converge: check that jets and partons are paired "
            "rightly and in one unit, or take other bins"
        )
        raise InputError(msg)
    return start + _PRIOR_WIDTH * best.x.reshape(start.shape)


def _truncated_mixture(
    y: Floats, lowest: Floats, mean: Floats, width: Floats, log_fraction: Floats
) -> tuple[float, Floats]:
    """Σ ln [p(y) / P(y > lowest)], and each row's slopes in mean, log width and log fraction."""
    pull, margin = (y - mean) / width, (mean - lowest) / width
    density = log_fraction - 0.5 * pull**2 - np.log(width)
    passing = log_fraction + log_ndtr(margin)
    log_density, log_passing = log_sum(density), log_sum(passing)
    share = np.exp(density - log_density)
    at_threshold = np.exp(log_fraction - 0.5 * margin**2 - log_passing) / np.sqrt(2 * np.pi)
    slopes = [
        (share * pull - at_threshold) / width,
        share * (pull**2 - 1) + at_threshold * margin,
        share - np.exp(passing - log_passing),
    ]
    return float(np.sum(log_density - log_passing)), np.array(slopes)
