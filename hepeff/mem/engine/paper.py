"""The plain procedure of arXiv:1908.05286: NLopt on the unit cube, for one event at a time."""

import math

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._lanes.core import LANES
from hepeff.mem.engine import groups
from hepeff.mem.engine.branches import Fits
from hepeff.mem.engine.climb import Peaks, gradients
from hepeff.mem.engine.optimizers import optimise
from hepeff.mem.engine.term import Chart, Term
from hepeff.mem.phasespace.variables import from_unit_cube, plain_shapes

# The curvature that Laplace's method assumes, in units of the widths, where nothing is narrow.
_LEAST_CURVATURE = 0.15


def maximise_plainly(term: Term) -> Fits:
    """The maximum of each event, where every point takes the best assignment and solution.

    Its value is -inf if no point has a solution, and NaN if the amplitude was not a number.
    """
    chart = Chart(term, term.model.plain_mapping(term.lost))
    (starts,) = np.nonzero(groups.ranks(term.event) == 0)
    found = [_search(chart, rows) for rows in np.split(np.arange(len(term)), starts[1:])]
    row, variant, p, value, log_response = map(np.array, zip(*found, strict=True))
    return Fits(term.take(row), variant, p, value, log_response)


def _search(chart: Chart, rows: Ints) -> tuple[int, int, Floats, float, float]:
    term, shapes = chart.term, plain_shapes(chart.mapping.shapes)
    settings, variants = term.model.settings, len(term.model.topology.variants)
    assert settings.optimizer is not None
    first_lane = np.tile(np.eye(1, LANES), (len(rows), 1))
    best = rows[0], 0, term.measured[rows[0]], -math.inf, 0.0

    def objective(u: Floats, gradient: Floats) -> float:
        nonlocal best
        t = np.full((len(rows), len(u), LANES), from_unit_cube(u, shapes)[:, None])
        points = chart.at_coordinates(t, rows, first_lane.copy(), shapes)
        solved = np.flatnonzero(points.log_cheap > -np.inf).repeat(variants)
        if not len(solved):
            return -math.inf
        row, variant = points.row[solved // LANES], np.arange(len(solved)) % variants
        responses = points.log_response.take(solved)
        values = term.log_density(points.p, solved, row, variant) + responses
        top = int(values.argmax())
        if values[top] > best[3] or math.isnan(values[top]):
            p = points.p[solved[top] // LANES, :, :, 0]
            best = row[top], variant[top], p, values[top], responses[top]
        return float(values[top])

    budget, tolerance = settings.search_limits
    seed = int(term.batch.seed[term.event[rows[0]]] % 2**31)
    centre, reach = np.full(len(shapes), 0.5), 0.5 - 1e-9
    optimise(
        settings.optimizer, objective, centre, reach, tolerance=tolerance, budget=budget, seed=seed
    )
    return best


def log_peak_volume(fits: Fits) -> Floats:
    """ln(integral / height) of each peak, by Laplace's method with Breit-Wigner tails."""
    peaks, model = Peaks.at(fits.term, fits.p, off_shell=False), fits.term.model
    *_, curvature = gradients(peaks, peaks.y, np.arange(len(peaks.y)))
    curvature += np.tril(curvature, -1).transpose(0, 2, 1) + _LEAST_CURVATURE * np.eye(
        peaks.y.shape[1]
    )
    widths = np.log(math.sqrt(2 * math.pi) * peaks.chart.width).sum(axis=1)
    # A Breit-Wigner holds √π times as much as the Gaussian of its height and curvature.
    mapped = len(model.topology.resonances) - len(model.plain_mapping(fits.term.lost).unmapped)
    factor = math.pi ** (mapped / 2) * len(model.topology.variants)
    return (
        np.log(peaks.points().measure[:, 0] * factor) + widths - np.linalg.slogdet(curvature)[1] / 2
    )
