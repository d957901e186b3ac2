"""The matrix-element discriminant of a signal against several backgrounds,

    D = P_s / (P_s + Σ_b κ_b P_b),

which lies between 0 and 1. The factors κ say how much each background counts. By the lemma of
Neyman and Pearson, D is the best discriminant if each κ is the background's share of the events
over its visible cross section, in units of the same for the signal.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.samples import Varied
from hepeff.mem.analysis.separation import Branches
from hepeff.mem.status import MISSING, Status, has_weight


def discriminant(branches: Branches, signal: str, factors: Mapping[str, float]) -> Floats:
    """D for each event of `weigh`, given κ for each background hypothesis.

    A background that cannot have made an event adds nothing to the sum. D is -999 where the signal
    has no weight, where no background has one, or where a calculation gave no number.

    >>> weights = {"s_logp": [0.0], "s_status": [0], "b_logp": [0.0], "b_status": [0]}
    >>> discriminant(weights, "s", {"b": 3.0}).round(2).tolist()
    [0.25]
    """
    if not factors or not all(0 < x < np.inf for x in factors.values()):
        msg = f"give a positive factor for one or more backgrounds, not {dict(factors)}"
        raise InputError(msg)
    ratios, has_value = log_ratios(branches, [signal, *factors])
    values = np.full(len(ratios), MISSING)
    values[has_value] = expit(-logsumexp(np.log([*factors.values()]) - ratios[has_value], axis=1))
    return values


def log_ratios(branches: Branches, hypotheses: Sequence[str]) -> tuple[Floats, Flags]:
    """ln(P_s / P_b), of shape (events, backgrounds), and which events have a discriminant."""
    if len(set(hypotheses)) < max(len(hypotheses), 2):
        msg = (
            f"give two or more different hypotheses, the signal first, not {', '.join(hypotheses)}"
        )
        raise InputError(msg)
    named = branches if isinstance(branches, Varied) else Varied(branches)
    logp, status = (
        np.column_stack([named[f"{name}_{kind}"] for name in hypotheses])
        for kind in ("logp", "status")
    )
    exists = has_weight(status)
    has_value = (
        exists[:, 0] & exists[:, 1:].any(axis=1) & (status != Status.NOT_A_NUMBER).all(axis=1)
    )
    return np.where(exists[:, 1:], logp[:, :1] - logp[:, 1:], np.inf), has_value


def fit_factors(ratios: Floats, is_signal: Flags, weight: Floats, given: Floats) -> Floats:
    """The κ with which D is nearest to the probability of signal, in the cross entropy.

    Signal and background count the same in all. `ratios` are those of `log_ratios`. Factors that
    are `given`, and not NaN, stay.
    """
    weight = weight / np.bincount(is_signal, weight, 2)[is_signal.astype(int)]
    is_free, finite = np.isnan(given), np.ma.masked_invalid(ratios)
    start = np.where(is_free, np.ma.median(finite, axis=0).filled(0), np.log(given))

    def cost(shift: Floats) -> tuple[float, Floats]:
        terms = start + shift * is_free - ratios
        odds = -logsumexp(terms, axis=1)
        slopes = -(weight * (expit(odds) - is_signal)) @ np.exp(terms + odds[:, None])
        return float(weight @ (np.logaddexp(0, odds) - is_signal * odds)), slopes * is_free

    # A background that adds nothing would send its factor to zero.
    found = minimize(cost, np.zeros(len(start)), jac=True, bounds=[(-20, 20)] * len(start))
    return np.exp(start + found.x * is_free)
