"""Original samples that are declared flat, so that hepeff can make them itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from hepeff.eff.columns import column
from hepeff.errors import InputError, suggest
from hepeff.kinematics import phase_space

_FEWEST = 16_384
# Random events add 1/4 to the variance that the selected sample brings.
_RANDOM_PER_SELECTED = 4


@dataclass(frozen=True)
class FlatBox:
    """An original sample that is uniform between the limits given for each variable.

    It is represented by Sobol points, which add next to no error.
    An example is ``FlatBox({"cos_theta": (-1, 1), "phi": (-np.pi, np.pi)})``.
    """

    name: ClassVar[str] = "flat box"
    ranges: Mapping[str, tuple[float, float]]

    def __post_init__(self) -> None:
        for name, (low, high) in self.ranges.items():
            if not -np.inf < low < high < np.inf:
                msg = f"the flat range of {name} needs finite, rising limits, not {low} and {high}"
                raise InputError(msg)

    def draw(self, selected: int, seed: int) -> dict[str, Any]:
        """Enough events to stand beside so many selected ones."""
        from scipy.stats import qmc  # Slow to import.

        power = int(np.ceil(np.log2(max(selected, _FEWEST))))
        cube = qmc.Sobol(len(self.ranges), rng=seed).random_base2(power).T
        limits = zip(self.ranges.items(), cube, strict=True)
        return {name: low + (high - low) * u for (name, (low, high)), u in limits}

    def check_names(self, used: Sequence[str]) -> None:
        """A range that nothing reads is most likely misspelt."""
        for name in self.ranges:
            if not any(name in text for text in used):
                msg = (
                    f"the flat box has a range for {name!r}, which is not used{suggest(name, used)}"
                )
                raise InputError(msg)


@dataclass(frozen=True)
class FlatPhaseSpace:
    """An original sample of decays that are uniform in Lorentz-invariant phase space.

    Attributes
    ----------
    parent_mass, masses
        In the unit of the selected sample; `masses` names the daughters, in order.
    definitions
        Each variable that is not itself a ``decay.`` name, in terms of those, as in
        ``{"s13": "decay.m13^2"}``.
    """

    name: ClassVar[str] = "flat phase space"
    parent_mass: float
    masses: Mapping[str, float]
    definitions: Mapping[str, str] = field(default_factory=dict)

    def draw(self, selected: int, seed: int) -> dict[str, Any]:
        """Enough decays, at rest, to stand beside so many selected ones."""
        size = max(_RANDOM_PER_SELECTED * selected, _FEWEST)
        decays = phase_space(self.parent_mass, list(self.masses.values()), size, seed)
        events: dict[str, Any] = dict(zip(self.masses, decays.transpose(1, 0, 2), strict=True))
        # The angles ask for the charges of the first and the third daughter: a K+ and an l+.
        for name, code in zip(list(self.masses)[::2], (321, -13), strict=False):
            events[f"{name}_ID"] = np.full(size, code)
        for name, text in self.definitions.items():
            events[name] = column(events, text, "flat phase space", list(self.masses))
        return events
