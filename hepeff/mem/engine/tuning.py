from typing import NamedTuple


class Adaptation(NamedTuple):
    cap: float = 2.0
    memory: float = 0.85
    inflation: float = 1.15
    floor: float = 0.015
    points_for_mean: float = 1.5
    points_for_shape: float = 3.0
    core: float = 1.8
    width: float = 0.9
    tail_width: float = 0.6


class Stage(NamedTuple):
    focus: float
    blind: float
    defence: float


class Climbing(NamedTuple):
    least_damping: float = 0.02
    easing: float = 2.5
    stiffening: float = 8.0
    least_reach: float = 0.3
    shrink: float = 0.7


class Choice(NamedTuple):
    most: int
    window: float
    apart: float = 0.0


class Maximising(NamedTuple):
    picks: int = 128
    packs: int = 64
    focus: float = 0.25
    mass_spread: float = 0.3
    sampled: Choice = Choice(24, 12.0, 30.0)
    cheap_steps: int = 5
    cheap_tolerance: float = 0.01
    climbed: Choice = Choice(8, 4.0, 15.0)
    exact: Choice = Choice(6, 2.0)
    rivals: Choice = Choice(3, 1.0, 5.0)


class Varying(NamedTuple):
    precision: float = 0.06
    divergence: float = 3.0
    margin: float = 0.85
    steps: int = 6
    tolerance: float = 0.003


class Tuning(NamedTuple):
    round: int = 1024
    points_per_assignment: int = 16
    rough: float = 0.12
    thoroughness: float = 0.5
    least_search: float = 2.2
    longest_search: float = 30.0
    search_growth: float = 1.3
    settled: float = 0.3
    growth: float = 1.5
    margin: float = 1.1
    longest_round: int = 32768
    budget: float = 1000.0
    exact_share: float = 1 / 16
    least_exact: int = 24
    scatter: float = 1.0
    typical_variance: float = 20.0
    spike: float = 1.5
    picks_for_ratio: float = 2.0
    kept_share: float = 1 / 8
    kept_to_adapt: float = 64.0
    kept_per_pick: float = 3.0
    outlier: float = 40.0
    memory: float = 0.7
    spread: float = 1.3
    mass_spread: float = 1.1
    searching: Stage = Stage(0.5, 0.35, 0.4)
    integrating: Stage = Stage(0.85, 0.1, 0.12)
    adaptation: Adaptation = Adaptation()
    climbing: Climbing = Climbing()
    maximising: Maximising = Maximising()
    varying: Varying = Varying()
    picks_to_reweight: int = 20000
    batch_rows: int = 100000
    batch_points: float = 2e6
    batch_events: int = 256


TUNING = Tuning()
