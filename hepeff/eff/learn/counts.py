"""From events with any weights to the successes and trials of a logistic regression.

An event has the weight t in the original sample and p in the selected one, and the efficiency is
ε(x) = E[p | x] / E[t | x]. So Σ g(x) (p − ε t) = 0 holds on average for any function g. The best g
is inversely proportional to the variance of p − ε t around x (Godambe, 1960), which the local sums
of the weights and of their squares give:

- Independent samples. With a = Σp² / Σp and b = Σt² / Σt, the variance is ε (a + ε b) Σt. That of
  a logistic regression with p / a successes, t / b failures and odds ε b / a is the same.
- A subset. The variance is φ ε (C − ε) Σt, with the dispersion φ measured from Σ (p − ε t)².
  That is a regression with p / Cφ successes in t / φ trials. For plain counts φ = C = 1.

Nothing here asks where the weights come from. Slices make a, b and φ vary over phase space, a
subtracted background makes them larger, and scale factors raise the ceiling C.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.weight_cells import weight_cells
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import effective_count


@dataclass(frozen=True)
class Counts:
    """The fields of a `Problem` that the weights decide.

    Attributes
    ----------
    balance, balance_at
        g(x) for each row, and for any others. Both samples times g have the same ratio as before,
        but every part of phase space then weighs as much as it has been measured.
    passed_unit, total_unit
        For each row, the selected weight that counts as one success, and the original weight that
        counts as one failure or, for a subset, as one trial.
    highest
        The largest efficiency that is possible: 1 for a subset, or its largest scale factor.
    """

    successes: Floats
    trials: Floats
    offset: Floats | float
    unsigned_trials: Floats | None
    noise: float
    ceiling: float
    highest: float
    balance: Floats
    balance_at: Callable[[Singles], Floats]
    passed_unit: Floats
    total_unit: Floats


def as_effective_counts(
    x: Singles, total: Floats, passed: Floats, exact_original: bool = False
) -> Counts:
    """Count the rows, whose variables x have the shape (variables, rows)."""
    shared = (passed != 0) & (total != 0)
    if shared.sum() >= 0.999 * np.count_nonzero(passed):
        factors = passed[shared] / total[shared]
        if 0 < factors.max() < TUNING.most_headroom * np.median(factors):
            return _subset(x, total, passed, float(factors.max()))
    return _independent(x, total, passed, exact_original)


def _independent(x: Singles, total: Floats, passed: Floats, exact: bool) -> Counts:
    selected_tree = weight_cells(x, passed)
    original_tree = selected_tree if exact else weight_cells(x, total)
    selected_cells, original_cells = selected_tree(x), original_tree(x)
    a_of_cell, passed_purity = _scales(selected_cells, passed)
    a = a_of_cell[selected_cells]
    if exact:
        events = float(passed @ (1 / a))
        worth = min(TUNING.point_worth * effective_count(total), TUNING.most_worth * events)
        b_of_cell, total_purity = a_of_cell * (total @ (1 / a)) / worth, np.ones(len(a_of_cell))
    else:
        b_of_cell, total_purity = _scales(original_cells, total)
    b = b_of_cell[original_cells]
    # The constant ratio that fits best is the one at score zero.
    ratio = passed.sum() / total.sum()
    for _ in range(4):
        balance = 1 / (a + ratio * b)
        ratio = max(balance @ passed, 1e-30) / max(balance @ total, 1e-30)
    successes, failures = passed / a, total / b
    signed = min(total.min(), passed.min()) < 0
    unsigned = np.abs(successes) * passed_purity[selected_cells]
    unsigned += np.abs(failures) * total_purity[original_cells]
    return Counts(
        successes,
        successes + failures,
        np.log(ratio * b / a),
        unsigned if signed else None,
        _noise(successes, failures),
        np.inf,
        np.inf,
        1 / (a + ratio * b),
        lambda x: 1 / (a_of_cell[selected_tree(x)] + ratio * b_of_cell[original_tree(x)]),
        a,
        b,
    )


def _subset(x: Singles, total: Floats, passed: Floats, highest: float) -> Counts:
    tree = weight_cells(x, total)
    cells = tree(x)
    scale_of_cell, purity = _scales(cells, total)
    scale = scale_of_cell[cells]
    ceiling = highest * _headroom(total / scale, passed / scale / highest)

    t, p = total / scale, passed / scale / ceiling
    events = np.maximum(bin_sums(cells, t), 1.0)
    rate = np.clip(bin_sums(cells, p) / events, 0.0, 1.0)
    variance = bin_sums(cells, (p - rate[cells] * t) ** 2)
    dispersion = (variance + TUNING.prior_events) / (
        events * rate * (1 - rate) + TUNING.prior_events
    )
    unit = scale * dispersion[cells]
    successes, trials = passed / (ceiling * unit), total / unit
    # Jeffreys' half events keep the odds finite when every event passes.
    odds = (max(successes.sum(), 0.0) + 0.5) / (max(trials.sum() - successes.sum(), 0.0) + 0.5)
    return Counts(
        successes,
        trials,
        float(np.log(odds)),
        np.abs(trials) * purity[cells] if total.min() < 0 else None,
        _noise(successes, trials - successes),
        ceiling,
        highest,
        1 / unit,
        lambda x: 1 / (scale_of_cell * dispersion)[tree(x)],
        ceiling * unit,
        unit,
    )


def _scales(cells: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """For each cell, Σw² / Σw, which one effective event weighs, and Σw / Σ|w|."""
    squares = bin_sums(cells, weights**2)
    # A sum that is compatible with zero is taken as one standard deviation above it.
    sums = np.maximum(bin_sums(cells, weights), np.sqrt(squares))
    return squares / sums, sums / bin_sums(cells, np.abs(weights))


def _headroom(t: Floats, p: Floats) -> float:
    """The efficiency at which the variance of p − ε t would vanish, given that p ≤ t.

    The variance is (α ε + β ε²) Σt, with α = Σp² / Σp and β = Σt² / Σt − 2 Σpt / Σp. A subtracted
    background that fails leaves some of it at ε = 1, and the estimate must be free to scatter
    around that value. With positive weights it never reaches it.
    """
    if t.min() >= 0 or p.sum() <= 0:
        return 1.0
    inverse = (2 * (p @ t) / p.sum() - (t @ t) / t.sum()) / ((p @ p) / p.sum())
    return float(1 / np.clip(inverse, 1 / TUNING.most_headroom, 1.0))


def _noise(successes: Floats, failures: Floats) -> float:
    """κ: the share of the variance that comes from weights that cancel, times ρ(1 − ρ)."""
    sums = np.maximum([successes.sum(), failures.sum()], 0.5)
    rate = sums[0] / sums.sum()
    cancelling = max(2 * (w @ np.minimum(w, 0)) / (w @ w + 1) for w in (successes, failures))
    return float(max(min(cancelling, 1.0), TUNING.least_noise) * rate * (1 - rate))
