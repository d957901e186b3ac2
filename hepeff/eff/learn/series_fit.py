"""Fitting the series: Newton's method for the coefficients, while the terms and jumps are chosen.

In each round the prior picks the terms, the loss is expanded to second order in their coefficients,
and the evidence of that linear model updates the prior (the Laplace approximation). The residuals
then propose jumps, which stay only if the next round's evidence supports them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.jumps import Cut, JumpSearch, Location, located
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series import (
    Factor,
    Jump,
    PolarSine,
    Series,
    edge_factors,
    smooth_factors,
    unit_range,
)
from hepeff.eff.learn.series_prior import Posterior, SeriesPrior, Variances
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import important_rows


@dataclass(frozen=True)
class SeriesFit:
    """The series of each member, which has not seen that member's fold.

    Attributes
    ----------
    values
        Their scores, shape (members, rows).
    jumps, cuts
        The steps and steep ramps among its factors, and the places of the steps.
    determined
        The effective number of parameters.
    gain
        The log-likelihood that it would gain on new events, by Akaike's estimate.
    """

    series: Series
    values: Floats
    jumps: list[Jump]
    cuts: list[Cut]
    determined: float
    gain: float

    def relevance(self, features: int) -> Floats:
        """About the RMS derivative of the score by each feature: a term's size times its order."""
        squares, series = np.zeros(features), self.series
        for term, coefficient in zip(series.terms, series.coefficients.mean(axis=0), strict=True):
            for factor in (series.factors[number] for number in term):
                squares[factor.axis] += (coefficient * factor.order) ** 2
        return np.sqrt(squares)


class _Expansion(NamedTuple):
    """The loss around the coefficients c₀ is (c − c₀)ᵀ (Σ gradients + ½ curvature (c − c₀)).

    `gradients` has one column for each fold.
    """

    around: Floats
    gradients: Floats
    curvature: Floats

    def without(self, fold: int | None) -> tuple[Floats, Floats]:
        """The curvature, and the target of `Variances.posterior`, for all folds but this."""
        kept = np.arange(self.gradients.shape[1]) != fold
        curvature = kept.mean() * self.curvature
        return curvature, curvature @ self.around - self.gradients @ kept


def fit_series(
    problem: Problem, features: Features, jumps: Sequence[Jump] | None = None
) -> SeriesFit:
    """Fit the series with these jumps, or with those that it finds."""
    state = _State(problem, features)
    state.add_jumps(jumps or ())
    search = JumpSearch(problem, features.axes) if jumps is None else None
    most_found = searched = 0
    for rounds_left in reversed(range(TUNING.series_rounds)):
        change, before, tried = state.step(), len(state.jumps), bool(state.on_trial)
        settled = change < TUNING.settled_change * state.determined
        # The prior needs some rounds to show which terms matter, unless there is nothing to fit.
        if state.rounds < TUNING.smooth_rounds and state.gain > 0:
            continue
        if search and rounds_left:
            sides = state.review_jumps()
            settled &= len(state.jumps) == before and not tried
            # The search goes on while the fit still moves far, or while it finds jumps that last.
            early = not searched or (searched == 1 and change > 2 * state.determined)
            searched += 1
            if (early or len(state.jumps) > most_found) and rounds_left > 2:
                most_found = max(most_found, len(state.jumps))
                state.add_jumps(
                    [*sides, *search.candidates(state.score, state.cuts)], on_trial=True
                )
        nothing = state.gain < 0 and not state.jumps
        if not state.on_trial and (nothing or (settled and state.rounds >= TUNING.smooth_rounds)):
            break
    series = state.members()
    kept = list(state.jumps.values())
    cuts = [(jump.axis, jump.cut) for n, jump in state.jumps.items() if n not in state.gradual]
    return SeriesFit(series, series.scores(problem.x), kept, cuts, state.determined, state.gain)


class _State:
    """A fit between two rounds.

    Attributes
    ----------
    jumps, on_trial, gradual
        The jumps in use by their number as a factor, and the numbers of the new and the wide ones.
    length
        The share of the last Newton step that was taken.
    """

    expansion: _Expansion
    variances: Variances
    posterior: Posterior

    def __init__(self, problem: Problem, features: Features) -> None:
        self.problem, self.score = problem, np.zeros(len(problem))
        sample = problem.x[:, important_rows(problem.exposure, 4000)[0]]
        ranges = {
            axis: (float(problem.x[axis].min()), float(problem.x[axis].max()))
            for axis in features.axes
        }
        self.factors: list[Factor] = []
        for axis, (low, high) in ranges.items():
            if low < high:
                u = unit_range(sample[axis], low, high).astype(np.float64)
                self.factors += smooth_factors(axis, u, axis in features.periodic)
                self.factors += [] if axis in features.periodic else edge_factors(axis, u)
        orders = range(1, TUNING.polar_orders + 1)
        self.factors += [PolarSine(axis, order) for axis in features.cosines for order in orders]
        self.smooth, self.jumps = range(len(self.factors)), dict[int, Jump]()
        self.gradual: set[int] = set()
        self.on_trial: set[int] = set()
        self.prior = SeriesPrior(self.factors, len(features.axes))
        self.series = Series(ranges, self.factors, [()], np.zeros((1, 1)))
        self.rounds, self.gain, self.length = 0, 0.0, 1.0
        self.null_loss = float(problem.losses(self.score).sum())

    @property
    def determined(self) -> float:
        return float(self.posterior.determined.sum())

    @property
    def cuts(self) -> list[Cut]:
        return [(jump.axis, jump.cut) for jump in self.jumps.values()]

    def step(self) -> float:
        """Choose the terms, update the prior and the coefficients, and return the change in χ²."""
        problem = self.problem
        most = round(TUNING.series_terms * max(problem.information / 20_000, 1) ** 0.3)
        # A table of n by n bins has 2n jumps, and needs n² terms.
        most += max(4 * len(self.jumps), len(self.jumps) ** 2 // 4)
        terms = self.prior.likeliest(
            [*self.smooth, *self.jumps],
            most,
            TUNING.least_term_signal / problem.information,
        )
        known = dict(zip(self.series.terms, self.series.coefficients[0], strict=True))
        old = np.array([known.get(term, 0.0) for term in terms])
        self.series = replace(self.series, terms=terms, coefficients=old[None])
        self.expansion, start = _expand(problem, self.series)
        variances, names = self.prior.variances(terms)
        self.variances, self.posterior = variances.fitted(*self.expansion.without(None))
        self.prior.learn(self.variances, names)

        # Where the efficiency nears 0 or 1, a full step can overshoot.
        change = self.posterior.mean - old
        shift = replace(self.series, coefficients=change[None]).scores(problem.x)[0]

        def loss_and_penalty(length: float) -> tuple[float, float]:
            pulls = (old + length * change) / self.posterior.widths
            return float(problem.losses(start + length * shift).sum()), float(pulls @ pulls / 2)

        before, length = sum(loss_and_penalty(0.0)), 1.0
        while sum(after := loss_and_penalty(length)) > before and length > 0.01:
            length /= 2
        self.gain = self.null_loss - after[0] - self.determined
        self.series = replace(self.series, coefficients=(old + length * change)[None])
        previous, self.score = self.score, start + length * shift
        self.length, self.rounds = length, self.rounds + 1
        return float(problem.derivatives(self.score)[1] @ (self.score - previous) ** 2)

    def add_jumps(self, jumps: Sequence[Jump], on_trial: bool = False) -> None:
        for jump in jumps[: TUNING.most_jumps - len(self.jumps)]:
            if on_trial:
                self.on_trial.add(len(self.factors))
            self.jumps[len(self.factors)] = jump
            self.factors.append(jump)

    def review_jumps(self) -> list[Jump]:
        """Drop the jumps without support, and move the others to where they fit best.

        A new jump stands only roughly in its place, and so needs less support at first. The side
        of a box may have borrowed a nearby jump: return the jumps that such sides would prefer.
        """
        terms, wanted = self.series.terms, []
        terms_of = {n: [m for m, term in enumerate(terms) if n in term] for n in self.jumps}
        self._drop_unsupported(terms_of)
        self.on_trial = set()
        for number in self.jumps:
            own = terms_of[number]
            best = self._located(number, own)
            if corners := [m for m in own if len(self.jumps.keys() & terms[m]) > 1]:
                side = self._located(number, corners)
                if side.gain > best.gain + TUNING.trial_support:
                    wanted.append(side.jump)
            self.factors[number] = self.jumps[number] = best.jump
            (self.gradual.discard if best.sharp else self.gradual.add)(number)
        return wanted

    def _drop_unsupported(self, terms_of: dict[int, list[int]]) -> None:
        """Drop the weakest first, and judge each without the terms of those that have gone.

        Two jumps in nearly one place explain each other away, and one of them must stay.
        """
        gone: set[int] = set()

        def support(number: int) -> float:
            both = sorted(gone.union(terms_of[number]))
            return self.posterior.support(both) - self.posterior.support(sorted(gone))

        for number in sorted(self.jumps, key=support):
            least = TUNING.trial_support if number in self.on_trial else TUNING.jump_support
            if support(number) < least:
                del self.jumps[number]
                gone.update(terms_of[number])

    def _located(self, number: int, chosen: list[int]) -> Location:
        """The best place of a jump, were it to move in these terms alone."""
        series, jump = self.series, self.jumps[number]
        rest = [tuple(n for n in series.terms[m] if n != number) for m in chosen]
        height = replace(
            series, terms=rest, coefficients=jump.height * series.coefficients[:, chosen]
        )
        return located(self.problem, self.score, jump, self.cuts, height.scores)

    def members(self) -> Series:
        """The coefficients without each fold, from the last expansion and a prior of their own."""
        folds, around = range(self.problem.folds), self.expansion.around
        fits = [self.variances.fitted(*self.expansion.without(fold))[1].mean for fold in folds]
        coefficients = around + self.length * (np.array(fits) - around)
        # The rest would cost time in `apply`, and change the score by far less than its error.
        sizes = np.mean(coefficients**2, axis=0) * self.expansion.curvature.diagonal()
        kept = np.flatnonzero((sizes > TUNING.least_stored_chi2) | (np.arange(len(sizes)) == 0))
        terms = [self.series.terms[m] for m in kept.tolist()]
        return replace(self.series, terms=terms, coefficients=coefficients[:, kept])


def _expand(problem: Problem, series: Series) -> tuple[_Expansion, Floats]:
    """Return the expansion around a series, and its score.

    The gradient is summed over all rows, and the curvature over a sample. That sample favours the
    rare rows, in tails and corners, at which many terms are large.
    """
    size, folds = len(series.terms), np.arange(problem.folds)
    gradients, curvature = np.zeros((size, len(folds))), np.zeros((size, size))
    score, second, leverage = np.empty((3, len(problem)))
    for rows, terms in series.design(problem.x):
        score[rows] = series.coefficients[0].astype(np.float32) @ terms
        slope, second[rows] = problem.derivatives(score[rows], rows)
        leverage[rows] = second[rows] * np.einsum("mn,mn->n", terms, terms)
        gradients += terms @ (slope[:, None] * (problem.fold[rows, None] == folds)).astype(
            np.float32
        )
    sample, stand_for = important_rows(leverage, TUNING.rows_per_term * max(size, 100))
    roots = np.sqrt(second[sample] * stand_for).astype(np.float32)
    for rows, terms in series.design(problem.x.take(sample, axis=1)):
        terms *= roots[rows]
        curvature += terms @ terms.T
    return _Expansion(series.coefficients[0], gradients, curvature), score
