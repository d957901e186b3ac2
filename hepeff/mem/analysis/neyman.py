"""Critical values of −2 Δ ln L where it is no parabola, by Neyman's construction.

Wilks's theorem fails for a coupling whose square matters, since c and −c then look alike, and near
the end of a range. Its 68% intervals may then cover in 60%. The cure is that of Feldman and Cousins
(1998): at each value θ, take the critical value from pseudo-experiments that are made with θ.

Those need no new events. The observed ones, reweighted from the best fit by L_i(θ) / L_i(best), are
a model of the events at any θ. In it the sum of N events' ln L_i, at all values of the parameter
together, is drawn from its Gaussian limit.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from hepeff._arrays import Floats, Ints
from hepeff.mem.analysis.mixture import Mixture

# The curve of ln L fluctuates in few directions: a parabola in one. So many are drawn.
_DIRECTIONS = 8
# Quasi-random, so that the critical values of a parabola come out within a percent.
_EXPERIMENTS = 1024
# The curve is taken at so many values, of which every third is the truth in turn.
_VALUES = 49
# More events would not change the shape of the fluctuations.
_MOST_EVENTS = 20_000


class Experiments(NamedTuple):
    """−2 Δ ln L at the true value, of shape (truths, experiments), for each of `truths`."""

    truths: Floats
    deviances: Floats

    def critical(self, values: Floats, level: float) -> Floats:
        """Below which −2 Δ ln L stays in this share of the experiments, at each true value."""
        return np.interp(values, self.truths, np.quantile(self.deviances, level, axis=1))


def experiments(mixture: Mixture, plausible: Floats, best: float, inflation: float) -> Experiments:
    """For a likelihood of one parameter, at some of its `plausible` values, which rise.

    A fitted share of background follows the parameter. `inflation` is that of `AtBest`.
    """
    values = plausible[np.linspace(0, len(plausible) - 1, _VALUES).round().astype(int)]
    positive = np.flatnonzero(mixture.weight > 0)
    some = positive[:: 1 + len(positive) // _MOST_EVENTS]
    logs = np.vstack(
        [each[:, some] for each in mixture.log_densities(np.r_[values, best][:, None])]
    )
    tested, count = np.arange(0, _VALUES, 3), mixture.weight.sum() / inflation
    found = _sampled(logs[:-1] - logs[-1], mixture.weight[some], count, tested)
    return Experiments(values[tested], found)


@cache
def _gaussians() -> Floats:
    cube = qmc.Sobol(_DIRECTIONS, scramble=False).random(_EXPERIMENTS)
    return np.asarray(ndtri(cube + 0.5 / _EXPERIMENTS))


def _sampled(logs: Floats, weight: Floats, count: float, tested: Ints) -> Floats:
    """−2 Δ ln L at the true value, in pseudo-experiments of `count` events.

    Parameters
    ----------
    logs
        ln[L_i(θ) / L_i(best)], of shape (values of θ, events).
    weight
        Of the events; positive.
    tested
        The indices of those values that are to be the truth in turn.

    Returns
    -------
    Of shape (tested, experiments).
    """
    # Normalised on these events, each θ is the maximum of the ln L that it expects.
    logs = logs - logsumexp(logs, b=weight, axis=1, keepdims=True)
    found = []
    for truth in tested:
        shares, differences = weight * np.exp(logs[truth]), logs - logs[truth]
        mean = differences @ shares
        covariance = (differences * shares) @ differences.T - np.outer(mean, mean)
        variances, directions = np.linalg.eigh(count * covariance)
        modes = (directions * np.sqrt(np.maximum(variances, 0)))[:, ::-1][:, :_DIRECTIONS]
        found.append(2 * np.max(count * mean + _gaussians() @ modes.T, axis=1))
    return np.array(found)
