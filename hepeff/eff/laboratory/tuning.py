"""The constants of the laboratory stage that were chosen by experiment, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """N stands for the effective number of selected events, (Σw)² / Σw²."""

    # ---- Whether the stage applies (stage.py)
    #: Fewer effective events cannot choose among the factors. With more than the most, the error
    #: is no longer statistical, and the further events are left to the second stage.
    fewest_events: int = 1000
    most_events: int = 250_000
    #: Parents whose momentum is typically below this fraction of their mass are at rest. The B
    #: mesons of an Υ(4S) at rest have 0.06.
    at_rest: float = 0.01

    # ---- Sharp cuts (cuts.py)
    #: A cut is kept if so many events were to be expected beyond it. The mean is one without a
    #: cut, and the chance of 12 is below 1% for a thousand observables together.
    expected_beyond: float = 12.0

    # ---- Matched sets (selection.py)
    #: The least mean size of a set. With k controls for each event, the variance of the fit is
    #: about 1 + 1/k times its least possible value.
    set_size: float = 4.0
    #: The most placements that are tried for each event, which bounds the time.
    most_tries: int = 256

    # ---- Smooth factors (candidates.py, factors.py, search.py)
    #: Where the search starts for the pT below which multiple scattering dominates the resolution
    #: of an impact parameter, and for a trigger's threshold. The unit is the tracks' median pT.
    scatterings: tuple[float, ...] = (0.5, 2.0)
    thresholds: tuple[float, ...] = (0.6, 1.0, 1.6)
    #: The highest total order of the coarse and of the fine part of a factor of one observable,
    #: and of two. The coarse part holds a turn-on curve, and the fine part a crack or a step.
    factor_orders: tuple[tuple[int, int], ...] = ((10, 30), (5, 9))
    #: A term of order k has the prior width k^−1.5, between that of a step and that of a kink.
    factor_smoothness: float = 1.5
    #: The passes of the search: the share of the events, the most rounds, and the factor by which
    #: resolutions are varied. The strong factors show in a few events.
    schedule: tuple[tuple[float, int, float], ...] = (
        (0.15, 3, 2.0),
        (0.4, 3, 1.41),
        (1.0, 5, 1.19),
    )
    #: The candidates of a round that are chosen by their residuals, the most of those in the same
    #: quantities, and the candidates that are chosen for their likeness to a factor in use.
    shortlist: int = 16
    per_quantity: int = 2
    relatives: int = 16
    #: A candidate with less log-evidence on its own does not reach the shortlist.
    least_gain: float = 0.5
    #: The log-evidence that a factor must bring, about the logarithm of the number of its kind.
    #: All detectors have factors of each track's pT, p and η, and triggers on pT; those are few.
    #: Joint factors of two extremes are many.
    basic_cost: float = 5.0
    other_cost: float = 8.0
    joint_cost: float = 12.0

    # ---- The stored series (series.py, distillation.py)
    #: The terms of pairs have up to 12 N^0.4 coefficients, and r is evaluated 1.75 N^0.9 times for
    #: each of them. The noise of the series then stays below the statistical error.
    coefficients: float = 12.0
    evaluations: float = 1.75
    #: With fewer decays for each coefficient, the fit follows what the series cannot describe.
    points_per_coefficient: int = 16
    #: The share of further decays from the corners. Without them, single points there are far off.
    corner_share: float = 0.1
    #: The orders of the terms in one momentum, in one pair's mass, and in a daughter's
    #: surroundings. The first is high, since ε falls steeply where a daughter is nearly at rest.
    momentum_order: int = 18
    mass_order: int = 12
    surroundings_order: int = 5
    #: The prior width of a coefficient falls with this power of one plus its total order.
    series_smoothness: float = 2.0
    #: Daughters share coefficients if their exchange changes the mean r by less than this share.
    alike: float = 0.01

    # ---- The update by the distributions of decays (update.py)
    #: It changes the terms of one input, and those of three, up to these total orders.
    update_orders: tuple[int, int] = (8, 2)
    #: A factor of the wrong form errs along the same directions as a right one, but further. These
    #: scales of the error are considered, and each doubling is so much less likely beforehand.
    error_scales: tuple[float, ...] = (1.0, 2.0, 4.0, 8.0)
    doubling_odds: float = 0.2
    #: A fit without the stage has some 40 effective parameters. If the update has this many, its
    #: error alone is a third of that fit's, and the report says so.
    many_parameters: float = 5.0


TUNING = Tuning()
