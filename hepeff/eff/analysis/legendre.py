"""The projection of a model onto products of Legendre polynomials, as angular fits use them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from hepeff._arrays import Floats
from hepeff.eff.analysis.box import Box, Limits, check_range
from hepeff.eff.analysis.estimate import Estimate
from hepeff.eff.analysis.events import (
    Summands,
    batches,
    count_statuses,
    responses,
)
from hepeff.eff.columns import input_rows
from hepeff.eff.model import Model
from hepeff.eff.prediction import Status
from hepeff.errors import InputError

# LHCb's expansion for B0 → K*μμ has 2,352 terms.
MOST_TERMS, HIGHEST_ORDER = 4096, 32
# A box gets about so many Gauss-Legendre nodes, and at most so many along one variable.
NODES, MOST_NODES_ALONG = 2**17, 400
# So many values of the terms are held at a time.
VALUES = 2**22


@dataclass(frozen=True, repr=False, eq=False)
class LegendreSeries(Estimate):
    """ε ≈ Σ c[k, l, ...] P_k(u₁) P_l(u₂) ..., with each variable's range mapped to u in [−1, 1].

    The quantities are the coefficients, named like ``c_0_2``, with the last index running
    fastest. `misfit` is the RMS of series − model, over the mean efficiency: it is not among
    the errors. Call the series on events to evaluate it.
    """

    orders: Mapping[str, int]
    ranges: Mapping[str, tuple[float, float]]
    misfit: float

    @property
    def coefficients(self) -> Floats:
        """The values, with one axis for each variable."""
        return self.values.reshape([order + 1 for order in self.orders.values()])

    def __call__(self, events: Any) -> Floats:
        u = _scaled(input_rows(events, list(self.ranges), (), "the events"), self.ranges)
        pieces = batches(u.shape[1], VALUES // len(self.values))
        return np.concatenate([_terms(u[:, part], self.orders) @ self.values for part in pieces])

    def summary(self) -> dict[str, Any]:
        own = {"orders": dict(self.orders), "ranges": dict(self.ranges), "misfit": self.misfit}
        return super().summary() | own

    def __repr__(self) -> str:
        orders = ", ".join(f"{order} in {name}" for name, order in self.orders.items())
        head = (
            f"{len(self.values)} Legendre coefficients, to order {orders}. "
            f"The series differs from the model by {self.misfit:.2%} RMS."
        )
        return "\n".join([head, *self.remarks()])


def legendre_series(
    model: Model,
    orders: Mapping[str, int],
    ranges: Limits,
    events: Any = None,
    weight: ArrayLike | None = None,
) -> LegendreSeries:
    """The series that is nearest to the model in the mean square, with its covariance.

    Parameters
    ----------
    orders
        The highest order in each variable of the series.
    ranges
        The (low, high) of each of them. Without events, also a range to average over evenly, or
        one value, for each other variable of the model. The coefficients are then the integrals
        Π (2k + 1) / 2 ∫ ε Π P_k du by Gauss's rule, and the `statistical` error is their change
        with one node fewer along each variable.
    events, weight
        Events before any selection, over which the model is averaged. They are needed if it reads
        four-momenta. The series is fitted by least squares to those that lie within the ranges.
    """
    _check_orders(orders, ranges)
    limits = {name: check_range(name, ranges[name]) for name in orders}
    if events is not None:
        if unused := [name for name in ranges if name not in orders]:
            msg = f"with events, only the variables of the series take a range, not {unused[0]}"
            raise InputError(msg)
        return _project(model, orders, limits, events, weight, orthogonal=False)
    if weight is not None:
        msg = "a weight goes with events"
        raise InputError(msg)
    box = Box.of(model, ranges)
    even = min(int(NODES ** (1 / len(box.free))), MOST_NODES_ALONG)
    # The coarser rule must still hold the polynomials orthogonal.
    counts = np.array([max(even, orders.get(name, 0) + 2) for name in box.free])
    if prod(counts.tolist()) > 32 * NODES:
        msg = f"a box in {len(counts)} variables needs too many points: give events to average over"
        raise InputError(msg)
    fine, coarse = (
        _project(model, orders, limits, *_gauss_rule(box, n), orthogonal=True)
        for n in (counts, counts - 1)
    )
    change = fine.values - coarse.values
    return replace(fine, statistical=np.outer(change, change))


def _check_orders(orders: Mapping[str, int], ranges: Limits) -> None:
    valid = all(order in range(HIGHEST_ORDER + 1) for order in orders.values())
    if not orders or not valid or prod(order + 1 for order in orders.values()) > MOST_TERMS:
        msg = f"give orders from 0 to {HIGHEST_ORDER}, for at most {MOST_TERMS} terms, not {orders}"
        raise InputError(msg)
    if missing := [name for name in orders if name not in ranges]:
        msg = f"give the range of {', '.join(missing)}, which the polynomials are to span"
        raise InputError(msg)


def _gauss_rule(box: Box, counts: Any) -> tuple[dict[str, Floats], Floats]:
    nodes, weights = zip(*map(roots_legendre, counts), strict=True)
    cube = (np.reshape(np.meshgrid(*nodes, indexing="ij"), (len(nodes), -1)) + 1) / 2
    return box.events(cube), reduce(np.kron, weights)


def _scaled(values: Floats, ranges: Mapping[str, tuple[float, float]]) -> Floats:
    low, high = np.transpose(list(ranges.values()))[..., None]
    return 2 * (values - low) / (high - low) - 1


def _terms(u: Floats, orders: Mapping[str, int]) -> Floats:
    """Shape (events, terms)."""
    terms = np.ones((u.shape[1], 1))
    for values, order in zip(u, orders.values(), strict=True):
        product = terms[:, :, None] * legvander(values, order)[:, None]
        terms = product.reshape(-1, terms.shape[1] * (order + 1))
    return terms


def _project(
    model: Model,
    orders: Mapping[str, int],
    ranges: Mapping[str, tuple[float, float]],
    events: Any,
    weight: ArrayLike | None,
    orthogonal: bool,
) -> LegendreSeries:
    """Solve G c = Σ w ε P, with the overlap G = Σ w P Pᵀ, for ε and for each shift of it."""
    inputs, lists = model.inputs(events)
    size, daughters = (
        inputs.shape[1] if lists is None else len(lists),
        model.daughters or model.decay,
    )
    summands = Summands(events, size, lists, daughters)
    u = _scaled(np.array([summands.named(name) for name in ranges]), ranges)
    # An event with NaN is kept, so that it is counted among those with a bad value.
    rows = np.flatnonzero(~(np.abs(u) > 1).any(axis=0))
    given, u = summands.weights(weight)[rows], u[:, rows]
    norms = reduce(np.kron, [2.0 * np.arange(order + 1) + 1 for order in orders.values()])
    pieces = list(batches(len(rows), min(VALUES // len(norms), 2**14)))
    eff, status, weights = np.empty(len(rows)), np.empty(len(rows), np.int8), given.copy()
    overlap, moments = np.zeros((len(norms),) * 2), np.zeros((len(norms), 2 + model.n_variations))
    for part in pieces:
        found = model.evaluate(inputs[:, rows[part]], variations=True, cross_fit=False)
        found.status[np.isnan(u[:, part]).any(axis=0)] = Status.BAD_VALUE
        response, terms = responses(found), _terms(np.nan_to_num(u[:, part]), orders)
        eff[part], status[part] = response[:, 0], found.status
        weights[part] *= found.status != Status.BAD_VALUE
        moments += terms.T @ (weights[part, None] * response)
        if not orthogonal:
            overlap += terms.T @ (weights[part, None] * terms)
    counts = count_statuses(status, given)
    inverse = np.diag(norms / weights.sum()) if orthogonal else _inverse(overlap, norms)
    values, unmeasured, *shifts = (inverse @ moments).T

    squares, noise = 0.0, np.zeros_like(overlap)
    for part in pieces:
        terms = _terms(np.nan_to_num(u[:, part]), orders)
        residuals = eff[part] - terms @ values
        squares += weights[part] @ residuals**2
        if not orthogonal:
            terms *= (weights[part] * residuals)[:, None]
            noise += terms.T @ terms
    return LegendreSeries(
        tuple("_".join(map(str, ("c", *k))) for k in np.ndindex(*(n + 1 for n in orders.values()))),
        values,
        noise if orthogonal else inverse @ noise @ inverse,
        np.array(shifts),
        unmeasured[None],
        counts,
        dict(orders),
        dict(ranges),
        float(np.sqrt(max(squares, 0.0) * weights.sum()) / max(weights @ eff, 1e-300)),
    )


def _inverse(overlap: Floats, norms: Floats) -> Floats:
    """Combinations that vanish wherever there are events, as in a Dalitz plot, are set to 0."""
    root = np.sqrt(norms)
    sizes, vectors = np.linalg.eigh(overlap * np.outer(root, root))
    if not sizes[-1] > 0:
        msg = "no events with a positive weight lie within the ranges: check their units"
        raise InputError(msg)
    kept = sizes > 1e-9 * sizes[-1]
    vectors = vectors[:, kept] * root[:, None]
    return (vectors / sizes[kept]) @ vectors.T
