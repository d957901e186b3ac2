"""Each event's weight as a polynomial in couplings, and the optimal observables that follow.

An amplitude is a polynomial in the couplings c, and so are |M|² and the weight

    p(c) = p(c₀) Σ_n a_n Π_i c_i^k_ni,

where c₀ are the hypothesis's own values. `weigh_at` integrates at as many values of c as there are
terms, from the same phase-space points. Its estimate is linear in the integrand, so solving for the
a_n gives the integral of each term over those points, and the integration errors cancel in them as
far as they can. The optimal observables (Atwood and Soni, 1992; Diehl and Nachtmann, 1994) are the
Taylor coefficients of p(c) / p(c₀) at c₀.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.mem.grid import weigh_at
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.polynomial import Expansion, Terms, expand
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING
from hepeff.mem.weights import Columns, Hypotheses, Weighing, parsed


def weigh_couplings(
    events: ak.Array,
    hypotheses: Hypotheses,
    couplings: str | Sequence[str],
    settings: Settings | None = None,
    *,
    selected: ArrayLike | None = None,
) -> Columns:
    """The polynomial's branches, for each hypothesis H that depends on one of the couplings.

    The other arguments are those of `weigh`.

    Returns
    -------
    ``H_poly_logp``
        ln p(c₀). Where it is -999 the event has no weight, and so are all but the powers.
    ``H_poly``, ``H_power_KEY``
        The coefficients a_n and the powers k_n of the coupling KEY, each of shape (events, terms).
    ``H_oo_KEY``, ``H_oo_KEY1_KEY2``
        The optimal observables: the coefficients of δc_i and of δc_i δc_j in p(c₀ + δc) / p(c₀).
    """
    listed, columns = parsed(hypotheses), Columns()
    # The default recoil depends on all hypotheses, and the weights must compare with the others'.
    settings = settings or Settings()
    nominal = Weighing.of(events, listed, settings, selected)
    settings = replace(settings, recoil=nominal.weighers[listed[0].name].settings.recoil)
    for hypothesis, expansion in expansions(listed, couplings).items():
        found = weigh_at(events, hypothesis, expansion.points, settings, selected=selected)
        own = _branches(found[hypothesis.name][0], expansion)
        columns |= {f"{hypothesis.name}_{key}": values for key, values in own.items()}
    return columns


def expansions(
    hypotheses: Sequence[Hypothesis], couplings: str | Sequence[str]
) -> dict[Hypothesis, Expansion]:
    """For each hypothesis that depends on the couplings. Each of those must act on one."""
    names = (couplings,) if isinstance(couplings, str) else tuple(couplings)
    if not names or len({name.lower() for name in names}) < len(names):
        msg = f"give one or more couplings, each once, not [{', '.join(names)}]"
        raise InputError(msg)
    found = {each: expansion for each in hypotheses if (expansion := expand(each, names))}
    used = {name.lower() for each in found.values() for name in each.terms.couplings}
    known = [key for each in hypotheses for process in each.processes for key in process.parameters]
    for name in (name for name in names if name.lower() not in used):
        whose = " or ".join(each.name for each in hypotheses)
        if name.lower() in map(str.lower, known):
            msg = f"{name} has no effect on {whose}: check the coupling orders of the process"
        else:
            msg = f"{name!r} is no parameter that can be set in {whose}{suggest(name, known)}"
        raise InputError(msg)
    return found


def _branches(logp: Floats, expansion: Expansion) -> Columns:
    """From ln p at the nodes, of shape (events, nodes)."""
    terms, nominal = expansion.terms, expansion.nominal
    largest = logp.max(axis=1)
    coefficients = _each_row(expansion.inverse, np.exp(logp - largest[:, None]))
    at_nominal = _each_row(terms(nominal)[None], coefficients)[:, 0]
    has_weight = (logp > MISSING).all(axis=1) & (at_nominal > 0)
    at_nominal[~has_weight] = 1.0
    coefficients /= at_nominal[:, None]
    columns = {"poly_logp": largest + np.log(at_nominal), "poly": coefficients}
    for order in 1, 2:
        for indices in itertools.combinations_with_replacement(range(len(nominal)), order):
            taylor = terms.derivative(nominal, *indices) / (2 if len(set(indices)) < order else 1)
            key = "_".join(["oo", *(terms.couplings[i] for i in indices)])
            columns[key] = _each_row(taylor[None], coefficients)[:, 0]
    for values in columns.values():
        values[~has_weight] = MISSING
    for name, powers in zip(terms.couplings, terms.powers.T, strict=True):
        columns[f"power_{name}"] = np.tile(powers.astype(np.int32), (len(logp), 1))
    return columns


def _each_row(matrix: Floats, rows: Floats) -> Floats:
    """`rows @ matrix.T`, without BLAS, whose rounding may depend on a row's place."""
    return np.sum(rows[:, None, :] * matrix, axis=2)


def stored_terms(branches: Mapping[str, ArrayLike], hypothesis: str) -> Terms | None:
    """The terms of ``H_poly`` among these branches, of at least one event; None without it."""
    prefix = f"{hypothesis}_power_"
    powers = {k.removeprefix(prefix): x for k, x in branches.items() if k.startswith(prefix)}
    if f"{hypothesis}_poly" not in branches or not powers:
        return None
    return Terms(tuple(powers), np.array([np.asarray(x)[0] for x in powers.values()]).T)
