"""What the caller of the learner decides."""

from collections.abc import Sequence
from dataclasses import dataclass

from hepeff.eff.learn.features import Style
from hepeff.eff.learn.first_stage import FirstStageFit


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit` that shape the model.

    Attributes
    ----------
    classes
        Each daughter of the decay once, alone or with those that it is identical to.
    passed
        Whether the selected events were marked among the original ones.
    first_stage
        Makes an estimate for the method ``auto`` to start from.
    density_ratio
        The ratio of two densities is wanted, which has neither holes nor a floor. Selected events
        beyond the original sample's range are left out, however many there are.
    exact_original
        The original events are quasi-random points of a known density, which do not fluctuate.
    """

    method: str
    variables: tuple[str, ...]
    classes: list[tuple[int, ...]]
    passed: bool
    generated: float | None
    hidden: Sequence[int] | None
    gaussianise: bool
    orders: Sequence[int] | None
    seed: int
    first_stage: FirstStageFit | None = None
    density_ratio: bool = False
    exact_original: bool = False

    @property
    def absolute(self) -> bool:
        return self.passed or self.generated is not None

    @property
    def style(self) -> Style:
        if self.gaussianise:
            return "gaussian"
        return "rich" if self.method in {"auto", "mlp"} else "plain"
