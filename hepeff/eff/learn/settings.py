"""What the caller of the learner decides."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hepeff._arrays import Ints
from hepeff.eff.learn.features import Style
from hepeff.eff.learn.first_stage import FirstStageFit
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.table import Table

# Reads all events, as tables with a random number for each row, from which its fold follows.
Pieces = Callable[[], Iterable[tuple[Table, Ints]]]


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
    pieces
        All events, if the table holds only a random part of them. For the method ``auto``.
    """

    method: str
    variables: tuple[str, ...]
    classes: list[tuple[int, ...]]
    passed: bool
    hidden: Sequence[int] | None
    gaussianise: bool
    orders: Sequence[int] | None
    seed: int
    first_stage: FirstStageFit | None = None
    density_ratio: bool = False
    exact_original: bool = False
    pieces: Pieces | None = None

    def folds(self, rows: int) -> int:
        """How many members a table of so many rows gets. The paper has two."""
        if self.method != "auto":
            return 2 if self.method == "paper" else 4
        return TUNING.folds[self.pieces is not None or rows > TUNING.many_rows]

    @property
    def searches(self) -> bool:
        """Whether to look for holes, and for a flat original sample."""
        return self.method == "auto" and not self.density_ratio

    @property
    def style(self) -> Style:
        if self.gaussianise:
            return "gaussian"
        return "rich" if self.method in {"auto", "mlp"} else "plain"
