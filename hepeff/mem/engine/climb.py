"""Climb the integrand from many starts at once, by the Levenberg-Marquardt method.

The variables are those of the smooth mapping, in units of their widths. The gradient is a finite
difference. The Gauss-Newton curvature comes from what makes a peak narrow: the Breit-Wigners, the
jets' resolutions and the missing momentum's.
"""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import get, lanes, put
from hepeff.mem.engine import groups
from hepeff.mem.engine.adaptation import cholesky
from hepeff.mem.engine.response import Response
from hepeff.mem.engine.surrogate import Surrogate, collision, offshellness
from hepeff.mem.engine.term import Chart, Points, Term
from hepeff.mem.engine.tuning import TUNING, Climbing
from hepeff.mem.phasespace.vectors import add, total

_DIFFERENCE = 1e-6


class Peaks(NamedTuple):
    """Points of a smooth chart, one in each of its rows: the variables `y`, and ln w there.

    The value is exact in each one's `variant`, or without any, that of the surrogate.
    """

    chart: Chart
    y: Floats
    variant: Ints | None
    value: Floats

    @classmethod
    def at(cls, term: Term, p: Floats, *, off_shell: bool) -> "Peaks":
        """Starts at the momenta (rows, legs, 4). With `off_shell`, narrow resonances may be so."""
        chart = Chart(term, term.model.smooth_mapping(term.lost, term.channel, off_shell))
        return cls(chart, chart.mapping.read(p) / chart.width, None, np.full(len(p), -np.inf))

    @property
    def event(self) -> Ints:
        return self.chart.term.event

    def take(self, rows: Ints) -> "Peaks":
        chart = Chart(self.chart.term.take(rows), self.chart.mapping)
        variant = None if self.variant is None else self.variant[rows]
        return Peaks(chart, self.y[rows], variant, self.value[rows])

    def points(self) -> Points:
        """One pack for each peak, with the peak in every lane."""
        return _stencils(self.chart, self.y, np.arange(len(self.y)), 0)


class _State(NamedTuple):
    """Of each start: its best point, with the value, gradient and curvature there; the point to be
    tried next, the damping, and the number of trials in a row that have lost height."""

    y: Floats
    value: Floats
    gradient: Floats
    curvature: Floats
    trial: Floats
    damping: Floats
    strikes: Ints


def climb(
    starts: Peaks, steps: int, tolerance: float, reach: tuple[float, float] = (0.0, math.inf)
) -> Peaks:
    """The local maxima, after at most so many evaluations with their gradients.

    A start is done when a step promises less than `tolerance` in ln w. It is given up once it lies
    too far below the highest of its event: the second `reach`, plus the first, which shrinks.
    """
    (size, d), tuning = starts.y.shape, TUNING.climbing
    matrices = np.zeros((size, d)), np.zeros((size, d, d))
    counters = np.ones(size), np.zeros(size, np.int64)
    state = _State(starts.y.copy(), np.full(size, -np.inf), *matrices, starts.y.copy(), *counters)
    active, events = np.arange(size), len(starts.chart.term.batch)
    for step in range(steps):
        slopes = gradients(starts, state.trial[active], active)
        active = _step(active, *slopes, state, tolerance, tuning)
        highest = groups.largest(starts.event, state.value, events)[starts.event[active]]
        active = active[state.value[active] >= highest - reach[1] - reach[0] * tuning.shrink**step]
        if not len(active):
            break
    return starts._replace(y=state.y, value=state.value)


def gradients(peaks: Peaks, y: Floats, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """ln w, its gradient and the lower triangle of its curvature, at `y` in these rows."""
    term, d = peaks.chart.term, y.shape[1]
    points = _stencils(peaks.chart, y, rows, d)
    values = points.log_cheap.reshape(len(y), -1)[:, : d + 1].copy()
    if peaks.variant is not None:
        start, axis = np.nonzero(values > -np.inf)
        point = start * LANES * (d // LANES + 1) + axis
        density = term.log_density(points.p, point, rows[start], peaks.variant[rows[start]])
        values[start, axis] = density + points.log_response.take(point)
    return _slopes(points, values, term.model.surrogate, term.detector, term.scaled, term.width)


def _stencils(chart: Chart, y: Floats, rows: Ints, axes: int) -> Points:
    """For each point, whole packs that hold it and then a step along each of so many axes."""
    x, row = _packed(y, rows, axes, chart.width)
    return chart.at_values(x, row, np.ones((len(x), LANES)))


@kernel
def _packed(y: Floats, rows: Ints, axes: int, width: Floats) -> tuple[Floats, Ints]:
    packs = axes // LANES + 1
    x, row = np.empty((len(y) * packs, y.shape[1], LANES)), np.empty(len(y) * packs, np.int64)
    for n in range(len(y)):
        for i in range(n * packs, (n + 1) * packs):
            row[i] = rows[n]
            for k in range(y.shape[1]):
                put(x, (i, k, 0), lanes(y[n, k] * width[rows[n], k]))
        for k in range(axes):
            x[n * packs + (k + 1) // LANES, k, (k + 1) % LANES] += _DIFFERENCE * width[rows[n], k]
    return x, row


@kernel
def _slopes(
    points: Points, values: Floats, tables: Surrogate, detector: Response, legs: Ints, width: Floats
) -> tuple[Floats, Floats, Floats]:
    """Value, gradient and curvature from the `values` at each start and a step along each axis."""
    p, (starts, d), poles = points.p, (len(values), values.shape[1] - 1), len(tables.poles)
    has_recoil, packs = len(detector.resolution) > 0, d // LANES + 1
    value, gradient, curvature = np.empty(starts), np.empty((starts, d)), np.zeros((starts, d, d))
    rest = poles + len(legs) + 2 * has_recoil
    pulls = np.zeros((rest + 2 * (tables.beam_spread > 0), packs * LANES))
    for n in range(starts):
        for pack in range(packs):
            i, lane = n * packs + pack, pack * LANES
            for r in range(poles):
                put(pulls, (r, lane), offshellness(p, i, tables.members, tables.poles, r))
            for r in range(len(legs)):
                pull = get(p, (i, legs[r], 0, 0)) * (1 / width[points.row[i], r])
                put(pulls, (poles + r, lane), pull)
            for r in range(2 * has_recoil):
                # The missing momentum takes up only a share of a change in the jets.
                row = points.row[i]
                unseen = 1 - detector.balance[detector.event[row]]["jet_share"]
                v = add(total(p, i, detector.balancing), total(p, i, detector.legs), -unseen)
                pull = v[1 + r] * (1 / detector.resolution[row])
                put(pulls, (poles + len(legs) + r, lane), pull)
            for r in range(len(pulls) - rest):
                v, energy = collision(p, i)
                scale = tables.is_lepton[r] / (2 * tables.beam_energies[r] * tables.beam_spread)
                put(pulls, (rest + r, lane), (energy + (1.0 - 2 * r) * v[3]) * scale)
        value[n] = values[n, 0]
        for k in range(d):
            gradient[n, k] = (values[n, k + 1] - values[n, 0]) * (1 / _DIFFERENCE)
            if not math.isfinite(gradient[n, k]):
                value[n] = -math.inf
        for r in range(len(pulls)):
            # 2 / (1 + r²) is the parabola that touches -ln(1 + r²) and stays below it.
            weight = (2 / (1 + pulls[r, 0] ** 2) if r < poles else 1.0) / _DIFFERENCE**2
            for k in range(d):
                pulls[r, k + 1] -= pulls[r, 0]
                if pulls[r, k + 1] != 0:
                    for j in range(k + 1):
                        curvature[n, k, j] += weight * pulls[r, k + 1] * pulls[r, j + 1]
    return value, gradient, curvature


@kernel
def _step(
    active: Ints,
    value: Floats,
    gradient: Floats,
    curvature: Floats,
    state: _State,
    tolerance: float,
    tuning: Climbing,
) -> Ints:
    """Judge each trial and set the next; return the starts that go on.

    The ridges are narrow and curved, so a long step falls off and the next one climbs back: a
    trial that loses height gets one more step before it is given up.
    """
    trial, damping, strikes = state.trial, state.damping, state.strikes
    d, going = trial.shape[1], 0
    move, still_active = np.empty(d), np.empty_like(active)
    for n in range(len(active)):
        s = active[n]
        is_better = value[n] > state.value[s]
        strikes[s] = 0 if is_better else strikes[s] + 1
        gives_up = strikes[s] > 1 or not math.isfinite(value[n])
        for k in range(d):
            if is_better:
                state.y[s, k], state.gradient[s, k] = trial[s, k], gradient[n, k]
            elif gives_up:
                trial[s, k], gradient[n, k] = state.y[s, k], state.gradient[s, k]
            for j in range(k + 1):
                if is_better:
                    state.curvature[s, k, j] = curvature[n, k, j]
                elif gives_up:
                    curvature[n, k, j] = state.curvature[s, k, j]
        if is_better:
            state.value[s] = value[n]
            damping[s] = max(damping[s] / tuning.easing, tuning.least_damping)
        elif gives_up:
            strikes[s], damping[s] = 0, tuning.stiffening * damping[s] + 1
        for k in range(d):
            # The step back onto the ridge is damped hard, so that it does not also move along it.
            curvature[n, k, k] += damping[s] + tuning.stiffening * strikes[s]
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
        if (promise > tolerance or strikes[s]) and state.value[s] > -math.inf:
            still_active[going], going = s, going + 1
    return still_active[:going]
