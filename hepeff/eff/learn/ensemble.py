"""The members of a model: one fit for each fold, blended on the held-out events.

The blend is stacked regression (Breiman, 1996) of the network and the series, with a prior on their
shares.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from hepeff._arrays import Floats
from hepeff.eff.learn.boosting import boost
from hepeff.eff.learn.cells import Cells
from hepeff.eff.learn.evidence import Fit, train
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import scaled
from hepeff.eff.learn.plan import Plan
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series import Series
from hepeff.eff.learn.series_fit import SeriesFit
from hepeff.eff.learn.tiles import coarse_tiles, tiles_of
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.parts import Layer, Network, Part, Trees
from hepeff.eff.statistics import spread_rows


@dataclass(frozen=True)
class Ensemble:
    """Member k's score is constant + share × networks[k], plus its series or its trees.

    The `series` is scaled by its own share already. `determined` is how many of a member's
    parameters the data determine.
    """

    folds: int
    networks: Sequence[Fit] = ()
    share: float = 1.0
    constant: float = 0.0
    series: Series | None = None
    trees: Sequence[Trees] = ()
    determined: float = 0.0

    def scores(self, problem: Problem) -> Floats:
        """Shape (members, rows)."""
        values = np.full((self.folds, len(problem)), self.constant)
        if self.networks:
            tiles = tiles_of(problem)
            for own, network in zip(values, self.networks, strict=True):
                own += self.share * network.scores(tiles, len(problem))
        for own, trees in zip(values, self.trees, strict=False):
            own += problem.score([trees])
        if self.series:
            values += self.series.scores(problem.x)
        return values

    def stored(self, features: Features) -> tuple[Features, list[list[Part]]]:
        """The program that the members read, and the parts of each. The direct term comes last."""
        others: Sequence[Part] = self.trees
        if self.series:
            features, others = self.series.stored(features)
        members = []
        for k in range(self.folds):
            parts = list(others[k : k + 1])
            weights, bias = np.zeros((1, len(features.registers))), np.full(1, self.constant)
            if self.networks:
                hidden, direct = self.networks[k].parts
                parts.append(scaled(hidden, self.share))
                weights += self.share * direct.layers[0].weights
                bias += self.share * direct.layers[0].bias
            layer = Layer(weights=weights, bias=bias, activation="linear")
            members.append([*parts, Network(inputs=features.registers, layers=(layer,))])
        return features, members


def held_out(values: Floats, problem: Problem) -> Floats:
    """Each row's score from the member that has not seen it."""
    return values[problem.fold % len(values), np.arange(len(problem))]


def fit_ensemble(
    problem: Problem,
    plan: Plan,
    series: SeriesFit | None,
    seed: int,
    jobs: int,
    advance: Callable[[], object],
) -> tuple[Ensemble, Floats]:
    """Return the ensemble, and its members' scores on all rows."""
    folds, design = problem.folds, plan.network
    if design is None:
        trees = boost(problem, plan.tree_axes) if plan.tree_axes else []
        ensemble = Ensemble(folds, trees=trees)
        for _ in range(folds + 1):
            advance()
        return ensemble, ensemble.scores(problem)

    cells = None
    if plan.cell_scales is not None:
        tree = Cells.around(problem.x, plan.cell_scales, plan.cell_depth)
        cells = tree.rows, tree.locate(problem.x)

    def fit_fold(fold: int) -> Fit:
        rows = np.flatnonzero(problem.fold != fold)
        coarse = coarse_tiles(problem, rows, *cells) if cells else None
        rng = np.random.default_rng([seed, fold])
        return train(problem, tiles_of(problem, rows), coarse, design, rng)

    networks = []
    with ThreadPoolExecutor(jobs) as pool:
        for network in (pool.map if jobs > 1 else map)(fit_fold, range(folds)):
            networks.append(network)
            advance()
    determined = TUNING.network_parameters * float(
        np.mean([network.determined for network in networks])
    )
    ensemble = Ensemble(folds, networks, determined=determined)
    values = ensemble.scores(problem)
    if series and len(series.series.terms) > 1:
        expected = np.array([1 - TUNING.series_share, TUNING.series_share])
        (share, rest), constant = _blend(problem, [values, series.values], expected)
        values = share * values + rest * series.values + constant
        own = replace(series.series, coefficients=rest * series.series.coefficients)
        determined = share * determined + rest * series.determined
        kept = (networks if share else ()), share, constant, (own if rest else None)
        ensemble = Ensemble(folds, *kept, determined=determined)
    advance()
    return ensemble, values


def _blend(problem: Problem, candidates: list[Floats], expected: Floats) -> tuple[Floats, float]:
    """The share of each candidate's scores (members, rows), and a constant to add to their sum.

    The held-out loss is taken as quadratic in the shares. They are the `expected` ones, which add
    up to one, unless it says otherwise. A sum above one gives back what the priors took from the
    main features of the efficiency.
    """
    unseen = np.array([held_out(values, problem) for values in candidates])
    seen = np.array([values.mean(axis=0) for values in candidates])
    parameters = (unseen - seen) @ problem.derivatives(expected @ seen)[0]
    gradient, hessian = problem.derivatives(expected @ unseen)
    means = unseen @ hessian / hessian.sum()
    unseen -= means[:, None]
    slope, curvature = unseen @ gradient, (unseen * hessian) @ unseen.T

    # The model is the mean of the members, in which their scatter averages out: take its cost off.
    rows = spread_rows(len(problem), 30_000)
    scores = np.stack([values[:, rows] for values in candidates], axis=1)
    weights = hessian[rows] * (len(problem) / len(rows))
    scatter = (scores - scores.mean(axis=0)) * np.sqrt(weights / len(scores))
    covariance = np.einsum("kin,kjn->ij", scatter, scatter)
    slope -= covariance @ expected
    # The constant and the noise of the measurement are each worth about one parameter.
    complexity = np.log(2 + np.maximum(parameters, 0))
    slope += TUNING.parsimony * (complexity - expected @ complexity)
    eigenvalues, vectors = np.linalg.eigh(curvature - covariance)
    curvature = (vectors * np.maximum(eigenvalues, 0.0)) @ vectors.T
    curvature += np.diag(1 / expected) / TUNING.share_spread**2 + 1 / TUNING.sum_spread**2

    root = np.linalg.cholesky(curvature).T
    shares = nnls(root, root @ expected - np.linalg.solve(root.T, slope))[0]
    kept = shares * (shares > TUNING.least_share * shares.sum())
    shares = kept * (shares.sum() / kept.sum()) if kept.any() else kept
    return shares, float(means @ (expected - shares))
