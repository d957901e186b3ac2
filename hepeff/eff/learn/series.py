"""A sparse series in products of functions of one variable each.

    score(x) = Σ_m c_m Π_{f in term m} f(x)

This is the functional ANOVA decomposition, with a few hundred terms. A factor f is an orthonormal
polynomial of one variable, a harmonic of an angle, the logarithm of the distance to an edge, or a
step at a jump of the efficiency. Every factor has a mean square near 1 over the events, so a
coefficient is about the RMS that its term adds to the score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev, cheb2poly
from numpy.polynomial.polynomial import polyval

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import kernel
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.variable_features import FEW_VALUES, filled_ends
from hepeff.eff.parts import Layer, Network
from hepeff.eff.recipe import Recipe

# The numbers of a term's factors. The constant term has none.
Term = tuple[int, ...]
MOST_FACTORS = 4
# So many rows at a time keep the factors, and the terms, in the cache.
_BLOCK, _CHUNK = 8192, 1024
# A cosine stops so far short of 1, where the slope of sin θ would magnify its rounding.
_POLE = 0.9999


class Polynomial(NamedTuple):
    """p_k(u) − mean, where p_k = (a u + b) p_{k−1} + c p_{k−2} and p_0 = 1.

    u is the feature `axis`, mapped to [−1, 1]. The lower orders stand right before it in the list
    of factors.
    """

    axis: int
    order: int
    a: float
    b: float
    c: float
    mean: float


class Harmonic(NamedTuple):
    """√2 cos(order π u), or the sine."""

    axis: int
    order: int
    function: Literal["cos", "sin"]


class PolarSine(NamedTuple):
    """√2 sin(order θ) for a variable u = cos θ, which is sin θ times a polynomial in u.

    A smooth function on a sphere has such a factor beside each odd harmonic of the azimuth.
    Polynomials follow its infinite slope at the poles only slowly.
    """

    axis: int
    order: int


class Edge(NamedTuple):
    """(ln(distance) − mean) / spread, for an efficiency that changes fast at an end of the range.

    The distance is a polynomial in u that nearly vanishes there, with the coefficients `powers`.
    The prior treats it like a polynomial of this `order`.
    """

    axis: int
    powers: tuple[float, float, float]
    mean: float
    spread: float
    order: int


class Jump(NamedTuple):
    """`below` up to the cut on a feature, and `height` more above it.

    The change is linear between cut − width and cut + width.
    """

    axis: int
    cut: float
    width: float
    below: float
    height: float
    order: int = 1

    @classmethod
    def at(cls, axis: int, cut: float, values: Singles) -> "Jump":
        """A step with mean 0 and variance 1 over these values of the feature."""
        share = float(np.clip(np.mean(values > cut), 0.01, 0.99))
        height = (share * (1 - share)) ** -0.5
        return cls(axis, cut, 0.0, -share * height, height)

    def rise(self, x: Singles) -> Singles:
        """From 0 to 1."""
        if self.width == 0:
            return (x > self.cut).astype(np.float32)
        return np.clip(0.5 + (x - self.cut) / (2 * self.width), 0, 1)


Factor = Polynomial | Harmonic | PolarSine | Edge | Jump


def smooth_factors(axis: int, u: Floats, periodic: bool) -> list[Factor]:
    """The factors of a feature, given its values u in [−1, 1] for a sample of the events."""
    levels = len(np.unique(u))
    highest, factors = min(TUNING.highest_order, levels - 1), list[Factor]()
    if periodic and levels > FEW_VALUES:
        for order in range(1, highest // 2 + 1):
            factors += [Harmonic(axis, order, "cos"), Harmonic(axis, order, "sin")]
        # A range of 2π may be a coincidence. A slope then lets the two ends differ.
        highest = 1
    # Polynomials that are orthonormal over the events alone would be enormous in empty tails.
    nodes = np.cos(np.pi * (np.arange(64) + 0.5) / 64)
    share = TUNING.share_of_range * (levels > FEW_VALUES)
    points = np.r_[u, nodes]
    weights = np.r_[np.full(len(u), (1 - share) / len(u)), np.full(len(nodes), share / len(nodes))]
    # Stieltjes' procedure.
    before, last, norm = 0 * points, 1 + 0 * points, 0.0
    for order in range(1, highest + 1):
        centre, previous_norm = float(weights @ (points * last**2)), norm
        new = (points - centre) * last - previous_norm * before
        if (norm := float(np.sqrt(weights @ new**2))) < 1e-3:
            break
        before, last = last, new / norm
        numbers = 1 / norm, -centre / norm, -previous_norm / norm, float(last[: len(u)].mean())
        factors.append(Polynomial(axis, order, *numbers))
    return factors


def edge_factors(axis: int, u: Floats) -> list[Factor]:
    """Factors for each end of the range that has events, and for both ends alike."""
    ends = filled_ends(u) if len(np.unique(u)) > FEW_VALUES else []
    shapes = [(-end, 0) for end in ends] + [(0, -1)] * (len(ends) == 2)
    factors = list[Factor]()
    for shape, width in product(shapes, TUNING.edge_widths):
        logs = np.log(polyval(u, powers := (1 + width, *shape)))
        factors.append(Edge(axis, powers, float(logs.mean()), float(logs.std()), TUNING.edge_order))
    return factors


@kernel
def _multiply(factors: Singles, start: int, terms: Ints, products: Singles) -> None:
    for m, (i, j, k, n) in enumerate(terms):
        a, b, c, d = factors[i, start:], factors[j, start:], factors[k, start:], factors[n, start:]
        term = products[m]
        for row in range(len(term)):
            term[row] = a[row] * b[row] * c[row] * d[row]


@dataclass(frozen=True)
class Series:
    """The `terms`, and their `coefficients` for one or more fits, shape (fits, terms).

    `ranges` holds the lowest and the highest value of each feature that has factors.
    """

    ranges: dict[int, tuple[float, float]]
    factors: Sequence[Factor]
    terms: Sequence[Term]
    coefficients: Floats

    def design(self, x: Singles) -> Iterator[tuple[slice, Singles]]:
        """Given the features (features, rows), yield some rows and the terms (terms, rows)."""
        used = sorted({number for term in self.terms for number in term})
        place = {number: index for index, number in enumerate(used, 1)}
        table = np.zeros((len(self.terms), MOST_FACTORS), np.int64)
        for row, term in zip(table, self.terms, strict=True):
            row[: len(term)] = [place[number] for number in term]
        for block in range(0, x.shape[1], _BLOCK):
            values = self._values(used, x[:, block : block + _BLOCK])
            for start in range(0, values.shape[1], _CHUNK):
                products = np.empty((len(table), min(_CHUNK, values.shape[1] - start)), np.float32)
                _multiply(values, start, table, products)
                yield slice(block + start, block + start + products.shape[1]), products

    def _values(self, used: list[int], x: Singles) -> Singles:
        """A row of ones, and then a row for each of these factors."""
        values = np.ones((1 + len(used), x.shape[1]), np.float32)
        polynomials: dict[int, list[Any]] = {}
        for row, number in zip(values[1:], used, strict=True):
            factor = self.factors[number]
            if isinstance(factor, Jump):
                row[:] = factor.rise(x[factor.axis]) * factor.height + factor.below
                continue
            if factor.axis not in polynomials:
                polynomials[factor.axis] = [
                    unit_range(x[factor.axis], *self.ranges[factor.axis]),
                    1,
                ]
            known = polynomials[factor.axis]
            if isinstance(factor, Polynomial):
                np.subtract(self._recur(number, known), factor.mean, out=row)
            elif isinstance(factor, Edge):
                row[:] = (np.log(polyval(known[0], factor.powers)) - factor.mean) / factor.spread
            elif isinstance(factor, PolarSine):
                row[:] = 2**0.5 * np.sin(factor.order * np.arccos(_POLE * known[0]))
            else:
                row[:] = 2**0.5 * getattr(np, factor.function)(factor.order * np.pi * known[0])
        return values

    def _recur(self, number: int, known: list[Any]) -> Any:
        """Extend the list [u, p_0, p_1, ...] up to the polynomial of this number, and return it."""
        first = number + 1 - self.factors[number].order
        for step in self.factors[first + len(known) - 2 : number + 1]:
            assert isinstance(step, Polynomial)
            known.append((step.a * known[0] + step.b) * known[-1] + step.c * known[-2])
        return known[self.factors[number].order + 1]

    def scores(self, x: Singles) -> Floats:
        """Shape (fits, rows)."""
        values = np.empty((len(self.coefficients), x.shape[1]))
        coefficients = self.coefficients.astype(np.float32)
        for rows, terms in self.design(x):
            values[:, rows] = coefficients @ terms
        return values

    def stored(self, features: Features) -> tuple[Features, list[Network]]:
        """Extend the feature program by the terms, and return each fit as a sum of those."""
        recipe = Recipe(np.zeros((features.inputs + len(features.steps), 1)))

        def register(term: Term) -> int:
            if len(term) > 1:
                return recipe.add("product", register(term[:-1]), register(term[-1:]))
            factor = self.factors[term[0]]
            x = features.registers[factor.axis]
            if isinstance(factor, Jump):
                ends = factor.cut - factor.width, factor.cut + factor.width
                above = (
                    recipe.add("interpolate", x, constants=(*ends, 0, 1))
                    if factor.width
                    else recipe.add("above", x, constants=[factor.cut])
                )
                return recipe.affine(above, factor.height, factor.below)
            u = recipe.add("interpolate", x, constants=(*self.ranges[factor.axis], -1, 1))
            if isinstance(factor, Polynomial):
                powers = self._recur(term[0], [np.polynomial.Polynomial([0, 1]), 1]) - factor.mean
                return recipe.add("polynomial", u, constants=powers.coef)
            if isinstance(factor, Edge):
                log = recipe.add("log", recipe.add("polynomial", u, constants=factor.powers))
                return recipe.affine(log, 1 / factor.spread, -factor.mean / factor.spread)
            if isinstance(factor, PolarSine):
                u = recipe.affine(u, _POLE)
                sine = recipe.add("sqrt", recipe.add("polynomial", u, constants=(1, 0, -1)))
                # sin(n θ) / sin θ is the derivative of the Chebyshev polynomial T_n, over n.
                ratio = Chebyshev.basis(factor.order).deriv() * (2**0.5 / factor.order)
                powers = cheb2poly(ratio.coef)
                return recipe.add("product", sine, recipe.add("polynomial", u, constants=powers))
            wave = recipe.add(factor.function, recipe.affine(u, factor.order * np.pi))
            return recipe.affine(wave, 2**0.5)

        inputs = tuple(map(register, self.terms[1:]))
        layers = [
            Layer(weights=fit[None, 1:], bias=fit[:1], activation="linear")
            for fit in self.coefficients
        ]
        extended = replace(features, steps=features.steps + recipe.steps)
        return extended, [Network(inputs=inputs, layers=(layer,)) for layer in layers]


def unit_range(values: Singles, low: float, high: float) -> Singles:
    return np.clip((2 * values - (low + high)) / (high - low), -1, 1)
