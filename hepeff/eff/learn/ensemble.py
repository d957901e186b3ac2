"""The members of a model: one fit for each fold, blended and boosted on the held-out events."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from hepeff._arrays import Floats, Singles
from hepeff.eff.learn.boosting import boost
from hepeff.eff.learn.cells import Cells
from hepeff.eff.learn.evidence import Fit, train_on
from hepeff.eff.learn.first_stage import scaled
from hepeff.eff.learn.plan import Plan
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tiles import Coarse, tiles_of
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.parts import Layer, Network, Part, Trees
from hepeff.eff.statistics import spread_rows


@dataclass(frozen=True)
class Ensemble:
    """Member k's score is constant + Σ shares[j] fits[k][j], plus trees[k] if there are trees."""

    fits: list[list[Fit]]
    shares: Floats
    constant: float
    registers: tuple[int, ...]
    trees: list[Trees]

    @property
    def members(self) -> list[list[Part]]:
        """The stored parts of each member."""
        return [self._networks(fits) + self.trees[k : k + 1] for k, fits in enumerate(self.fits)]

    @property
    def determined(self) -> float:
        """How many weights of a member's networks the data determine."""
        return float(np.mean([self.shares @ [f.determined for f in fits] for fits in self.fits]))

    def scores(self, problem: Problem) -> Floats:
        """Shape (members, rows)."""
        tiles, values = tiles_of(problem), np.full((len(self.fits), len(problem)), self.constant)
        for k, fits in enumerate(self.fits):
            for index in np.flatnonzero(self.shares):
                values[k] += self.shares[index] * fits[index].scores(tiles, len(problem))
            if self.trees:
                values[k] += problem.score([self.trees[k]])
        return values

    def _networks(self, fits: list[Fit]) -> list[Part]:
        """Scale the output of each fit, and merge their direct terms into one."""
        parts: list[Part] = []
        weights, bias = np.zeros((1, len(self.registers))), np.full(1, self.constant)
        for fit, share in zip(fits, self.shares, strict=True):
            hidden, direct = fit.parts
            weights += share * direct.layers[0].weights
            bias += share * direct.layers[0].bias
            if share:
                parts.append(scaled(hidden, share))
        layer = Layer(weights=weights, bias=bias, activation="linear")
        return [*parts, Network(inputs=self.registers, layers=(layer,))]


def held_out(values: Floats, problem: Problem) -> Floats:
    """Each row's score from the member that has not seen it."""
    return values[problem.fold % len(values), np.arange(len(problem))]


def fit_ensemble(
    problem: Problem, plan: Plan, seed: int, jobs: int, advance: Callable[[], object]
) -> tuple[Ensemble, Floats]:
    """Return the ensemble, and its members' scores on all rows."""
    cells = None
    if plan.cell_scales is not None:
        tree = Cells.around(problem.x, plan.cell_scales, plan.cell_depth)
        cells = tree.rows, tree.locate(problem.x)

    def fit_fold(fold: int) -> list[Fit]:
        rows, rng = np.flatnonzero(problem.fold != fold), np.random.default_rng([seed, fold])
        own = Coarse.of(problem, rows, *cells) if cells else tiles_of(problem, rows)
        return [fit for design in plan.networks for fit in train_on(problem, own, design, rng)]

    fits = []
    with ThreadPoolExecutor(jobs) as pool:
        for candidates in (pool.map if jobs > 1 else map)(fit_fold, range(plan.folds)):
            fits.append(candidates)
            advance()
    values = _candidate_scores(fits, problem)
    shares, constant = _blend(problem, values)
    ensemble = Ensemble(fits, shares, constant, problem.registers, [])
    scores = np.array([shares @ each + constant for each in values])
    if plan.tree_axes:
        ensemble = replace(ensemble, trees=boost(problem, plan.tree_axes, scores))
        for score, trees in zip(scores, ensemble.trees, strict=False):
            score += problem.score([trees])
    advance()
    return ensemble, scores


def _candidate_scores(fits: list[list[Fit]], problem: Problem) -> Singles:
    """Shape (members, candidates, rows)."""
    tiles = tiles_of(problem)
    values = np.empty((len(fits), len(fits[0]), len(problem)), np.float32)
    for member, candidate in np.ndindex(values.shape[:2]):
        values[member, candidate] = fits[member][candidate].scores(tiles, len(problem))
    return values


def _blend(problem: Problem, values: Singles) -> tuple[Floats, float]:
    """The share of each candidate, and a constant to add to their sum.

    The shares are even and add up to one, unless the held-out events say otherwise. A sum above
    one gives back what the priors took from the main features of the efficiency.
    """
    count = values.shape[1]
    if count < 2:
        return np.ones(count), 0.0
    unseen = values[problem.fold, :, np.arange(len(problem))].T.astype(np.float64)
    gradient, hessian = problem.derivatives(unseen.mean(axis=0))
    means = unseen @ hessian / hessian.sum()
    unseen -= means[:, None]
    slope, curvature = unseen @ gradient, (unseen * hessian) @ unseen.T

    # The model is the mean of the members, in which their scatter averages out: take its cost off.
    rows = spread_rows(len(problem), 30_000)
    scores, weights = values[..., rows], hessian[rows] * (len(problem) / len(rows))
    scatter = (scores - scores.mean(axis=0)) * np.sqrt(weights / len(values))
    covariance = np.einsum("kin,kjn->ij", scatter, scatter)
    slope -= covariance.mean(axis=1)
    eigenvalues, vectors = np.linalg.eigh(curvature - covariance)
    curvature = (vectors * np.maximum(eigenvalues, 0.0)) @ vectors.T
    curvature += np.eye(count) / TUNING.share_spread**2 + 1 / TUNING.sum_spread**2

    root = np.linalg.cholesky(curvature).T
    shares = nnls(root, root.mean(axis=1) - np.linalg.solve(root.T, slope))[0]
    kept = shares * (shares > TUNING.least_share * shares.sum())
    shares = kept * (shares.sum() / kept.sum()) if kept.any() else kept
    return shares, float(means @ (1 / count - shares))
