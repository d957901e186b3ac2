"""The constants of the sampler. They decide how fast an integral converges, not its value."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Widths are in coordinates, in which a well-fitting event's integrand is about a unit bell."""

    # The cheap points of the smallest round, which about fill the processor's cache; the points
    # that a round spends on each assignment at least, and its exact points.
    round: int = 2048
    points_per_assignment: int = 24
    exact: int = 64
    # The cost of a cheap point over an exact one. It is fixed, so no result depends on a clock.
    cost_ratio: float = 0.15

    # The width of the defensive component: as a rule, and for an event that fits badly.
    spread: float = 1.25
    spread_if_hard: float = 1.6
    # Its share of the points while exploring, and while integrating.
    defence_exploring: float = 0.7
    defence: float = 0.25
    # Components get points as their shares to this power. 1 would give the least variance if the
    # shares were known, and would never look again at one that seemed small.
    focus_exploring: float = 0.5
    focus: float = 0.85
    # A point that is this many times as heavy as the mean gets a component of its own.
    outlier: float = 60.0

    # The search has found the peaks if its last round is this precise, and if the squared distance
    # of the weight from the centre is under `strain`.
    settled: float = 0.3
    strain: float = 4.0
    # The sizes of its further rounds: before a precise integral, and for an event that fits badly.
    thorough: tuple[int, ...] = (5, 3)
    hard: tuple[int, ...] = (7, 5, 3, 2)

    # Points times precision², at which an integral gives up: about a hundred typical ones.
    budget: float = 1000.0


TUNING = Tuning()
