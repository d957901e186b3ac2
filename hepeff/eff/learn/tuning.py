"""The constants of the learner, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The numbers that were chosen by experiment. None of them knows a particular sample."""

    folds: int = 3
    cells: float = 4.0
    least_rows_per_cell: int = 3
    least_cuts_per_dimension: float = 2.2
    least_relevance: float = 0.03
    rounds: float = 1.0
    fine_rounds: int = 12
    polish_gain: float = 0.15
    renewal: int = 3
    steps: int = 8
    cautious_stage: tuple[float, int] = (0.3, 6)
    refresh: int = 2
    width: float = 1.0
    trees: bool = True
    rows_per_weight: int = 5
    caution: float = 1.0
    twin_points: float = 1.9
    point_worth: float = 2.7
    fewest_flat_events: int = 2000
    flat_p_value: float = 0.005
    worthwhile_gain: float = 3.0
    jump_searches: int = 4
    most_jumps: int = 16
    rows_per_function: int = 250
    variance_kept: float = 0.97
    pure_variations: int = 8
    mixed_variations: int = 8
    mixing_rounds: int = 20
    bend_range: float = 2.0
    bend_widths: tuple[float, float] = (0.2, 1.0)
    disagreement: float = 1.0
    parameter_share: float = 0.85
    most_units: int = 192
    unshrunk_parameters: float = 3.0
    noise_margin: float = 3.0
    most_rows: int = 2_500_000
    part_rows: int = 1_000_000
    summed_depth: int = 17
    x: float = 0.0
    y: float = 0.0


TUNING = Tuning()
