"""Climb the integrand from many starts at once, by damped Gauss-Newton steps.

The variables are those of the smooth mapping, in units of their widths. The curvature comes from
what makes the peak narrow: the Breit-Wigners, the jets' resolutions and the missing momentum's.
"""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import get, put
from hepeff.mem.engine.integrand import Points, Term
from hepeff.mem.engine.proposal import cholesky
from hepeff.mem.engine.response import Detector
from hepeff.mem.engine.standin import StandIn, offshellness
from hepeff.mem.phasespace.variables import Shape
from hepeff.mem.phasespace.vectors import total

_DIFFERENCE = 1e-6
# A start is done when a step promises less than this in ln w.
_TOLERANCE = 0.002
# The curvature that is assumed where nothing narrow constrains a variable.
_LEAST_DAMPING = 0.02


class Summits(NamedTuple):
    """The best point of each start, with the Cholesky factor of the curvature there."""

    y: Floats
    value: Floats
    gradient: Floats
    curvature: Floats
    factor: Floats


class Slope:
    """A term's integrand in the smooth variables."""

    def __init__(self, term: Term) -> None:
        self.term = term
        self._mapping = term.model.mapping(term.lost, True, term.off_shell)
        self._centre, self.width = term.ranges(self._mapping)

    def read(self, p: Floats, assignment: Ints) -> Floats:
        return self._mapping.read(p) / self.width[assignment]

    def scattered(self, assignment: Ints, rng: np.random.Generator) -> Floats:
        """Random starts. Unlike sampled points, they need not give the resonances' masses."""
        y = (self._centre / self.width)[assignment]
        return y + rng.standard_normal(y.shape) * (self._mapping.shapes != Shape.POLE)

    def points(self, y: Floats, assignment: Ints, offsets: Floats | None = None) -> Points:
        """For each row of `y`, whole packs that begin with it plus each of the offsets."""
        offsets = np.zeros((1, y.shape[1])) if offsets is None else offsets
        return self.term.at_values(self._mapping, *_packed(y, assignment, offsets, self.width))

    def heights(
        self, y: Floats, assignment: Ints, variant: Ints | None, offsets: Floats
    ) -> tuple[Points, Floats]:
        """ln w of shape (rows, offsets): exact in each row's variant, or without any, cheap."""
        points = self.points(y, assignment, offsets)
        values = points.log_cheap.reshape(len(y), -1)[:, : len(offsets)]
        if variant is None:
            return points, values.copy()
        rows = np.arange(points.log_cheap.size).reshape(len(y), -1)[:, : len(offsets)].ravel()
        exact = self.term.log_exact(points, rows, variant.repeat(len(offsets)))
        return points, np.where(values > -np.inf, exact.reshape(values.shape), -np.inf)

    def climb(
        self, y: Floats, assignment: Ints, variant: Ints | None, steps: int, reach: float
    ) -> Summits:
        """A start is dropped once it lies `reach` below the highest; later on, sooner."""
        starts, d = y.shape
        empty = np.zeros(y.shape), np.zeros((starts, d, d)), np.zeros((starts, d, d))
        best = Summits(y.copy(), np.full(starts, -np.inf), *empty)
        damping, strikes = np.full(starts, 1.0), np.zeros(starts, np.int64)
        stencil = np.vstack([np.zeros(d), _DIFFERENCE * np.eye(d)])
        trial, active, term = y.copy(), np.arange(starts), self.term
        for step in range(steps):
            own = None if variant is None else variant[active]
            points, values = self.heights(trial[active], assignment[active], own, stencil)
            slopes = _slopes(points, values, term.stand_in, term.detector, term.jet_width)
            active = _step(active, trial, *slopes, best, damping, strikes, 0.3 + reach * 0.8**step)
            if not len(active):
                break
        best.factor[:] = best.curvature + 0.15 * np.eye(d)
        _factorise(best.factor)
        return best


@kernel
def _packed(y: Floats, assignment: Ints, offsets: Floats, width: Floats) -> tuple[Floats, Ints]:
    packs = -(-len(offsets) // LANES)
    x, of_pack = np.empty((len(y) * packs, y.shape[1], LANES)), np.empty(len(y) * packs, np.int64)
    for i in range(len(x)):
        n, pack = divmod(i, packs)
        of_pack[i] = assignment[n]
        for k in range(y.shape[1]):
            for lane in range(LANES):
                offset = offsets[min(pack * LANES + lane, len(offsets) - 1), k]
                x[i, k, lane] = (y[n, k] + offset) * width[assignment[n], k]
    return x, of_pack


@kernel
def _factorise(matrices: Floats) -> None:
    for n in range(len(matrices)):
        cholesky(matrices, n)


@kernel
def _slopes(
    points: Points, values: Floats, tables: StandIn, detector: Detector, jet_width: Floats
) -> tuple[Floats, Floats, Floats]:
    """Value, gradient and curvature from the `values` at each start and a step along each axis."""
    p, d, members, poles = points.p, values.shape[1] - 1, tables.members, tables.poles
    legs, balancing, resolution = detector.legs, detector.balancing, detector.resolution
    packs, peaks = d // LANES + 1, len(poles)
    starts = len(p) // packs
    value, gradient, curvature = np.empty(starts), np.empty((starts, d)), np.zeros((starts, d, d))
    pulls = np.zeros((peaks + len(legs) + 2, packs * LANES))
    for n in range(starts):
        for pack in range(packs):
            i, lane = n * packs + pack, pack * LANES
            for r in range(peaks):
                put(pulls, (r, lane), offshellness(p, i, members, poles, r))
            for r in range(len(legs)):
                energy = get(p, (i, legs[r], 0, 0))
                put(pulls, (peaks + r, lane), energy / jet_width[points.assignment[i], r])
            for r in range(2 if resolution > 0 else 0):
                put(
                    pulls, (peaks + len(legs) + r, lane), total(p, i, balancing)[1 + r] / resolution
                )
        value[n] = values[n, 0]
        for k in range(d):
            gradient[n, k] = (values[n, k + 1] - values[n, 0]) / _DIFFERENCE
            if not math.isfinite(gradient[n, k]):
                value[n] = -math.inf
        for r in range(len(pulls)):
            # 2 / (1 + r²) is the parabola that touches -ln(1 + r²) and stays below it.
            weight = (2 / (1 + pulls[r, 0] ** 2) if r < peaks else 1.0) / _DIFFERENCE**2
            for k in range(d):
                pulls[r, k + 1] -= pulls[r, 0]
                for j in range(k + 1):
                    curvature[n, k, j] += weight * pulls[r, k + 1] * pulls[r, j + 1]
    return value, gradient, curvature


@kernel
def _step(
    active: Ints,
    trial: Floats,
    value: Floats,
    gradient: Floats,
    curvature: Floats,
    best: Summits,
    damping: Floats,
    strikes: Ints,
    reach: float,
) -> Ints:
    """Judge each trial and set the next; return the starts that go on.

    The ridges are narrow and curved, so a long step falls off and the next one climbs back: a
    trial that loses height gets one more step before it is given up. A start more than `reach`
    below the highest is dropped.
    """
    best_y, best_value, best_gradient, best_curvature = best[:4]
    d, going = trial.shape[1], 0
    move, still_active = np.empty(d), np.empty_like(active)
    for n in range(len(active)):
        s = active[n]
        is_better = value[n] > best_value[s]
        strikes[s] = 0 if is_better else strikes[s] + 1
        gives_up = strikes[s] > 1 or not math.isfinite(value[n])
        for k in range(d):
            if is_better:
                best_y[s, k], best_gradient[s, k] = trial[s, k], gradient[n, k]
            elif gives_up:
                trial[s, k], gradient[n, k] = best_y[s, k], best_gradient[s, k]
            for j in range(k + 1):
                if is_better:
                    best_curvature[s, k, j] = curvature[n, k, j]
                elif gives_up:
                    curvature[n, k, j] = best_curvature[s, k, j]
        if is_better:
            best_value[s], damping[s] = value[n], max(damping[s] / 2.5, _LEAST_DAMPING)
        elif gives_up:
            strikes[s], damping[s] = 0, 8 * damping[s] + 1
        for k in range(d):
            # The step back onto the ridge is damped hard, so that it does not also move along it.
            curvature[n, k, k] += damping[s] + 10 * strikes[s]
        cholesky(curvature, n)
        promise = 0.0
        for k in range(d):
            move[k] = gradient[n, k]
            for j in range(k):
                move[k] -= curvature[n, k, j] * move[j]
            move[k] /= curvature[n, k, k]
            promise += move[k] ** 2 / 2
        for k in range(d - 1, -1, -1):
            for j in range(k + 1, d):
                move[k] -= curvature[n, j, k] * move[j]
            move[k] /= curvature[n, k, k]
            trial[s, k] += move[k]
        if (promise > _TOLERANCE or strikes[s]) and best_value[s] > best_value.max() - reach:
            still_active[going], going = s, going + 1
    return still_active[:going]
