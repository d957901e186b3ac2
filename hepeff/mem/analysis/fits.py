"""Likelihood fits to the branches of `weigh_couplings` and of `weigh_grid`."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.expressions import Value, parse
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.mem.analysis.mixture import Density, Values
from hepeff.mem.analysis.profile import LikelihoodFit, fit_likelihood
from hepeff.mem.analysis.rates import Rates
from hepeff.mem.analysis.separation import Branches
from hepeff.mem.couplings import stored_terms
from hepeff.mem.grid import JET_SCALE, Grid
from hepeff.mem.polynomial import Terms
from hepeff.mem.status import MISSING

# More would take a mesh of too many points, and their profiles need a minimiser.
_MOST_COUPLINGS = 3


def fit_couplings(
    branches: Branches,
    signal: Rates,
    ranges: Mapping[str, tuple[float, float]],
    couplings: Mapping[str, float | str] | None = None,
    *,
    background: Rates | None = None,
    background_share: float | None = None,
    weights: ArrayLike = 1.0,
) -> LikelihoodFit:
    """Measure couplings from the shapes of the events' distributions, without their number.

    Parameters
    ----------
    branches
        Those of `weigh_couplings`; for a background without a polynomial, also those of `weigh`.
    signal, background
        From `coupling_rates` or `simulated_rates`. They name the hypotheses.
    ranges
        The parameters to fit, each with its lowest and highest value.
    couplings
        Each coupling that is not itself fitted: a number, or an expression in the fitted
        parameters, as in ``{"kappa_t": "cos(alpha)", "kappa_t_odd": "sin(alpha)"}``.
    background_share
        The background's share of the events. By default it is fitted.
    weights
        Of the events. Their overall size does not matter.
    """
    given = _compatible(branches, signal, background)
    terms = [stored_terms(branches, each.hypothesis) for each in given]
    if terms[0] is None:
        msg = f"there is no branch {signal.hypothesis}_poly: weigh the events with --couplings"
        raise InputError(msg)
    names = list(dict.fromkeys(name for each in terms if each for name in each.couplings))
    values = _couplings_from(list(ranges), couplings or {}, names)
    first, *second = (
        _polynomial_density(branches, rates, own, values)
        for rates, own in zip(given, terms, strict=True)
    )
    _refuse_overall_factor([first, *second], ranges)
    return fit_likelihood(first, ranges, next(iter(second), None), background_share, weights)


def fit_grid(
    branches: Branches,
    signal: Rates,
    grid: Grid | Sequence[Grid],
    *,
    background: Rates | None = None,
    background_share: float | None = None,
    weights: ArrayLike = 1.0,
) -> LikelihoodFit:
    """Measure the parameters of a grid together, such as the top mass and the jet scale.

    Cubic splines carry each event's ln p between the points. `branches` are those of `weigh_grid`
    for this `grid`, and the rates those of `grid_rates`. The rest is as in `fit_couplings`.
    """
    grids = [grid] if isinstance(grid, Grid) else list(grid)
    if short := [each.parameter for each in grids if len(each.values) == 2]:
        msg = f"a likelihood needs three or more values of {short[0]}, or one to fix it"
        raise InputError(msg)
    free = [each for each in grids if len(each.values) > 1]
    if not free:
        msg = "a likelihood needs a parameter with three or more values"
        raise InputError(msg)
    given = _compatible(branches, signal, background)
    first, *second = (_grid_density(branches, each, free) for each in given)
    ranges = {each.parameter: (each.values[0], each.values[-1]) for each in free}
    return fit_likelihood(first, ranges, next(iter(second), None), background_share, weights)


def _compatible(branches: Branches, signal: Rates, background: Rates | None) -> list[Rates]:
    if not len(np.asarray(next(iter(branches.values()), ()))):
        msg = "there are no events to fit"
        raise InputError(msg)
    if background and (signal.is_relative or background.is_relative):
        msg = "a background needs both cross sections in pb, and simulated rates have no unit"
        raise InputError(msg)
    return [signal, background] if background else [signal]


def _branch(branches: Branches, name: str) -> Floats:
    if name not in branches:
        msg = f"the weights have no branch {name}{suggest(name, branches)}"
        raise InputError(msg)
    return np.asarray(branches[name], dtype=np.float64)


def _couplings_from(
    fitted: list[str], defined: Mapping[str, float | str], couplings: list[str]
) -> Callable[[Values], Values]:
    """The function from the fitted parameters to the couplings. Their names may have any case."""
    if not 0 < len(fitted) <= _MOST_COUPLINGS:
        msg = f"give 1 to {_MOST_COUPLINGS} parameters a range, as in --range {couplings[0]}=-2:2"
        raise InputError(msg)
    spelt = {name.lower(): name for name in couplings}
    texts = [(name, f"`{name}`") for name in fitted if name.lower() in spelt]
    rules = {}
    for name, text in [*texts, *defined.items()]:
        if name.lower() not in spelt or spelt[name.lower()] in rules:
            msg = f"give each of {', '.join(couplings)} one range or value, and not {name!r} too"
            raise InputError(msg)
        rules[spelt[name.lower()]] = parse(str(text))
    used = {name for rule in rules.values() for name in rule.names}
    for name in sorted(used - {*fitted, *NAMED_CONSTANTS}):
        msg = f"{name!r} has no range{suggest(name, fitted)}"
        raise InputError(msg)
    for name in sorted(set(fitted) - used):
        msg = (
            f"{name!r} is none of the couplings {', '.join(couplings)}, and none is set to an "
            f"expression in it{suggest(name, couplings)}"
        )
        raise InputError(msg)
    for name in sorted(set(couplings) - rules.keys()):
        msg = f"the coupling {name} needs a range or a value"
        raise InputError(msg)

    def values(at: Values) -> Values:
        known, size = {**NAMED_CONSTANTS, **at}, len(at[fitted[0]])
        found = {
            name: rule.evaluate(lambda key: Value(np.asarray(known[key]))).data + np.zeros(size)
            for name, rule in rules.items()
        }
        for name in (name for name, x in found.items() if not np.isfinite(x).all()):
            msg = f"{name} = {rules[name].text} is not a number all through the ranges"
            raise InputError(msg)
        return found

    return values


def _polynomial_density(
    branches: Branches, rates: Rates, terms: Terms | None, couplings: Callable[[Values], Values]
) -> Density:
    """A hypothesis without `terms` does not depend on the couplings."""
    name = rates.hypothesis
    logp = _branch(branches, f"{name}_poly_logp" if terms else f"{name}_logp")
    has_weight = logp > MISSING
    coefficients = _branch(branches, f"{name}_poly").T if terms else np.ones((1, len(logp)))
    if len(rates.values) != len(coefficients):
        listed = ", ".join(terms.names if terms else ["1"])
        msg = f"{name} has the terms {listed}, but {len(rates.values)} cross sections are given"
        raise InputError(msg)
    offset, varied = np.where(has_weight, logp, -np.inf), rates.varied

    def monomials(at: Values) -> Floats:
        values = couplings(at)
        if terms is None:
            return np.ones((len(next(iter(values.values()))), 1))
        return terms(np.column_stack([values[each] for each in terms.couplings]))

    def log_weights(at: Values) -> Floats:
        # Where an amplitude vanishes, rounding may leave its square below zero.
        return offset + np.log(np.maximum(monomials(at) @ coefficients, 1e-100))

    def log_rates(at: Values) -> Floats:
        sigma = monomials(at) @ varied
        if not (sigma[:, 0] > 0).all():
            where = ", ".join(f"{key} = {x[sigma[:, 0].argmin()]:.4g}" for key, x in at.items())
            msg = (
                f"the visible cross section of {name} is not positive at {where}: change the range"
            )
            raise InputError(msg)
        return np.log(np.maximum(sigma, 1e-100))

    return Density(log_weights, log_rates, has_weight)


def _refuse_overall_factor(
    densities: Sequence[Density], ranges: Mapping[str, tuple[float, float]]
) -> None:
    """If all terms have one degree, scaling the couplings changes the rate and no shape."""
    at = {name: (0.31 * low + 0.69 * high) * np.r_[1, 0.9] for name, (low, high) in ranges.items()}
    logs = [(x.log_weights(at) - x.log_rates(at)[:, :1])[:, x.has_weight] for x in densities]
    if logs[0].size and all(np.all(np.ptp(each, axis=0) < 1e-9) for each in logs):
        msg = (
            f"a common factor of {' and '.join(ranges)} changes only the rate, which this "
            "likelihood leaves out: fit one coupling beside another that is not zero, or an angle "
            "between two, as with --set 'a=cos(alpha)' --set 'b=sin(alpha)' --range alpha=-1.5:1.5"
        )
        raise InputError(msg)


class _Splines:
    """Interpolation on a grid is linear: calling this gives its matrix (points, grid points).

    A Gaussian response makes ln p a parabola in 1 / jet_scale, so that is the splines' variable. In
    the scale itself, three points a step h apart would move the maximum by h².
    """

    def __init__(self, grids: Sequence[Grid]) -> None:
        self._splines = {
            each.parameter: CubicSpline(
                self._variable(each.parameter, np.array(each.values)), np.eye(len(each.values))
            )
            for each in grids
        }

    @staticmethod
    def _variable(name: str, values: Floats) -> Floats:
        return -1 / values if name == JET_SCALE else values

    def __call__(self, at: Values) -> Floats:
        matrix = np.ones((len(next(iter(at.values()))), 1))
        for name, spline in self._splines.items():
            factors = spline(self._variable(name, at[name]))
            matrix = (matrix[:, :, None] * factors[:, None, :]).reshape(len(matrix), -1)
        return matrix


def _grid_density(branches: Branches, rates: Rates, grids: Sequence[Grid]) -> Density:
    logp = _branch(branches, f"{rates.hypothesis}_grid_logp")
    points = np.array(list(itertools.product(*(each.values for each in grids))))
    if logp.shape[1:] != (len(points),) or rates.values.shape != (len(points),):
        msg = (
            f"the grid has {len(points)} points, but the weights have shape {logp.shape} and "
            f"{rates.values.size} cross sections are given"
        )
        raise InputError(msg)
    if not np.all(rates.values > 0):
        msg = f"the visible cross sections must be positive, not {rates.values}: loosen the cuts"
        raise InputError(msg)
    has_weight = np.asarray((logp > MISSING).all(axis=1))
    table, offset = np.where(has_weight, logp.T, 0.0), np.where(has_weight, 0.0, -np.inf)
    matrix = _Splines(grids)
    log_sigma = _smoothed(points, np.log(np.maximum(rates.varied, 1e-100)))
    return Density(
        lambda at: matrix(at) @ table + offset, lambda at: matrix(at) @ log_sigma, has_weight
    )


def _smoothed(points: Floats, log_sigma: Floats) -> Floats:
    """`Density.log_rates` at the grid's points, by the lowest polynomial that fits within errors.

    The likelihood multiplies ln σ by the number of events. Events that cross a cut between two jet
    scales leave noise in it, which a spline would follow.
    """
    x = (points - points.mean(axis=0)) / points.std(axis=0)
    for degree in 2, 3, 4:
        powers = [k for k in np.ndindex((degree + 1,) * x.shape[1]) if sum(k) <= degree]
        basis = Terms((), np.array(powers))(x)
        fitted = basis @ np.linalg.pinv(basis) @ log_sigma
        residuals = log_sigma - fitted
        noise = residuals[:, 1:] - residuals[:, :1]
        if np.linalg.norm(residuals[:, 0]) < 3 * np.linalg.norm(noise):
            return fitted
    return log_sigma
