"""The prior of the series: which terms to fit, and how large each is expected to be.

Each coefficient is Gaussian around zero, with a variance v that follows a log-linear model,

    ln v = start + Σ effects + own effect.

The start falls with the order of each factor and with the number of factors. An effect is shared by
all terms with something in common, such as a variable or a pair of variables. The effects have
Gaussian priors, and maximise the evidence (type-II maximum likelihood; MacKay, 1992). So what the
fitted terms show, for instance that the efficiency is even in an angle, also predicts the size of
terms that are not fitted yet, and the series grows where it should.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from hepeff._arrays import Floats
from hepeff.eff.learn.series import MOST_FACTORS, Edge, Factor, Harmonic, Jump, PolarSine, Term
from hepeff.eff.learn.tuning import TUNING

# What each effect adds to ln v when it is at one standard deviation of its prior.
Loadings = list[tuple[Hashable, float]]
# An axis, and the name of something that is done to it.
Change = tuple[int, str]
# The prior width of the constant term, and the largest of any other.
_WIDEST = 2.0


class Posterior(NamedTuple):
    """The coefficients' mean, their prior widths, and R with covariance = widths R Rᵀ widths."""

    mean: Floats
    widths: Floats
    root: Floats

    @property
    def determined(self) -> Floats:
        """How far the data determine each coefficient, from 0 to 1 (MacKay's γ)."""
        return 1 - np.einsum("ij,ij->i", self.root, self.root)

    def support(self, chosen: Sequence[int]) -> float:
        """2 ln of the Bayes factor for these terms against none (the Savage-Dickey ratio)."""
        if not chosen:
            return 0.0
        covariance = self.root[chosen] @ self.root[chosen].T
        pulls = (self.mean / self.widths)[chosen]
        return float(pulls @ np.linalg.solve(covariance, pulls) + np.linalg.slogdet(covariance)[1])


@dataclass(frozen=True)
class Variances:
    """ln v = start + loadings @ shared + own_spread × own, for the terms after the constant."""

    start: Floats
    loadings: Floats
    own_spread: Floats
    shared: Floats
    own: Floats

    def posterior(self, curvature: Floats, target: Floats) -> Posterior:
        """For the loss ½ cᵀ curvature c − targetᵀ c."""
        logs = self.start + self.loadings @ self.shared + self.own_spread * self.own
        widths = np.r_[_WIDEST, np.minimum(np.exp(logs / 2), _WIDEST)]
        matrix = curvature * widths * widths[:, None]
        # The relative term covers the rounding of a curvature that was summed in single precision.
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-5) + 1)
        factor = dpotrf(matrix)[0]
        return Posterior(widths * dpotrs(factor, widths * target)[0], widths, dtrtri(factor)[0])

    def improved(self, posterior: Posterior) -> Self:
        """One damped Newton step of all effects towards the largest evidence.

        The log evidence has the slope (c² / v − γ) / 2 in each ln v. The curvature is taken as
        diagonal, and so large that no ln v moves by more than one.
        """
        pulls, determined = (posterior.mean / posterior.widths)[1:] ** 2, posterior.determined[1:]
        slope = (pulls - determined) / 2
        curvature = (pulls + determined) * determined / 4 + np.abs(slope) / 2
        # Each own effect belongs to one term, and so is eliminated directly.
        own_slope = self.own_spread * slope - self.own
        own_curvature = curvature * self.own_spread**2 + 1
        coupling = curvature * self.own_spread / own_curvature
        matrix = (self.loadings.T * (curvature / own_curvature)) @ self.loadings
        gradient = self.loadings.T @ (slope - coupling * own_slope) - self.shared
        step = np.linalg.solve(matrix + np.eye(len(matrix)), gradient)
        own = self.own + own_slope / own_curvature - coupling * (self.loadings @ step)
        return replace(self, shared=self.shared + step, own=own)

    def fitted(self, curvature: Floats, target: Floats) -> tuple[Self, Posterior]:
        """After a few steps; the fit of the series asks for more in each of its rounds."""
        variances = self
        for _ in range(TUNING.evidence_steps):
            variances = variances.improved(variances.posterior(curvature, target))
        return variances, variances.posterior(curvature, target)


def _sign_changes(factor: Factor) -> frozenset[Change]:
    """The changes of its variable under which a factor changes its sign."""
    odd = factor.order % 2 == 1
    if isinstance(factor, Harmonic):
        signs = {"reflection": factor.function == "sin", "half turn": odd}
    elif isinstance(factor, PolarSine):
        signs = {"reflection": not odd, "θ → −θ": True}
    elif isinstance(factor, Edge):
        signs = {"reflection": factor.powers[1] != 0}  # It is mostly odd.
    else:
        signs = {"reflection": odd}
    return frozenset((factor.axis, name) for name, changed in signs.items() if changed)


class SeriesPrior:
    """The effects as they are known so far, for a list of factors that may grow."""

    def __init__(self, factors: Sequence[Factor], axes: int) -> None:
        self._factors = factors
        self._effects: dict[Hashable, float] = defaultdict(float)
        # Many variables share the same total distortion.
        self._thinning = np.log(max(axes / 4, 1))
        changes = sorted({change for factor in factors for change in _sign_changes(factor)})
        angles = {factor.axis for factor in factors if isinstance(factor, Harmonic)}
        self._pairs = [(a, b) for a, b in combinations(changes, 2) if angles & {a[0], b[0]}]

    def _group(self, number: int) -> int:
        """A term has one factor of a group at most. A variable's jumps are a group of their own."""
        return 2 * self._factors[number].axis + isinstance(self._factors[number], Jump)

    def _of_factor(self, number: int, alone: bool) -> tuple[float, Loadings]:
        factor, group, spread = self._factors[number], self._group(number), TUNING.effect_spreads
        log_order = np.log(factor.order)
        odd = (factor.axis, "reflection") in _sign_changes(factor)
        loadings: Loadings = [
            (("variable", group), spread.variable),
            (("interactions", group), spread.interactions * (not alone)),
            ("smoothness", spread.smoothness * log_order),
            (("smoothness", group), spread.smoothness * log_order),
            (("parity", group), spread.parity * (odd - 0.5)),
            (("factor", number), spread.factor),
        ]
        return -TUNING.order_power * log_order - self._thinning, loadings

    def _of_set(self, term: Term) -> tuple[float, Loadings]:
        """What depends on a term's set of variables."""
        spread, groups = TUNING.effect_spreads, tuple(map(self._group, term))
        jumps = sum(group % 2 for group in groups)
        loadings: Loadings = [(("size", n), spread.size) for n in range(len(term))]
        loadings.append((("set", groups), spread.jumps if jumps else spread.variable_set))
        # The edges of a box multiply each other at no cost.
        further = len(term) - 1 - (jumps > 1)
        return TUNING.main_log_variance + further * TUNING.interaction_log_variance, loadings

    def _changes(self, term: Term) -> frozenset[Change]:
        return frozenset().union(*(_sign_changes(self._factors[number]) for number in term))

    def _of_parities(self, changes: frozenset[Change]) -> tuple[float, Loadings]:
        """What a term shares with all others that are odd under two changes at once.

        An exchange of two daughters, for one, reflects a cosine and turns an azimuth by π.
        """
        spread = TUNING.effect_spreads.joint_parity
        return 0.0, [((a, b), spread) for a, b in self._pairs if (a in changes) != (b in changes)]

    def _value(self, start: float, loadings: Loadings) -> float:
        return start + sum(self._effects[name] * size for name, size in loadings)

    def _own_spread(self, term: Term) -> float:
        jumps = any(isinstance(self._factors[number], Jump) for number in term)
        return TUNING.effect_spreads.jumps if jumps else TUNING.effect_spreads.term

    def likeliest(self, usable: Sequence[int], most: int, least_variance: float) -> list[Term]:
        """The constant and the terms of these factors with the largest variances.

        It is a beam search, in which the best terms of n factors are extended by one more.
        """
        numbers = np.array(usable, np.int64)
        groups = np.array([self._group(number) for number in usable], np.int64)
        alone, shared = (
            np.array([self._value(*self._of_factor(number, flag)) for number in usable])
            for flag in (True, False)
        )
        beam, found = np.zeros((1, 0), np.int64), dict[Term, float]()
        sets: dict[tuple[int, ...], float] = {}
        parities: dict[frozenset[Change], float] = {}
        for size in range(1, MOST_FACTORS + 1):
            old, new = np.nonzero(groups > groups[beam].max(axis=1, initial=-1)[:, None])
            beam = np.c_[beam[old], new]
            logs = (alone if size == 1 else shared)[beam].sum(axis=1)
            best = np.argsort(-logs)[: 3 * most]
            beam, logs = beam[best], logs[best]
            terms = list(map(tuple, numbers[beam].tolist()))
            for index, key in enumerate(map(tuple, groups[beam].tolist())):
                if key not in sets:
                    sets[key] = self._value(*self._of_set(terms[index]))
                logs[index] += sets[key]
                if self._pairs:
                    if (changes := self._changes(terms[index])) not in parities:
                        parities[changes] = self._value(*self._of_parities(changes))
                    logs[index] += parities[changes]
                if own := self._effects.get(terms[index]):
                    logs[index] += own * self._own_spread(terms[index])
            found |= dict(zip(terms, logs, strict=True))
            beam = beam[np.argsort(-logs)[:most]]
            if logs.max(initial=-np.inf) < np.log(least_variance):
                break
        ranked = sorted(found, key=found.__getitem__, reverse=True)[:most]
        return [(), *(term for term in ranked if found[term] > np.log(least_variance))]

    def variances(self, terms: Sequence[Term]) -> tuple[Variances, list[Hashable]]:
        """For terms that start with the constant; and the names of the shared effects."""
        columns: dict[Hashable, int] = {}
        starts, entries = np.zeros(len(terms) - 1), []
        for row, term in enumerate(terms[1:]):
            for start, own in (
                self._of_set(term),
                self._of_parities(self._changes(term)),
                *(self._of_factor(n, len(term) == 1) for n in term),
            ):
                starts[row] += start
                entries += [(row, columns.setdefault(name, len(columns)), x) for name, x in own]
        loadings = np.zeros((len(starts), len(columns)))
        for row, column, size in entries:
            loadings[row, column] += size
        spreads = np.array([self._own_spread(term) for term in terms[1:]])
        shared, own_effects = (
            np.array([self._effects[k] for k in keys]) for keys in (columns, terms[1:])
        )
        return Variances(starts, loadings, spreads, shared, own_effects), [*columns, *terms[1:]]

    def learn(self, variances: Variances, names: list[Hashable]) -> None:
        self._effects.update(zip(names, [*variances.shared, *variances.own], strict=True))
