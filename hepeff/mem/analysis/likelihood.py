"""Measure a parameter, such as the top mass, from weights on a grid of its values."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike, NDArray

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import event_weights, with_nan

# The curve is fitted within five standard deviations of its lowest point, and to no fewer than
# five points, so that it averages over the noise of the integrals.
_FITTED_RISE = 25.0
_FITTED_POINTS = 5


@dataclass(frozen=True)
class Likelihood:
    """−2 ln L on a grid, and the minimum of a polynomial through its lowest points.

    Attributes
    ----------
    values, deviance
        The grid, and −2 ln L there, counted from the fitted minimum.
    curve
        Points (x, −2 ln L) along the polynomial, for drawing.
    best
        The estimate; the edge of the grid if `is_valid` is false.
    error
        Its statistical error, from the spread of the events' slopes. Unlike the width of the
        curve, this allows for event weights, integration noise and an imperfect hypothesis.
    normalisation_error
        What the cross sections' errors add, if they are independent. With common random numbers
        they are not, and this is an upper limit.
    events, events_left_out
        An event counts only if it has a weight at every point.
    is_valid
        Whether the minimum lies inside the grid.
    """

    values: Floats
    deviance: Floats
    curve: Floats
    best: float
    error: float
    normalisation_error: float
    events: int
    events_left_out: int
    is_valid: bool

    def __repr__(self) -> str:
        result = f"{self.best:.5g} ± {self.error:.2g}" if self.is_valid else "outside the grid"
        return f"Likelihood({result}, events={self.events})"


def likelihood_scan(
    values: ArrayLike,
    logp: ArrayLike,
    cross_sections: ArrayLike,
    *,
    cross_section_errors: ArrayLike = 0.0,
    weights: ArrayLike = 1.0,
) -> Likelihood:
    """Maximise L = Π P(event | value) / σ_visible(value).

    The result is unbiased only if the transfer function is normalised in the measured energy, and
    the cross sections have the cuts and the smearing that the events had.

    Parameters
    ----------
    values
        Three or more values of the parameter, close enough for five neighbours to lie on a cubic.
    logp
        ln P, with shape (values, events); −999 or not finite where an event has no weight.
    cross_sections, cross_section_errors
        The visible cross section at each value, in any unit.
    weights
        Of the events. Their overall size does not matter.
    """
    grid, table, sigma = (np.asarray(x, dtype=np.float64) for x in (values, logp, cross_sections))
    if grid.ndim != 1 or len(np.unique(grid[np.isfinite(grid)])) != len(grid) or len(grid) < 3:
        msg = f"a likelihood needs three or more different values of the parameter, not {grid}"
        raise InputError(msg)
    if table.ndim != 2 or len(table) != len(grid) or sigma.shape != grid.shape:
        msg = (
            f"for {len(grid)} values, logp must have shape ({len(grid)}, events) and the cross "
            f"sections ({len(grid)},), not {table.shape} and {sigma.shape}"
        )
        raise InputError(msg)
    if not np.all(np.isfinite(sigma) & (sigma > 0)):
        msg = f"the visible cross sections must be positive, not {sigma}: loosen the cuts"
        raise InputError(msg)
    complete = np.asarray(np.isfinite(with_nan(table)).all(axis=0))
    weight = event_weights(weights, len(complete), "measured", complete)[complete]
    if np.count_nonzero(weight) < 2 or not weight.sum() > 0:
        msg = f"only {complete.sum()} of {len(complete)} events have a weight at every value"
        raise InputError(msg)
    # So scaled, the weights sum to the effective number of events.
    weight = weight * weight.sum() / (weight @ weight)
    order = np.argsort(grid)
    grid, relative_error = grid[order], (np.asarray(cross_section_errors) / sigma)[order]
    per_event = (table[:, complete] - np.log(sigma)[:, None])[order]
    deviance = -2 * per_event @ weight

    count = max(_FITTED_POINTS, int(np.sum(deviance < deviance.min() + _FITTED_RISE)))
    near = np.argsort(np.abs(grid - grid[np.argmin(deviance)]))[:count]
    centre, span = grid[near[0]], np.ptp(grid[near])
    fit = _polynomial_fit((grid[near] - centre) / span, per_event[near] * weight)
    x = (np.linspace(grid[near].min(), grid[near].max(), 20001) - centre) / span
    curve = polynomial.polyval(x, fit @ deviance[near])
    lowest = int(np.argmin(curve))
    is_valid = 0 < lowest < len(x) - 1
    slope, bend = (
        polynomial.polyval(x[lowest], polynomial.polyder(fit, n)) / span**n for n in (1, 2)
    )
    information = bend @ deviance[near] / 2 if is_valid else np.nan
    return Likelihood(
        values=grid,
        deviance=deviance - curve[lowest],
        curve=np.array([centre + span * x, curve - curve[lowest]])[:, ::100],
        best=float(centre + span * x[lowest]),
        error=float(np.linalg.norm(weight * (slope @ per_event[near])) / information),
        normalisation_error=float(
            weight.sum() * np.linalg.norm(slope * relative_error[near]) / information
        ),
        events=int(complete.sum()),
        events_left_out=int((~complete).sum()),
        is_valid=is_valid,
    )


def _polynomial_fit(x: Floats, per_event: Floats) -> NDArray[np.floating]:
    """The matrix that fits a parabola to values at `x`, or a cubic if the events call for one."""
    if len(x) >= _FITTED_POINTS:
        cubic = np.linalg.pinv(polynomial.polyvander(x, 3))
        skews = cubic[3] @ per_event
        if abs(skews.sum()) > 3 * np.linalg.norm(skews):
            return cubic
    return np.linalg.pinv(polynomial.polyvander(x, 2))
