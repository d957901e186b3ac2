"""From the score to the efficiency: ε(s), as steps of a program."""

import numpy as np
from numpy.polynomial.polynomial import polyvander
from scipy.special import expit

from hepeff._arrays import Floats
from hepeff.eff.learn.problem import Problem
from hepeff.eff.recipe import Recipe
from hepeff.eff.statistics import bin_sums

DEGREE = 5


def direct_rate(recipe: Recipe, score: int, problem: Problem) -> int:
    """Take the score at its word: as the log-odds to pass, or the log of the efficiency."""
    if problem.ceiling < np.inf:
        return recipe.add("logistic", recipe.affine(score, 1.0, problem.offsets[0]))
    return recipe.add("exp", recipe.add("clip", score, constants=(-30, 20)))


def fitted_ratio(recipe: Recipe, problem: Problem, held_out: Floats, prune: bool) -> int:
    """The paper's way: histogram the score of unseen events, and fit a polynomial to the ratio.

    The polynomial's variable is the classifier's output between 0 and 1, and it is constant
    beyond the scores that were histogrammed. With `prune`, its order is lowered from five as long
    as the ratio does not need the higher terms.
    """
    binomial, offset = problem.ceiling < np.inf, float(problem.offsets.mean())
    shift = offset if binomial else 0.0
    output = expit(held_out + shift)
    bins = int(np.clip(np.sqrt(problem.information) / 3, 1, 100))
    # Finer bins in the tails, where the efficiency is furthest from its mean.
    edges = np.unique(np.quantile(output, np.sin(np.linspace(0, np.pi / 2, bins + 1)) ** 2))
    index = np.searchsorted(edges[1:-1], output)
    failures = problem.trials - problem.successes
    selected = bin_sums(index, problem.successes)
    original = bin_sums(index, problem.trials if binomial else failures * np.exp(problem.offset))
    low, high = np.quantile(output, [2e-4, 1 - 2e-4]) + np.array([-1e-6, 1e-6])
    filled = original > 0
    terms = polyvander(np.interp(output, [low, high], [-1, 1]), min(DEGREE, filled.sum() // 4))
    means = np.array([bin_sums(index, term) for term in terms.T]).T[filled]
    means /= np.bincount(index)[filled, None]

    ratio = selected[filled] / original[filled]
    rate = expit(offset) if binomial else 1.0
    expected = np.full(len(ratio), rate)
    for _ in range(3):
        # Errors from the fitted ratio, not the observed one, which would pull the fit down.
        spread = np.maximum(1 - expected, 1e-3) if binomial else 1 + expected * np.exp(offset)
        precision = np.sqrt(original[filled] / (expected * spread))
        coefficients = _polynomial(means * precision[:, None], ratio * precision, prune)
        expected = np.maximum(means[:, : len(coefficients)] @ coefficients, 0.01 * rate)

    squashed = recipe.add("logistic", recipe.affine(0, 1.0, shift))
    scaled = recipe.add("interpolate", squashed, constants=(low, high, -1, 1))
    polynomial = recipe.add("polynomial", scaled, constants=coefficients)
    highest = 1 - 0.5 / (problem.trials.sum() + 1) if binomial else 1e4
    return recipe.add("clip", polynomial, constants=(1e-4 * rate, highest))


def _polynomial(terms: Floats, target: Floats, prune: bool) -> Floats:
    """Least squares; with `prune`, each further term must lower χ² by four."""
    counts = range(1 if prune else terms.shape[1], terms.shape[1] + 1)
    fits = [np.linalg.lstsq(terms[:, :count], target)[0].astype(np.float64) for count in counts]
    return min(fits, key=lambda c: np.sum((terms[:, : len(c)] @ c - target) ** 2) + 4 * len(c))
