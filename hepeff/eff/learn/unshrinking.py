"""Giving back what the prior took from the largest features of the efficiency.

A prior pulls a fit towards its mean. That lowers the error at a point, but it biases the yield of
every region at an extreme of the efficiency in the same direction. So the residuals are fitted once
more (Tukey's twicing), with few terms: the features, and d and d², where d is the score's distance
from its mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.score import Score
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.uncertainty import CONSTANT_PENALTY, prior_variance
from hepeff.eff.parts import Layer, Network
from hepeff.eff.recipe import Recipe
from hepeff.eff.statistics import spread_rows


@dataclass(frozen=True)
class Bend:
    """score → score + slope d + curve d², where d is score − centre, kept within `limits`."""

    centre: float
    limits: tuple[float, float]
    slope: float
    curve: float

    def add_to(self, recipe: Recipe, score: int) -> int:
        d = recipe.add("clip", recipe.affine(score, 1.0, -self.centre), constants=self.limits)
        return recipe.sum(
            [score, recipe.add("polynomial", d, constants=(0, self.slope, self.curve))]
        )


def unshrunk(score: Score, parameters: float) -> tuple[Score, Bend]:
    """One Newton step for each member, on its own training rows; they share the bend."""
    problem, folds = score.training, len(score.members)
    average = score.training_values.mean(axis=0)
    hessian = problem.derivatives(average)[1]
    centre = float(np.average(average, weights=hessian))
    low, high = np.quantile(average[spread_rows(len(average), 50_000)] - centre, [1e-3, 1 - 1e-3])
    # Further out, in the tail of a turn-on, a parabola would soon dominate the score.
    limits = max(low, -TUNING.bend_range), min(high, TUNING.bend_range)
    d = np.clip(average - centre, *limits)
    slopes = np.array([problem.derivatives(values)[0] for values in score.training_values])
    slopes *= np.not_equal.outer(np.arange(folds), problem.fold) * folds / (folds - 1)

    size = 3 + len(problem.x)
    curvature, gradients = np.zeros((size, size)), np.zeros((size, folds))
    for start in range(0, len(problem), 8192):
        rows = slice(start, start + 8192)
        terms = np.vstack([d[rows] ** np.arange(3)[:, None], problem.x[:, rows]])
        curvature += (terms * hessian[rows]) @ terms.T
        gradients += terms @ slopes[:, rows].T
    eigenvalues = np.linalg.eigvalsh(curvature[3:, 3:]).astype(np.float64)
    variance = prior_variance(eigenvalues, TUNING.unshrunk_parameters)
    penalty = np.r_[CONSTANT_PENALTY, np.power(TUNING.bend_widths, -2), [1 / variance] * (size - 3)]
    # A score that is in good part noise would only have that noise enlarged.
    signal = max(1 - TUNING.noise_margin * parameters / (curvature[1, 1] + 1e-9), 0.0)
    steps = -signal * np.linalg.solve(curvature + np.diag(penalty), gradients).T
    bend = Bend(centre, limits, *steps[:, 1:3].mean(axis=0))
    return _with_linear_terms(score, steps[:, 3:], steps[:, 0]), bend


def with_equal_means(score: Score, weights: Floats) -> Score:
    """Shift the members to one weighted mean.

    The error of the mean is among the variations already, or a relative efficiency has none, so
    the members' scatter must not add to it.
    """
    means = score.values @ weights / weights.sum()
    unchanged = np.zeros((len(means), len(score.problem.x)))
    return _with_linear_terms(score, unchanged, means.mean() - means)


def _with_linear_terms(score: Score, weights: Floats, constants: Floats) -> Score:
    """Add to each member's direct term: its last network, which has no hidden layer."""
    members = []
    for parts, more, constant in zip(score.members, weights, constants, strict=True):
        index, direct = [(i, part) for i, part in enumerate(parts) if isinstance(part, Network)][-1]
        (old,) = direct.layers
        layer = Layer(weights=old.weights + more, bias=old.bias + constant, activation="linear")
        direct = Network(inputs=direct.inputs, layers=(layer,))
        members.append([*parts[:index], direct, *parts[index + 1 :]])
    values = score.values + weights.astype(np.float32) @ score.problem.x + constants[:, None]
    return replace(score, members=members, values=values)
