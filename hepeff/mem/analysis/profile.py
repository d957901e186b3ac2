"""Maximum likelihood in a few parameters, with profiles and contours.

The likelihood is that of `mixture`. It is scanned and not climbed, since a likelihood in couplings
often has two maxima, and an interval then has two pieces. The intervals of a single parameter are
those of `neyman`. With several, intervals and contours follow from Wilks's theorem.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, interpn
from scipy.optimize import minimize
from scipy.stats import chi2

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.mixture import SHARE, STEP, Density, Mixture, errors_at
from hepeff.mem.analysis.neyman import Experiments, experiments

ONE_SIGMA = float(chi2.cdf(1, 1))

# The likelihood is computed on a mesh of so many points in one, two and more dimensions. Splines
# carry it to a mesh of about _FINE_POINTS, on which the profiles are taken.
_MESH_POINTS = 81, 31**2, 15**3
_FINE_POINTS, _MOST_FINE_STEPS = 300_000, 1001
# The mesh closes in on the region within five standard deviations of the maximum.
_SHOWN_RISE = 25.0


@dataclass(frozen=True)
class LikelihoodFit:
    """The maximum of a likelihood, and −2 Δ ln L around it.

    Attributes
    ----------
    best
        The estimate of each parameter, and of ``background_share`` if that was fitted.
    errors, correlation
        From the sandwich estimator H⁻¹ (Σ w² g gᵀ) H⁻¹, with the curvature H of ln L and each
        event's gradient g. They hold for an imperfect hypothesis too, but only where ln L is a
        parabola. NaN if the maximum lies on an edge or is flat.
    normalisation_errors
        What the integration errors of the visible cross sections add.
    ranges
        Within which the parameters were free.
    axes, deviance
        Each parameter's values, and −2 Δ ln L on their mesh. Outside it that exceeds 25.
    events, events_left_out
        Those that entered, and those without a weight.
    experiments
        For a single parameter, the pseudo-experiments that give its `critical` values.
    """

    best: dict[str, float]
    errors: dict[str, float]
    correlation: Floats
    normalisation_errors: dict[str, float]
    ranges: dict[str, tuple[float, float]]
    axes: dict[str, Floats]
    deviance: Floats
    events: int
    events_left_out: int
    experiments: Experiments | None

    def profile(self, *names: str) -> Floats:
        """−2 Δ ln L on the `axes` of these parameters, at the best values of all others."""
        order = [list(self.axes).index(name) for name in names]
        moved = np.moveaxis(self.deviance, order, range(len(order)))
        return moved.min(axis=tuple(range(len(order), moved.ndim)))

    def deviance_at(self, **values: float) -> float:
        """The profile at these values; infinite outside the `axes`."""
        axes, point = [self.axes[name] for name in values], list(values.values())
        return float(interpn(axes, self.profile(*values), point, "linear", False, np.inf)[0])

    def critical(self, name: str, level: float = ONE_SIGMA) -> Floats:
        """On a parameter's axis, how high its profile may be within the interval."""
        if self.experiments:
            return self.experiments.critical(self.axes[name], level)
        return np.full(len(self.axes[name]), chi2.ppf(level, 1))

    def intervals(self, name: str, level: float = ONE_SIGMA) -> list[tuple[float, float]]:
        """The pieces of the profile-likelihood interval. An end of the range may end one."""
        x, excess = self.axes[name], self.profile(name) - self.critical(name, level)
        is_inside = excess <= 0
        at = np.flatnonzero(is_inside[1:] != is_inside[:-1])
        crossings = x[at] + np.diff(x)[at] * excess[at] / (excess[at] - excess[at + 1])
        ends = np.r_[x[:1][is_inside[:1]], crossings, x[-1:][is_inside[-1:]]].tolist()
        return list(zip(ends[::2], ends[1::2], strict=True))

    def is_bounded(self, name: str, level: float = ONE_SIGMA) -> bool:
        """Whether the interval stays clear of both ends of the range."""
        ends = set(itertools.chain(*self.intervals(name, level)))
        return not ends & set(self.ranges[name])

    def __repr__(self) -> str:
        found = (f"{name} = {x:.5g} ± {self.errors[name]:.2g}" for name, x in self.best.items())
        return f"LikelihoodFit({', '.join(found)}, events={self.events})"


def fit_likelihood(
    signal: Density,
    ranges: Mapping[str, tuple[float, float]],
    background: Density | None = None,
    share: float | None = None,
    weights: ArrayLike = 1.0,
) -> LikelihoodFit:
    """Maximise the likelihood within `ranges`. A `share` of None is fitted."""
    if share is not None and not (background and 0 <= share < 1):
        msg = f"the background share {share:g} needs a background, and must lie between 0 and 1"
        raise InputError(msg)
    for name, (low, high) in ranges.items():
        if not -np.inf < low < high < np.inf:
            msg = (
                f"the range of {name} must be two numbers, the smaller first, not {low} and {high}"
            )
            raise InputError(msg)
    mixture = Mixture(list(ranges), signal, None if share == 0 else background, share, weights)
    limits = np.array(list(ranges.values()), dtype=np.float64)
    box = limits
    while True:
        axes, deviance, inner = _scan(mixture, box)
        if (np.ptp(inner, axis=1) > 0.6 * np.ptp(box, axis=1)).all():
            break
        box = inner
    start = [
        x[i] for x, i in zip(axes, np.unravel_index(deviance.argmin(), deviance.shape), strict=True)
    ]
    corner, side = box[:, 0], np.ptp(box, axis=1)
    found = minimize(
        lambda u: mixture.deviance((corner + side * u)[None])[0] - deviance.min(),
        (start - corner) / side,
        bounds=[(0, 1)] * len(box),
        options={"eps": 1e-6},
    )
    best = corner + side * found.x
    is_inside = bool(
        np.all((best - limits[:, 0] > STEP * side) & (limits[:, 1] - best > STEP * side))
    )
    at_best = errors_at(mixture, best, STEP * side, is_inside)
    names, errors = [*ranges, SHARE], np.sqrt(np.diag(at_best.covariance))
    with np.errstate(all="ignore"):
        correlation = at_best.covariance / np.outer(errors, errors)
    deviance = (deviance - deviance.min() - min(found.fun, 0)) / at_best.inflation
    sampled = None
    if len(ranges) == 1:
        plausible = axes[0][deviance < deviance.min() + _SHOWN_RISE]
        sampled = experiments(mixture, plausible, best[0], at_best.inflation)
    return LikelihoodFit(
        best=dict(zip(names, at_best.values.tolist(), strict=False)),
        errors=dict(zip(names, errors.tolist(), strict=False)),
        correlation=correlation,
        normalisation_errors=dict(zip(names, at_best.normalisation.tolist(), strict=False)),
        ranges={name: (float(low), float(high)) for name, (low, high) in ranges.items()},
        axes=dict(zip(ranges, axes, strict=True)),
        deviance=deviance,
        events=len(mixture.weight),
        events_left_out=int(np.sum(~mixture.rows)),
        experiments=sampled,
    )


def _scan(mixture: Mixture, box: Floats) -> tuple[list[Floats], Floats, Floats]:
    """The fine mesh's axes, −2 ln L on it, and the box that holds all of its low values."""
    count = len(box)
    steps = max(round(_MESH_POINTS[min(count, 3) - 1] ** (1 / count)), 5)
    coarse = [np.linspace(low, high, steps) for low, high in box]
    points = np.stack(np.meshgrid(*coarse, indexing="ij"), axis=-1)
    deviance = mixture.deviance(points.reshape(-1, count)).reshape(points.shape[:-1])
    computed = points[deviance < deviance.min() + _SHOWN_RISE]
    fine_steps = min(int(_FINE_POINTS ** (1 / count)), _MOST_FINE_STEPS)
    fine = [np.linspace(low, high, fine_steps) for low, high in box]
    for axis in range(count):
        deviance = CubicSpline(coarse[axis], deviance, axis=axis)(fine[axis])
    # A narrow valley may pass between the computed points, and a spline may overshoot: take both.
    indices = np.nonzero(deviance < deviance.min() + _SHOWN_RISE)
    low = np.vstack([computed, np.column_stack([x[i] for x, i in zip(fine, indices, strict=True)])])
    cell = np.ptp(box, axis=1) / (steps - 1)
    inner = np.column_stack([low.min(axis=0) - cell, low.max(axis=0) + cell])
    return fine, deviance, inner.clip(box[:, :1], box[:, 1:])
