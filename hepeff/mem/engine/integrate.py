"""The integral over phase space, to a requested precision, and the neutrinos' posterior."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._lanes.core import LANES
from hepeff.mem.engine.explore import round_size
from hepeff.mem.engine.integrand import Term
from hepeff.mem.engine.survey import Round, Survey
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.phasespace.topology import MAX_INVISIBLE

# Points times precision² of a round: an easy integral needs a few times as many.
_FIRST_GUESS = 4.0
# No more exact points than this are kept for reweighting, which bounds the memory.
_MOST_KEPT = 100_000


class Picks(NamedTuple):
    """The exact points of one term in one round. `p` has shape (points, legs, 4)."""

    p: Floats
    assignment: Ints
    variant: Ints
    log_weight: Floats


class Integral:
    """The mean of a survey's further rounds, which can be taken up again.

    The exploring rounds are left out, since their errors cannot be trusted. These count equally:
    weighting them by their own errors would favour those that missed a peak. But a point so heavy
    that it would take longer to outweigh than to begin again has shown a peak that the search had
    missed. The survey now covers that, and the rounds so far count as exploring too.

    Attributes
    ----------
    picks, picks_error
        For each term, the exact points of its rounds; and the error of the integral over them.
    last_rounds
        Their cheap points lie on the peaks, which suits the search for the maximum.
    """

    def __init__(self, survey: Survey, precision: float) -> None:
        self.survey, self.precision = survey, precision
        self._cheap_spread = self._exact_spread = 0.0
        # Long rounds share out a round's fixed cost, and sample even the small cells every time.
        self._points = round_size(survey)
        self._points = max(self._points, min(int(_FIRST_GUESS / precision**2), 8 * TUNING.round))
        self._exact, self._spent = max(TUNING.exact, self._points // 64), 0
        self._least_error = math.inf
        self.last_rounds: list[Round] = []
        self._begin()

    def _begin(self) -> None:
        self.picks: list[list[Picks]] = [[] for _ in self.survey.terms]
        self.picks_error, self._kept, self._rounds = math.inf, 0, 0
        self._total = self._variance = 0.0
        self._moments, self._log_unit = np.zeros((2, MAX_INVISIBLE, 3)), -math.inf

    @property
    def exists(self) -> bool:
        return self._total > 0

    @property
    def log_value(self) -> float:
        return math.log(self._total / self._rounds) + self._log_unit

    @property
    def error(self) -> float:
        """That of the logarithm."""
        return math.sqrt(self._variance) / self._total if self.exists else math.inf

    @property
    def neutrinos(self) -> tuple[Floats, Floats]:
        """The mean and the spread of each one's (px, py, pz)."""
        return mean_and_spread(self._moments / self._total)

    def run(self, precision: float) -> None:
        """Add rounds until the mean has this relative error, or the budget of points is spent."""
        budget = TUNING.budget / precision**2 + 10 * self._points
        while self._spent < budget and not self.error < precision:
            latest = self.survey.run(self._points, self._exact, exploring=False)
            self._rounds, self._spent = self._rounds + 1, self._spent + self._points
            if not latest.value > 0:
                continue
            self._add(latest)
            self.last_rounds = [*self.last_rounds[-2:], latest]
            self._least_error = min(self._least_error, latest.error)
            # Without its heaviest point, the sum would reach this total by the end.
            spike = latest.spike * latest.value
            needed = min(self._least_error, TUNING.settled) ** 2 / precision**2
            total = (self._total - spike) * max(needed / self._rounds, 1.0)
            if spike > 1.5 * precision * total and self._spent < budget / 2:
                self._begin()

    def _add(self, latest: Round) -> None:
        rescale, self._log_unit = math.exp(self._log_unit - latest.log_unit), latest.log_unit
        self._total = rescale * self._total + latest.value
        self._variance = rescale**2 * self._variance + (latest.value * latest.error) ** 2
        self._moments *= rescale
        keeps = self._kept < _MOST_KEPT
        for term, kept, draw in zip(self.survey.terms, self.picks, latest.draws, strict=True):
            points, picked, variant, weight = draw
            if not len(picked):
                continue
            p = points.momenta(picked)
            self._moments += neutrino_moments(term, p, weight)
            if keeps:
                assignment = points.assignment[picked // LANES]
                kept.append(Picks(p, assignment, variant, np.log(weight) + latest.log_unit))
        if keeps:
            self.picks_error, self._kept = self.error, self._kept + self._exact
        # Share the time between the two phases so that their joint variance falls fastest.
        self._cheap_spread += latest.cheap_variance * self._points
        self._exact_spread += latest.exact_variance * self._exact
        ratio = math.sqrt(TUNING.cost_ratio * self._exact_spread / max(self._cheap_spread, 1e-300))
        self._exact = 16 * int(min(max(self._points * ratio, 32), self._points / 2) / 16)


def neutrino_moments(term: Term, p: Floats, weight: Floats) -> Floats:
    """The weighted sums of each neutrino's (px, py, pz), and of their squares."""
    moments = np.zeros((2, MAX_INVISIBLE, 3))
    for n, leg in enumerate(term.model.topology.invisible):
        moments[:, n] = weight @ p[:, leg, 1:], weight @ p[:, leg, 1:] ** 2
    return moments


def mean_and_spread(moments: Floats) -> tuple[Floats, Floats]:
    mean, square = moments
    return mean, np.sqrt(np.maximum(square - mean**2, 0))
