"""The constants of the learner that were chosen by experiment, each with its reason."""

from dataclasses import dataclass, field
from typing import NamedTuple


class EffectSpreads(NamedTuple):
    """The prior widths of the effects on ln v in the series. Doubling one costs up to 5%."""

    #: All terms with a variable, and those of them with further variables.
    variable: float = 2.0
    interactions: float = 1.0
    #: The power of the order, for all variables and for each; and odd against even factors.
    smoothness: float = 0.6
    parity: float = 1.0
    #: The terms that a turn or a reflection of an angle, together with another, would change.
    joint_parity: float = 2.0
    #: All terms with a factor, with at least so many factors, or with one set of variables.
    factor: float = 1.0
    size: float = 1.2
    variable_set: float = 1.6
    #: One term. Jumps are sparse, so a term or a set with a jump is freer.
    term: float = 0.8
    jumps: float = 2.0


@dataclass(frozen=True)
class Tuning:
    """macros/benchmarks/efficiency_ablation.py shows what changing one of these does.

    The formulas that size the networks are in plan.py.
    """

    # ---- Weights (weight_cells.py, counts.py)
    #: A cell stays whole if it is worth this share of its events, or if splitting gains no more.
    even_share: float = 0.98
    #: The χ² that a split of a cell must reach; chance gives up to about 15 among so many cuts.
    split_chi2: float = 25.0
    #: A cell's variance starts from that of so many plain events, for one in which none fails.
    prior_events: float = 5.0
    #: With a ceiling so far above the efficiency, the logit is nearly the logarithm.
    most_headroom: float = 3.0
    #: κ without negative weights, over the binomial variance. Tails are followed down to this.
    least_noise: float = 1e-4

    # ---- A flat original sample (twin.py)
    #: Fewer events cannot show that they are flat, and a lower p-value shows that they are not.
    fewest_flat_events: int = 2000
    flat_p_value: float = 0.005
    #: Sobol points for each of 100,000 selected events. Their noise falls faster than that of
    #: random ones, so their number grows only with the power 0.8 of the events'.
    twin_points: float = 3.0
    #: The random events that one such point is worth, and the most that they count for each
    #: selected event, beyond which nothing is gained.
    point_worth: float = 2.7
    most_worth: float = 10.0

    # ---- Features of a decay (boost_features.py)
    #: 38 directions. A fit that is linear in the features errs 10% more with 26, 5% less with 50.
    lebedev_order: int = 9

    # ---- The series (series.py, series_prior.py, series_fit.py)
    #: The highest order of a polynomial. Monomials of this order still keep ten digits.
    highest_order: int = 16
    #: The highest order of sin nθ, for a cosine beside an azimuth.
    polar_orders: int = 8
    #: The ends of a range, from −1 to 1, get factors that resolve these distances from them. The
    #: prior takes those for polynomials of this order; at 2 they crowd out other terms.
    edge_order: int = 3
    edge_widths: tuple[float, ...] = (0.005, 0.1)
    #: The weight of a variable's whole range, beside its events, when polynomials are normalised.
    share_of_range: float = 0.1
    #: The prior starts from ln v = −4 for a linear term, which is a distortion of 14%, and adds −4
    #: for each further factor. v falls with this power of the order; 4 would be a cubic spline.
    main_log_variance: float = -4.0
    interaction_log_variance: float = -4.0
    order_power: float = 3.5
    effect_spreads: EffectSpreads = field(default_factory=EffectSpreads)
    #: The most terms at an information of 20,000; they grow with its power 0.3.
    series_terms: int = 200
    #: A term is fitted if its prior variance is at least this share of its statistical one, and
    #: stored if it changes χ² by this much.
    least_term_signal: float = 0.03
    least_stored_chi2: float = 0.01
    #: The most rounds, and the updates of the prior in each. Only jumps need more than five rounds.
    series_rounds: int = 14
    evidence_steps: int = 4
    #: The fit ends when a round moves it by less than this share of its own variance.
    settled_change: float = 0.1
    #: Rows for each term in the curvature, which give its eigenvalues to about 20%.
    rows_per_term: int = 100

    # ---- Jumps (jumps.py, series_fit.py)
    #: A jump is tried if its χ² is this far above 2 ln(places), the largest that chance gives.
    jump_margin: float = 3.0
    #: 2 ln of the Bayes factor at which it stays, which pays for a choice among 20,000 places.
    jump_support: float = 20.0
    #: The same for a jump that has not been moved to its best place yet.
    trial_support: float = 4.0
    #: A step that is so wide that the events in it measure its height with a larger χ² than this is
    #: only a steep slope. The series keeps it, but the networks do better without.
    sharp_chi2: float = 30.0
    #: The rounds of the series before the first search. Sooner, steps stand in for smooth terms
    #: that the prior has not admitted yet, and then keep those out.
    smooth_rounds: int = 3
    #: The most that are tried at once.
    jumps_per_round: int = 12
    #: This only bounds the time: each jump is one more input of the networks.
    most_jumps: int = 48

    # ---- Training (evidence.py, prior.py)
    #: The members of `auto`, up to `many_rows` and above. Five take twice as long as three, and
    #: gain 8% where the networks are large, but nothing where they are small.
    folds: tuple[int, int] = (3, 5)
    many_rows: int = 120_000
    #: L-BFGS steps between two updates of the prior.
    steps_per_round: int = 8
    #: Rounds between two estimates of the curvature, and its rows for each weight. Together they
    #: make it cost about as much as the steps.
    curvature_rounds: int = 2
    rows_per_weight: int = 5
    #: A round that gains less log-likelihood than this has changed nothing that the data can see.
    settled_gain: float = 1.0
    #: The factor on the variance that the evidence asks for. MacKay's rule treats a network as
    #: linear in its weights, and so lets it grow too flexible: at 1, a large one errs 20% more.
    prior_scale: float = 0.6
    #: How many weights' worth of belief there is that a weight is like the rest of its group.
    conformity: float = 0.35

    # ---- Cells (cells.py, plan.py)
    #: N rows get this times N^(2/3) cells: 18 rows in each for N = 400,000.
    cells: float = 4.0
    #: With fewer rows in a cell, the time saved does not pay for making them.
    least_rows_per_cell: int = 3
    #: Below 2^2.2 cells along each dimension, they cost over 10% in accuracy.
    least_cuts_per_dimension: float = 2.2
    #: A feature that the series finds idle still counts this much, relative to the steepest one.
    least_relevance: float = 0.03
    #: The most rounds on the rows themselves. They end when one gains less log-likelihood than
    #: `polish_gain` for each determined weight; only sharp edges need more than two.
    polish_rounds: int = 12
    polish_gain: float = 0.08

    # ---- Large samples (large_samples.py)
    #: With more rows, a fit would need over 1.5 GB. It is then set up on a part, and trained on
    #: 2^summed_depth cells, for which that part has about eight rows each.
    most_rows: int = 2_000_000
    part_rows: int = 1_000_000
    summed_depth: int = 17

    # ---- Combining fits (ensemble.py, first_stage.py, score.py, unshrinking.py)
    #: The series and the networks are about equally good, and their errors differ.
    series_share: float = 0.4
    #: A share of a blend may differ from the expected one, s, by this times √s.
    share_spread: float = 0.4
    #: The log-likelihood that a candidate forfeits for a factor e in its number of parameters. The
    #: error of a Bayesian fit grows with that number, which is far less noisy than held-out loss.
    parsimony: float = 8.0
    #: How far from one the sum of the shares is expected to be.
    sum_spread: float = 0.12
    #: A candidate with a smaller share is not worth its time in `apply`.
    least_share: float = 0.12
    #: The trust in a first stage stays at 1 unless the events object by more than this χ².
    trust_chi2: float = 6.0
    #: The held-out log-likelihood that a correction to a first stage must gain.
    worthwhile_gain: float = 3.0
    #: The prior widths of the slope and the curvature in d. A change of link from ln ε to ε
    #: would be a curvature of 0.5.
    bend_widths: tuple[float, float] = (0.2, 1.0)
    #: The largest |d| that is bent: in the tail of a turn-on, a parabola would soon dominate.
    bend_range: float = 2.0
    #: The effective parameters of the refitted features. More add up to 10% to the error.
    unshrunk_parameters: float = 3.0
    #: Nothing is refitted if the score's χ² against a constant is below this for each parameter.
    noise_margin: float = 3.0

    # ---- Errors (uncertainty.py, variations.py)
    #: The members' scatter holds a part of the error, so only a share of the n parameters goes into
    #: the covariance. For `auto` it is n / (n + few_parameters): a simple efficiency is found with
    #: little bias, and a complex one hides fine structure. This gives pulls of 0.8 to 1.2.
    few_parameters: float = 6.0
    parameter_share: float = 0.85
    #: The factor on the scatter of the members of `auto`. Yields at the extremes need it to cover.
    disagreement: float = 1.2
    #: The evidence of a network counts too many parameters, since several lead to one function.
    network_parameters: float = 0.7
    #: The most tanh units in the basis of the errors, which is half of the time of `apply`.
    most_units: int = 192
    #: Rows for each function of that basis, which give its covariance to about 6%.
    rows_per_function: int = 250
    #: Variations that are single modes, and mixtures of the rest; fewer if they hold this share of
    #: the variance. The error of a small region is then known to about a quarter.
    pure_variations: int = 8
    mixed_variations: int = 8
    variance_kept: float = 0.97
    #: The rounds that fit the mixtures to the error at each point.
    mixing_rounds: int = 20


TUNING = Tuning()
