"""Quantities that depend on an efficiency, with their covariance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.eff.notebook import html_table
from hepeff.eff.prediction import Status
from hepeff.errors import InputError, suggest

# The name of the quantity that is taken over all events.
ALL = "all"
_REASONS = {
    Status.BAD_VALUE: "with a bad value",
    Status.OUTSIDE: "outside the model's range",
    Status.TOO_LOW: "where the efficiency is zero or too low for a weight",
    Status.UNDETERMINED: "where the efficiency is undetermined",
}


class Count(NamedTuple):
    """A number of events, and the sum of their own weights."""

    events: int
    weight: float


class Quantity(NamedTuple):
    """A value, its whole error, and the three parts of that error; see `Estimate`."""

    value: float
    error: float
    statistical_error: float
    efficiency_error: float
    unmeasured_error: float

    def __str__(self) -> str:
        digits = max(1 - int(np.floor(np.log10(self.error))), 0) if self.error > 0 else 6
        parts = zip(self[2:], ("statistical", "efficiency", "unmeasured events"), strict=True)
        shown = ", ".join(f"{size:.{digits}f} {name}" for size, name in parts if size)
        return f"{self.value:.{digits}f} ± {self.error:.{digits}f}" + f" ({shown})" * bool(shown)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """Named quantities with correlated errors. ``estimate[name]`` gives one as a `Quantity`.

    Attributes
    ----------
    names, values
        The n quantities.
    statistical
        Shape (n, n): the covariance from the finite number of events that were summed.
    shifts
        Shape (variations, n): how each variation of the model moves the quantities. They are
        independent, and a row means the same variation in all estimates from one model.
    unmeasured
        Shape (any, n): further independent shifts, from the events with a non-zero status.
    counts
        The events of each status.
    """

    names: tuple[str, ...]
    values: Floats
    statistical: Floats
    shifts: Floats
    unmeasured: Floats
    counts: Mapping[Status, Count]

    @property
    def covariance(self) -> Floats:
        """Of all sources together, shape (n, n)."""
        return self.statistical + self.shifts.T @ self.shifts + self.unmeasured.T @ self.unmeasured

    @property
    def errors(self) -> Floats:
        shifts = np.vstack([self.shifts, self.unmeasured])
        return np.sqrt(self.statistical.diagonal() + np.sum(shifts**2, axis=0))

    @property
    def value(self) -> float:
        """Of the first quantity, which for a yield or an average is that of all events."""
        return float(self.values[0])

    @property
    def error(self) -> float:
        """Of the first quantity."""
        return float(self.errors[0])

    def __getitem__(self, name: str) -> Quantity:
        if name not in self.names:
            msg = f"no quantity {name!r} in this estimate{suggest(name, self.names)}"
            raise InputError(msg)
        index = self.names.index(name)
        parts = (
            float(np.sqrt(self.statistical[index, index])),
            float(np.linalg.norm(self.shifts[:, index])),
            float(np.linalg.norm(self.unmeasured[:, index])),
        )
        return Quantity(float(self.values[index]), float(np.linalg.norm(parts)), *parts)

    def propagate(
        self, function: Callable[[Floats], ArrayLike], names: Sequence[str] | None = None
    ) -> "Estimate":
        """Carry the errors through a function of the `values`, such as a ratio or a whole fit.

        It is called at the values, and then one standard deviation along each principal direction
        of each source of error: at most about 2n times. The errors are those of a linear function.
        """
        central = np.atleast_1d(np.asarray(function(self.values), np.float64))
        names = tuple(map(str, range(len(central))) if names is None else names)
        if central.shape != (len(names),):
            msg = f"the function gave shape {central.shape}, not one value for each of {names}"
            raise InputError(msg)
        # In units of the errors, so that a small quantity is not lost beside a large one.
        unit = np.where(self.errors > 0, self.errors, 1.0)

        def moved(shifts: Floats) -> Floats:
            back, sizes, directions = np.linalg.svd(shifts / unit, full_matrices=False)
            kept = sizes > 1e-6
            steps = sizes[kept, None] * directions[kept] * unit
            changes = [np.asarray(function(self.values + step)) - central for step in steps]
            return back[:, kept] @ np.reshape(changes, (len(steps), len(central)))

        variances, modes = np.linalg.eigh(self.statistical / np.outer(unit, unit))
        statistical = moved((modes * np.sqrt(np.maximum(variances, 0.0))).T * unit)
        return Estimate(
            names,
            central,
            statistical.T @ statistical,
            moved(self.shifts),
            moved(self.unmeasured),
            self.counts,
        )

    def remarks(self) -> list[str]:
        """A sentence for each non-zero status that occurred."""
        whole = sum(count.events for count in self.counts.values())
        return [
            f"Status {status.value}: {count.events:,} of {whole:,} events {_REASONS[status]}, "
            f"with a sum of weights of {count.weight:.4g}."
            for status, count in self.counts.items()
            if status != Status.GOOD
        ]

    def summary(self) -> dict[str, Any]:
        """Plain JSON data: the first quantity, then all of them by name, and the counts."""
        return {
            **self[self.names[0]]._asdict(),
            "quantities": {name: self[name]._asdict() for name in self.names},
            "status": {status.name.lower(): n._asdict() for status, n in self.counts.items()},
        }

    def __repr__(self) -> str:
        return "\n".join([*(f"{name}: {self[name]}" for name in self.names), *self.remarks()])

    def _repr_html_(self) -> str:
        facts = {name: str(self[name]) for name in self.names}
        return html_table("Estimate", facts | {"left out": self.remarks()})
