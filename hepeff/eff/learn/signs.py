"""Samples with negative weights: trusting each region only as far as its weights do not cancel.

Where a fraction ν of the weight is negative, a sum fluctuates 1 / (1 − 2ν) times more than its
value suggests. Left alone, a fit takes that for structure, typically under a subtracted
background. Scaling both samples by the same smooth function leaves their ratio as it is, and
makes every region's weight count its information.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from hepeff._arrays import Floats
from hepeff.eff.learn.evidence import Architecture, train
from hepeff.eff.learn.problem import Problem, as_counts

LEAST_PURITY = 0.05
_SMALL = Architecture(((6, "hyperbola"),), stages=((0.5, 8),))


def with_signed_weights(problem: Problem, binomial: bool, seed: int) -> Problem:
    """Switch to the bounded loss, and even out the fluctuations over phase space."""
    if binomial:
        variance = _excess_variance(problem, problem.trials, seed)
    else:
        rate, failures = expit(problem.offset), problem.trials - problem.successes
        variance = (1 - rate) * _excess_variance(problem, problem.successes, seed)
        variance += rate * _excess_variance(problem, failures, seed)
    successes, trials = problem.successes / variance, problem.trials / variance
    return replace(problem, successes=successes, trials=trials, signed=True)


def _excess_variance(problem: Problem, weights: Floats, seed: int) -> Floats:
    """The variance of a local sum of these weights over its value, in units of the mean."""
    size = np.abs(weights) * as_counts(np.abs(weights))
    negative = size * (weights < 0)
    if negative.sum() < 0.01 * size.sum():
        return np.ones(len(problem))
    offset = float(np.log(negative.sum() / (size - negative).sum()))
    fractions = replace(problem, successes=negative, trials=size, offset=offset)
    (fit,) = train(fractions, np.flatnonzero(size), _SMALL, np.random.default_rng(seed))
    purity = np.maximum(1 - 2 * expit(fractions.score(fit.parts) + offset), LEAST_PURITY)
    return max(1 - 2 * expit(offset), LEAST_PURITY) / purity
