"""Fit transfer functions to simulated jets that are matched to their partons."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.transfer.effects import Origin
from hepeff.mem.transfer.fit_effects import fit_effects
from hepeff.mem.transfer.fitted import SIMILAR, FittedTransfer, log_sum, mixture_parameters
from hepeff.mem.transfer.matching import MatchedJets
from hepeff.mem.transfer.parts import pt_coordinate
from hepeff.mem.transfer.simulation import Simulation

MIN_JETS = 200
_MAX_JETS = 200_000  # in one bin; the model's own accuracy is reached long before
# The fit expects about one jet below the softest. This many have a chance of exp(-15).
_MAX_LACKING = 15
# A stored pT comes in steps, of up to 2^-10 of itself in NanoAOD. A gap of a few steps is no cut.
_ROUNDING = 2**-8
# The largest slope of the cost for each jet, in widths of the priors, at which a fit has converged.
_CONVERGED = 1e-3

# A core, a shoulder on the low side (neutrinos, radiation out of the cone) and a wide tail, as
# offsets from the median response, widths and shares in units of the sample's own spread.
_START = np.array([[0.2, -1.0, -0.5], np.log([0.6, 1.2, 2.5]), np.log([0.6, 0.3, 0.1])])
# Widths of the Gaussian priors on the constant, slope and curvature of each parameter. They are
# wide, and matter only where there are too few jets to keep a component from collapsing.
_PRIOR_WIDTH = np.array([[0.5, 0.2, 0.1], [0.7, 0.5, 0.2], [1.5, 1.0, 0.4]])[:, None, :]


def fit_transfer(
    matched: Simulation | Sequence[Simulation] | MatchedJets,
    *,
    name: str = "fitted",
    eta_edges: Sequence[float] = (1.3,),
    pt_min: float | None = None,
) -> FittedTransfer:
    """Fit the detector model by unbinned maximum likelihood.

    The jets' response is fitted for each origin and bin of |η|. The likelihood allows for the jets
    that the ntuple's threshold has removed, so the result is the response of all jets, normalised
    in the measured energy. An origin with fewer than `MIN_JETS` jets in some bin takes the function
    of a similar one there; `provenance` says so.

    Parameters
    ----------
    matched
        From `match_events`, for one sample or several. With the jets of `match_jets`, only the
        response is fitted.
    eta_edges
        The values of |η| between bins.
    pt_min
        The response is fitted above this measured pT, where the ntuple must hold all jets. By
        default it is 10% above the softest jet.
    """
    if isinstance(matched, MatchedJets):
        return _fit_response(matched, name, eta_edges, pt_min)
    simulation = matched if isinstance(matched, Simulation) else Simulation.joined(matched)
    response = _fit_response(simulation.jets, name, eta_edges, pt_min)
    return replace(response, fitted_effects=fit_effects(simulation, response))


def _fit_response(
    matched: MatchedJets, name: str, eta_edges: Sequence[float], pt_min: float | None
) -> FittedTransfer:
    if len(matched) < MIN_JETS:
        msg = f"only {len(matched)} jets are matched to partons; the fit needs {MIN_JETS}"
        raise InputError(msg)
    threshold = 1.1 * float(matched.pt_obs.min()) if pt_min is None else pt_min
    low, high = np.quantile(matched.pt_true, [0.005, 0.995])
    pt_range = (float(low), float(max(high, 1.01 * low)))
    matched = matched[matched.pt_obs > threshold]
    edges = tuple(sorted(set(map(float, eta_edges))))
    eta_bin = np.searchsorted(edges, np.abs(matched.eta))
    shape = (*_START.shape, 3)
    coefficients = np.empty((len(SIMILAR), len(edges) + 1, *shape))
    bins = []
    for i, start in enumerate((0.0, *edges)):
        samples = {each: matched[(eta_bin == i) & (matched.origin == each)] for each in SIMILAR}
        fitted = {each: each for each, sample in samples.items() if len(sample) >= MIN_JETS}
        coefficients[list(fitted), i] = np.reshape(
            [_fit_bin(samples[each], threshold, pt_range) for each in fitted], (-1, *shape)
        )
        if not fitted.keys() & {Origin.LIGHT, Origin.B, Origin.GLUON}:
            msg = (
                f"the bin from |eta| = {start:g} has {len(samples[Origin.LIGHT])} light and "
                f"{len(samples[Origin.B])} b jets, and the fit needs {MIN_JETS} of one kind: take "
                "fewer bins or more events"
            )
            raise InputError(msg)
        for each, sample in samples.items():
            source = fitted.setdefault(each, fitted.get(SIMILAR[each], Origin.GLUON))
            coefficients[each, i] = coefficients[source, i]
            row = {"flavour": each.key, "eta_from": start, "jets": len(sample)}
            bins.append(row | {"fitted_to": source.key})
    fit = FittedTransfer(name, edges, pt_range, coefficients, {"pt_min": threshold, "bins": bins})
    _check_threshold(fit, matched, threshold)
    return fit


def _check_threshold(fit: FittedTransfer, jets: MatchedJets, pt_min: float) -> None:
    """Below the ntuple's own cut, the jets that it lacks would pass for a good response."""
    softest = float(jets.pt_obs.min())
    below, above = (
        fit.cdf(jets.energy_threshold(pt), jets.e_true, jets.eta, jets.is_b)
        for pt in (pt_min, softest * (1 - _ROUNDING))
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
