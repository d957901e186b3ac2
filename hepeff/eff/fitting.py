"""`fit`: check the arguments, and hand the samples to the method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue
from threadpoolctl import threadpool_limits

from hepeff import __version__
from hepeff.eff.learn.methods import Settings, learn
from hepeff.eff.model import Method, Model
from hepeff.eff.table import Sample, build_table, check_generated
from hepeff.errors import InputError, suggest

METHODS: tuple[str, ...] = get_args(Method)
MAX_VARIABLES, MAX_DAUGHTERS = 32, 6


def fit(
    original: Any,
    selected: Any = None,
    *,
    variables: Sequence[str] = (),
    passed: ArrayLike | None = None,
    original_weight: ArrayLike | None = None,
    selected_weight: ArrayLike | None = None,
    decay: Sequence[str] = (),
    identical: Sequence[Sequence[str]] = (),
    original_ids: ArrayLike | None = None,
    selected_ids: ArrayLike | None = None,
    generated: float | None = None,
    method: str = "auto",
    hidden: Sequence[int] | None = None,
    gaussianise: bool = False,
    orders: Sequence[int] | None = None,
    seed: int = 0,
    jobs: int = 1,
    provenance: Mapping[str, JsonValue] | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Model:
    """Fit the efficiency as a function of phase space.

    The efficiency is absolute with `passed` or `generated`. Otherwise it is relative, with mean 1
    over the original sample.

    Parameters
    ----------
    original, selected
        Events before and after the selection, generated from the same model: mappings of columns,
        or record arrays. They may be independent, or one a subset of the other.
    variables
        The columns that the efficiency may depend on.
    passed
        Instead of `selected`: which of the original events were selected.
    original_weight, selected_weight
        Weights of any scale and sign. With `passed`, a selected event keeps its original weight,
        unless `selected_weight` gives another for each original event.
    decay
        Columns with the four-momenta of all daughters of a decay, in any frame: `vector` arrays,
        or arrays (events, 4) of E, px, py, pz.
    identical
        Groups of daughters whose exchange leaves the efficiency unchanged.
    original_ids, selected_ids
        Integers, or rows of integers such as run and event, that are the same for the candidates
        of one event. Rows with the very same values count as one event without them.
    generated
        The number of events, or their sum of weights, from which `selected` was selected.
    method
        ``auto`` blends networks and trees. ``mlp`` and ``xgboost`` train one kind of classifier
        and fit the ratio of its score histograms; ``paper`` does so with the network of
        arXiv:1602.03758. ``legendre`` is LHCb's expansion in moments.
    hidden, gaussianise
        For ``paper`` and ``mlp``: the widths of the hidden layers, and whether each variable is
        mapped to a normal one. The paper's B0 recipe is ``hidden=(14, 6), gaussianise=True``.
    orders
        For ``legendre``: the highest order in each variable.
    seed, jobs
        The model depends on `seed`, and not on the number of threads, `jobs`.
    provenance
        Anything to store with the model.
    progress
        Called with the steps done and their total.
    """
    variables = tuple(dict.fromkeys([variables] if isinstance(variables, str) else variables))
    _check_columns(variables, decay)
    _check_options(method, hidden, gaussianise, orders)
    if seed < 0 or jobs < 1:
        msg = f"seed must not be negative and jobs must be positive, not {seed} and {jobs}"
        raise InputError(msg)
    classes = _classes(decay, identical)
    table = build_table(
        Sample("original", original, original_weight, original_ids),
        Sample("selected", selected, selected_weight, selected_ids),
        passed,
        variables,
        decay,
    )
    check_generated(generated, table, passed)
    settings = Settings(
        method, variables, classes, passed is not None, generated, hidden, gaussianise, orders, seed
    )
    # One thread in each matrix product keeps the order of its sums, and so the model, fixed.
    with threadpool_limits(1):
        fields, facts = learn(table, settings, jobs, progress)
    training = {
        "original_events": int(np.count_nonzero(table.total)),
        "selected_events": int(np.count_nonzero(table.passed)),
        "subset": table.binomial,
        "seed": seed,
        "digest": table.digest(len(table.inputs)),
        "hepeff_version": __version__,
    }
    return Model.model_validate(
        fields
        | {
            "method": method,
            "variables": variables,
            "decay": decay,
            "identical": identical,
            "training": training | facts,
            "provenance": dict(provenance or {}),
        }
    )


def _check_columns(variables: Sequence[str], decay: Sequence[str]) -> None:
    if not variables and not decay:
        msg = "name the variables, or the daughters of the decay, that the efficiency depends on"
        raise InputError(msg)
    if len(variables) > MAX_VARIABLES:
        msg = f"an efficiency takes at most {MAX_VARIABLES} variables, not {len(variables)}"
        raise InputError(msg)
    if decay and not 3 <= len(set(decay)) == len(decay) <= MAX_DAUGHTERS:
        msg = f"a decay needs 3 to {MAX_DAUGHTERS} different daughters, not {', '.join(decay)}"
        raise InputError(msg)


def _check_options(
    method: str, hidden: Sequence[int] | None, gaussianise: bool, orders: Sequence[int] | None
) -> None:
    if method not in METHODS:
        msg = f"no method {method!r} among {', '.join(METHODS)}{suggest(method, METHODS)}"
        raise InputError(msg)
    if (hidden is not None or gaussianise) and method not in {"paper", "mlp"}:
        msg = f"hidden and gaussianise belong to the methods paper and mlp, not to {method}"
        raise InputError(msg)
    if hidden is not None and not (0 < len(hidden) <= 3 and 0 < min(hidden) <= max(hidden) <= 48):
        msg = f"hidden takes 1 to 3 layers of 1 to 48 neurons, not {tuple(hidden)}"
        raise InputError(msg)
    if orders is not None and method != "legendre":
        msg = f"orders belongs to the method legendre, not to {method}"
        raise InputError(msg)


def _classes(decay: Sequence[str], identical: Sequence[Sequence[str]]) -> list[tuple[int, ...]]:
    """Each daughter's index once: alone, or with those it is identical to."""
    classes = [{index} for index in range(len(decay))]
    for group in identical:
        if isinstance(group, str):
            msg = f"identical takes groups of daughters, such as [('pi1', 'pi2')], not {group!r}"
            raise InputError(msg)
        for name in group:
            if name not in decay:
                msg = f"identical: {name!r} is not a daughter of the decay{suggest(name, decay)}"
                raise InputError(msg)
        joined = [known for known in classes if known & set(map(list(decay).index, group))]
        classes = [known for known in classes if known not in joined] + [set().union(*joined)]
    return sorted(tuple(sorted(known)) for known in classes if known)
