"""The constants of the engine, with their reasons.

They decide how fast an integral converges and how surely a peak is found, not what is computed.
They were chosen on the first events of the ttH and ttbb samples. The part ``ablation`` of
macros/benchmarks/mem.py shows what each mechanism earns. Widths are in coordinates, in which the
integrand of an event that fits well is about a unit Gaussian.
"""

from typing import NamedTuple


class Rounds(NamedTuple):
    """How many points an event gets, and when (`hepeff.mem.engine.integral`)."""

    # The shortest search, in all and for each assignment: three rounds of about six packs each.
    # With fewer, too many assignments seem negligible, and a short sum comes out low.
    search: float = 2200.0
    search_per_row: float = 150.0
    # It is longer by exp(caution × remoteness) in an event that fits badly, and goes on while it
    # finds no solution, but only up to this multiple of the shortest.
    caution: float = 0.5
    longest_search: float = 14.0

    # A round has at least `first` of the shortest search, and `growth` of the points spent so far.
    first: float = 0.34
    growth: float = 0.4
    # Its points: fewer would not fit a component, and more would only take memory.
    shortest: float = 512.0
    longest: float = 32768.0
    # The last round aims this much beyond what is lacking, so that one more is rarely needed.
    margin: float = 1.1
    # Its exact points, until the two phases' variances are known; and enough to estimate them.
    exact_share: float = 1 / 16
    least_exact: int = 24

    # The quoted variance is at least the predicted one; for a sum of so many points, twice that.
    short: float = 1500.0
    # A sum begins again if going on would take this many times the points of a new one. It then
    # drops its heaviest point, so a smaller number lowers the mean.
    patience: float = 3.0
    # Points times precision², at which an integral gives up: about seventy typical ones.
    budget: float = 1000.0


class Stage(NamedTuple):
    """How a round shares out its points.

    Attributes
    ----------
    focus
        Assignments get points as their integrals to this power. 1 would give the least variance if
        those were known, and would never look again at one that seemed small.
    blind
        The share that is dealt out as if nothing were known of them.
    defence
        The least share of the defensive component within an assignment.
    """

    focus: float
    blind: float
    defence: float


class Sampling(NamedTuple):
    """One round (`hepeff.mem.engine.sampler`)."""

    searching: Stage = Stage(focus=0.5, blind=0.55, defence=0.55)
    integrating: Stage = Stage(focus=0.85, blind=0.2, defence=0.12)
    # The width of the defensive component, in all but the resonances' masses.
    spread: float = 1.15
    # The share of an assignment's earlier rounds that its estimate keeps: later ones are better.
    memory: float = 0.9
    # Thinning keeps this share of the points, but no more for each assignment than a fit can use;
    # and several for each exact point, so that few are picked twice.
    kept_share: float = 1 / 8
    kept_to_adapt: float = 64.0
    kept_per_pick: float = 3.0
    # The event's mean of exact over cheap counts as so many points in each assignment's own.
    picks_for_ratio: float = 2.0


class Adaptation(NamedTuple):
    """The fit of the mixtures (`hepeff.mem.engine.adaptation`)."""

    # A point that is this many times as heavy as the mean gets a component of its own.
    outlier: float = 10.0
    # That has this width in coordinates within ±`core`, and is narrower in one far out.
    core: float = 1.8
    width: float = 0.9
    tail_width: float = 0.6
    # The old mean counts as so many points, and the old covariance as so many for each coordinate.
    points_for_mean: float = 1.5
    points_for_shape: float = 3.0
    # The share of the points of earlier rounds that still counts.
    memory: float = 0.85
    # A proposal should be a little wider than its target, and never give up a direction.
    inflation: float = 1.15
    floor: float = 0.015


class Climbing(NamedTuple):
    """The Levenberg-Marquardt steps (`hepeff.mem.engine.climb`)."""

    # The damping is divided by `easing` after a success, and multiplied by `stiffening` after a
    # failure. Its least value is the curvature where nothing narrow constrains a variable.
    easing: float = 2.5
    stiffening: float = 8.0
    least_damping: float = 0.02
    # What a start may still gain falls by about this factor with each step.
    shrink: float = 0.65


class Choice(NamedTuple):
    """Which of an event's points go on to the next step of the search for the maximum.

    Attributes
    ----------
    most, window
        How many, and how far below the best in ln w.
    apart
        The least distance, in GeV, between the unseen legs of two points of one assignment.
    sibling
        What a point loses in ln w for each better one of its assignment, which spreads the starts.
    """

    most: int
    window: float
    apart: float = 0.0
    sibling: float = 0.0


class Maximising(NamedTuple):
    """The search for the maximum (`hepeff.mem.engine.maximise`), in the order of its steps."""

    # It looks at so many of the integral's exact points, and draws so many packs near the poles,
    # with this spread in the masses. Both packs and starts grow in an event of more `rows`.
    picks: int = 128
    packs: int = 48
    mass_spread: float = 0.15
    rows: float = 12.0
    # Those packs go to the assignments as their integrals to this power.
    focus: float = 0.25
    sampled: Choice = Choice(most=14, window=12.0, apart=30.0, sibling=1.0)
    # The climb on the surrogate. It is long enough for starts on one hill to meet.
    cheap_steps: int = 11
    cheap_tolerance: float = 0.01
    # The surrogate is good to about a factor of e², and the exact value gains less than that.
    climbed: Choice = Choice(most=8, window=4.0, apart=15.0)
    exact: Choice = Choice(most=5, window=1.7)
    last_reach: float = 0.2
    # The maxima that a variation of the event may prefer.
    rivals: Choice = Choice(most=3, window=0.6, apart=5.0)


class Varying(NamedTuple):
    """Variations and grids (`hepeff.mem.engine.vary` and `pool`)."""

    # A jet-energy variation of 1.5% changes the points' weights by a fifth or a quarter. To leave a
    # noise of 0.02 in the shift of `llr`, sampling goes on to this error; but it stops once it has
    # doubled the points of the sum, or added `more_points` if that is more.
    precision: float = 0.05
    more_points: float = 3000.0
    # No more exact points are kept for an event, which bounds the memory.
    picks: int = 20_000
    # The largest mean square of the factors, over their squared mean: one plus the χ² divergence.
    # Beyond it, the varied integrand may have much of its weight where no point lies.
    divergence: float = 3.0
    # A grid's anchors are integrated to this share of the precision, to leave room for reweighting.
    margin: float = 0.85
    # A maximum has moved by a fraction of its width, which takes few steps.
    steps: int = 4
    tolerance: float = 0.01


class Tuning(NamedTuple):
    rounds: Rounds = Rounds()
    sampling: Sampling = Sampling()
    adaptation: Adaptation = Adaptation()
    climbing: Climbing = Climbing()
    maximising: Maximising = Maximising()
    varying: Varying = Varying()


TUNING = Tuning()
