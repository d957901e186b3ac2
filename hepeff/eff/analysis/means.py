"""Means of the efficiency times functions, over weighted events."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.analysis.estimate import Count, Estimate
from hepeff.eff.analysis.events import Functions, Judge, batches, count_statuses, responses, stacked
from hepeff.eff.prediction import Status
from hepeff.errors import InputError


@dataclass(frozen=True)
class Means:
    """Σ w ε f / Σ w g for each function f; the fields are those of an `Estimate`.

    `influence` gives, for a slice of the events, what each adds to the error of the means:
    w (ε f − mean × g) / Σ w g, with shape (events, functions).
    """

    names: tuple[str, ...]
    values: Floats
    shifts: Floats
    unmeasured: Floats
    counts: dict[Status, Count]
    size: int
    influence: Callable[[slice], Floats]

    def estimate(self) -> Estimate:
        statistical = covariance_of(self.influence, self.size)
        return Estimate(
            self.names, self.values, statistical, self.shifts, self.unmeasured, self.counts
        )


def covariance_of(influence: Callable[[slice], Floats], size: int) -> Floats:
    """The events are independent, so the squares of their influences add up."""
    terms = (influence(part) for part in batches(size))
    return np.asarray(sum(term.T @ term for term in terms))


def weighted_means(judge: Judge, weights: Floats, functions: Functions, *, regional: bool) -> Means:
    """With `regional` the functions are masks, and g = f. Otherwise g = 1.

    An event with status 2, 3 or 4 enters with the efficiency that the model gives it. The errors
    of all those move together, as the first `unmeasured` shift. One with a bad value is taken to be
    like the rest, with an error of 100%, which is the second.
    """
    size = len(weights)
    eff, status = np.empty(size), np.empty(size, np.int8)
    sums = np.zeros((2 + judge.model.n_variations, len(functions)))
    known, unknown = np.zeros((2, len(functions)))

    def both(part: slice) -> tuple[Floats, Floats]:
        """f, which is not needed of an event with a bad value, and g."""
        values = stacked(functions, part)
        usable = np.where(status[part, None] == Status.BAD_VALUE, 0.0, values)
        return usable, values if regional else np.ones_like(values)

    for batch in batches(judge.size):
        found, part = judge(batch, cross_fit=False), judge.rows(batch)
        response, bad = responses(found), found.status == Status.BAD_VALUE
        eff[part], status[part] = response[:, 0], found.status
        f, g = both(part)
        _check_finite(f, functions, part.start)
        sums += response.T @ (weights[part, None] * f)
        known += (weights[part] * ~bad) @ g
        unknown += (weights[part] * bad) @ g
    counts = count_statuses(status, weights)
    check_sums(known, functions)
    values, extrapolated, *shifts = sums / known

    def influence(batch: slice) -> Floats:
        part = judge.rows(batch)
        (f, g), usable = both(part), weights[part] * (status[part] != Status.BAD_VALUE)
        return judge.by_event(usable[:, None] * (eff[part, None] * f - values * g) / known, batch)

    unmeasured = np.array([extrapolated, values * unknown / (known + np.abs(unknown))])
    return Means(
        tuple(functions), values, np.array(shifts), unmeasured, counts, judge.size, influence
    )


def check_sums(sums: Floats, names: Functions) -> None:
    """Refuse to divide by a sum of weights that is not positive."""
    for name, total in zip(names, sums, strict=True):
        if not total > 0:
            msg = (
                f"the weights of the events in {name!r} add up to {total:g}, so they have no mean: "
                "check the weight and the regions"
            )
            raise InputError(msg)


def _check_finite(values: Floats, names: Functions, start: int) -> None:
    if not (finite := np.isfinite(values)).all():
        row, index = np.argwhere(~finite)[0]
        msg = f"the function {list(names)[index]!r} is {values[row, index]:g} in row {start + row}"
        raise InputError(msg)
