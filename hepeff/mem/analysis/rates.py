"""The visible cross sections by which a likelihood divides the weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import event_weights
from hepeff.mem.analysis.measurement import Acceptance, collisions_of, normalised_transfer
from hepeff.mem.cross_section.cuts import kind_of
from hepeff.mem.cross_section.integral import common_cross_sections
from hepeff.mem.grid import JET_SCALE, Grid, grid_points
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.particles import B_QUARK
from hepeff.mem.polynomial import expand
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING
from hepeff.mem.transfer.scaled import ScaledTransfer


@dataclass(frozen=True, init=False)
class Rates:
    """One hypothesis's visible cross section in pb.

    Attributes
    ----------
    hypothesis
        The name that starts its branches.
    values
        At each point of the grid, or the coefficient of each term of the polynomial, in the order
        of the branches. One number if the hypothesis has neither.
    covariance
        Of the values; by default zero.
    is_relative
        Whether they are in an arbitrary unit, which cannot be set against another hypothesis.
    """

    hypothesis: str
    values: Floats
    covariance: Floats
    is_relative: bool

    def __init__(
        self,
        hypothesis: str,
        values: ArrayLike,
        covariance: ArrayLike | None = None,
        is_relative: bool = False,
    ) -> None:
        numbers = np.atleast_1d(np.asarray(values, dtype=np.float64))
        errors = np.zeros((len(numbers),) * 2) if covariance is None else np.asarray(covariance)
        vars(self).update(
            hypothesis=hypothesis, values=numbers, covariance=errors, is_relative=is_relative
        )

    @property
    def varied(self) -> Floats:
        """The values, and those with each principal component of their error added: (values, n)."""
        variances, directions = np.linalg.eigh(self.covariance)
        modes = directions[:, variances > 0] * np.sqrt(variances[variances > 0])
        return self.values[:, None] + np.pad(modes, ((0, 0), (1, 0)))


def coupling_rates(
    hypothesis: Hypothesis,
    couplings: str | Sequence[str],
    settings: Settings,
    acceptance: Acceptance,
    precision: float = 0.003,
) -> Rates:
    """The visible cross section as a polynomial, with the terms of `weigh_couplings`.

    `settings` are those with which the events were weighed, and must name a normalised transfer
    function. `precision` is the relative error at which the integration stops.
    """
    expansion = expand(hypothesis, (couplings,) if isinstance(couplings, str) else tuple(couplings))
    points, inverse = (expansion.points, expansion.inverse) if expansion else ([{}], np.eye(1))
    values, covariance = _at(points, hypothesis, settings, acceptance, precision)
    return Rates(hypothesis.name, inverse @ values, inverse @ covariance @ inverse.T)


def grid_rates(
    hypothesis: Hypothesis,
    grid: Grid | Sequence[Grid],
    settings: Settings,
    acceptance: Acceptance,
    precision: float = 0.003,
) -> Rates:
    """The visible cross section at the points of `weigh_grid`; otherwise as `coupling_rates`."""
    points = grid_points([grid] if isinstance(grid, Grid) else grid)
    return Rates(hypothesis.name, *_at(points, hypothesis, settings, acceptance, precision))


def _at(
    points: Sequence[Mapping[str, float]],
    hypothesis: Hypothesis,
    settings: Settings,
    acceptance: Acceptance,
    precision: float,
) -> tuple[Floats, Floats]:
    """The cross sections, from common random numbers, and their covariance."""
    transfer = normalised_transfer(settings)
    cuts = acceptance.cuts_for(hypothesis, transfer)
    transfers = [
        ScaledTransfer(transfer, each[JET_SCALE]) if JET_SCALE in each else transfer
        for each in points
    ]
    parameters = [{k: x for k, x in each.items() if k != JET_SCALE} for each in points]
    found = []
    for i, process in enumerate(hypothesis.processes):
        # Each process has its own random numbers, so that the covariances add.
        own = collisions_of(replace(settings, seed=settings.seed + i))
        variants = [process.replace(**each) for each in parameters]
        found.append(
            common_cross_sections(variants, cuts, transfer=transfers, precision=precision, **own)
        )
    values, covariances = zip(*found, strict=True)
    return np.sum(values, axis=0), np.sum(covariances, axis=0)


def check_same_objects(hypotheses: Sequence[Hypothesis]) -> None:
    """Densities can be mixed only if they are densities of the same measured objects."""

    def objects(hypothesis: Hypothesis) -> set[tuple[str, ...]]:
        kinds = (
            ["b jet" if abs(leg.pdgs[0]) == B_QUARK else kind_of(leg) for leg in process.legs]
            for process in hypothesis.processes
        )
        return {tuple(sorted(filter(None, each))) for each in kinds}

    if any(objects(each) != objects(hypotheses[0]) for each in hypotheses):
        seen = " and ".join(f"{x.name} ({', '.join(min(objects(x)))})" for x in hypotheses)
        msg = (
            f"{seen} leave different objects, so their computed cross sections do not compare: "
            "give your own with --cross-sections and --background-cross-sections"
        )
        raise InputError(msg)


def simulated_rates(
    branches: Mapping[str, ArrayLike], hypothesis: str, weights: ArrayLike = 1.0
) -> Rates:
    """σ(c) / σ(c₀), as the mean of p(c) / p(c₀) over events that were simulated at c₀.

    `branches` are those of `weigh_couplings`, for a simulation with the selection of the data,
    whatever that is. The likelihood is then that of the simulation, reweighted by p(c) / p(c₀). It
    has no bias at c₀, even where the hypothesis describes the events only roughly.
    """
    rows = np.asarray(branches[f"{hypothesis}_poly_logp"]) > MISSING
    coefficients = np.asarray(branches[f"{hypothesis}_poly"], dtype=np.float64)[rows]
    weight = event_weights(weights, len(rows), "simulated", rows)[rows]
    if len(weight) < 2 or not weight.sum() > 0:
        msg = f"only {len(weight)} simulated events have a weight under {hypothesis}"
        raise InputError(msg)
    mean = weight @ coefficients / weight.sum()
    deviations = (coefficients - mean) * (weight / weight.sum())[:, None]
    return Rates(hypothesis, mean, deviations.T @ deviations, is_relative=True)
