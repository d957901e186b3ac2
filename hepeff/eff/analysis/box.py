"""Points in a box of the model's variables, for integrals without events."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.model import Model
from hepeff.errors import InputError, suggest

# For each variable its limits, or the one value at which it is held.
Limits = Mapping[str, tuple[float, float] | float]


def check_range(name: str, limits: tuple[float, float] | float) -> tuple[float, float]:
    found = np.asarray(limits, np.float64)
    if found.shape != (2,) or not -np.inf < found[0] < found[1] < np.inf:
        msg = f"the range of {name} must be two finite, rising numbers, not {limits}"
        raise InputError(msg)
    return float(found[0]), float(found[1])


@dataclass(frozen=True)
class Box:
    """The variables that run over a range, and those that are held at a value."""

    free: dict[str, tuple[float, float]]
    fixed: dict[str, float]

    @classmethod
    def of(cls, model: Model, ranges: Limits) -> Self:
        if model.decay:
            msg = (
                f"the model reads the four-momenta of {', '.join(model.decay)}, which ranges do "
                "not give: give events that are generated without any selection"
            )
            raise InputError(msg)
        for name in ranges:
            if name not in model.variables:
                msg = f"{name!r} is not a variable of the model{suggest(name, model.variables)}"
                raise InputError(msg)
        if missing := [name for name in model.variables if name not in ranges]:
            msg = f"give a range, or one value, for {', '.join(missing)} too"
            raise InputError(msg)
        fixed = {name: float(np.asarray(x)) for name, x in ranges.items() if np.ndim(x) == 0}
        free = {name: check_range(name, x) for name, x in ranges.items() if name not in fixed}
        if not free:
            msg = "every variable is held at one value: give at least one a range"
            raise InputError(msg)
        return cls(free, fixed)

    @property
    def volume(self) -> float:
        return float(np.prod([high - low for low, high in self.free.values()]))

    def events(self, cube: Floats) -> dict[str, Floats]:
        """From points in the unit cube, shape (free variables, points)."""
        pairs = zip(self.free.items(), cube, strict=True)
        free = {name: low + (high - low) * u for (name, (low, high)), u in pairs}
        return free | {name: np.full(cube.shape[1], value) for name, value in self.fixed.items()}


def check_one_of(events: object, ranges: object, weight: object) -> None:
    """An integral is over events or over a box."""
    if (events is None) == (ranges is None) or (events is None and weight is not None):
        msg = "give either events, with their weight if they have one, or the ranges of a box"
        raise InputError(msg)
