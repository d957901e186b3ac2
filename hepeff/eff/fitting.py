"""`fit`: check the arguments, and hand the samples to the method."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue
from threadpoolctl import threadpool_limits

from hepeff import __version__
from hepeff._arrays import Ints
from hepeff.eff.chunks import Chunks
from hepeff.eff.counting import count, few_valued
from hepeff.eff.declarations import Declarations, declare, veto_columns
from hepeff.eff.flat import FlatBox, FlatPhaseSpace
from hepeff.eff.generated import Generated
from hepeff.eff.laboratory.stage import Laboratory
from hepeff.eff.learn.methods import Settings, learn
from hepeff.eff.matching import matched
from hepeff.eff.model import Method, Model
from hepeff.eff.parts import Network
from hepeff.eff.pieces import read_pieces
from hepeff.eff.rows import Columns, Piece, make_rows, samples_of
from hepeff.eff.table import Table
from hepeff.errors import InputError, suggest

METHODS: tuple[str, ...] = get_args(Method)
MAX_VARIABLES, MAX_DAUGHTERS = 32, 6


def fit(
    original: Any,
    selected: Any = None,
    *,
    variables: Sequence[str] = (),
    by: Sequence[str] = (),
    vetoes: Sequence[str] = (),
    symmetries: Sequence[str] = (),
    passed: ArrayLike | None = None,
    original_cut: ArrayLike | str | None = None,
    original_weight: ArrayLike | None = None,
    selected_weight: ArrayLike | None = None,
    decay: Sequence[str] = (),
    daughters: Sequence[str] = (),
    identical: Sequence[Sequence[str]] = (),
    original_ids: ArrayLike | None = None,
    selected_ids: ArrayLike | None = None,
    generated: Generated | None = None,
    method: str = "auto",
    hidden: Sequence[int] | None = None,
    gaussianise: bool = False,
    orders: Sequence[int] | None = None,
    check_units: bool = True,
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
        or record arrays. They may be independent, or one a subset of the other. An original sample
        that is flat may be given as a `FlatBox` or as `FlatPhaseSpace`. Samples that do not fit in
        memory are given together as `Chunks`, in place of `original`.
    variables
        The columns that the efficiency may depend on. If some are awkward lists, the efficiency
        is that of each object, and what an event has once counts for all its objects.
    by
        Categories: columns with a few values each, such as year and polarity. They share what
        their shapes have in common, but each has the mean that counting gives, and a combination
        that was not seen is outside the model. Variables with up to 12 values are treated alike.
        For a category that the original sample lacks, the efficiency is that to be selected
        *and* fall in it.
    vetoes
        Conditions, such as ``"abs(m12 - 1.865) < 0.03"``, under which the selection removes every
        event. The efficiency is exactly 0 there.
    symmetries
        Changes of the variables that leave the efficiency as it is: ``"phi -> -phi"``,
        ``"s13 <-> s23"``, or several at once, ``"cos_l -> -cos_l, phi -> pi - phi"``.
    passed
        Instead of `selected`: which of the original events were selected.
    original_cut
        Which original events to use. With `generated`, cut here and not beforehand, so that the
        fraction kept is known.
    original_weight, selected_weight
        Weights of any scale and sign. With `passed`, a selected event keeps its original weight,
        unless `selected_weight` gives another for each original event.
    decay
        Columns with the four-momenta of all daughters of a decay, in any frame: `vector` arrays,
        or arrays (events, 4) of E, px, py, pz.
    daughters
        Such columns, to compute variables like ``decay.m12`` from without training on them.
    identical
        Groups of daughters whose exchange leaves the efficiency unchanged.
    original_ids, selected_ids
        Integers, or rows of integers such as run and event, that are the same for the candidates
        of one event. Rows with the very same values count as one event without them.
    generated
        The number of events that were generated for `selected`, before any cut and without
        weights. Or one for each production: ``{2016: 1e6, 2018: 2e6}`` by the first category,
        ``{(2016, 1): 5e5, ...}`` by the first two, or ``{"year < 2017": 1e6, ...}``.
    method
        ``auto`` blends a series with networks. ``mlp`` and ``xgboost`` train one kind of classifier
        and fit the ratio of its score histograms; ``paper`` does so with the network of
        arXiv:1602.03758. ``legendre`` is LHCb's expansion in moments.
    hidden, gaussianise
        For ``paper`` and ``mlp``: the widths of the hidden layers, and whether each variable is
        mapped to a normal one. The paper's B0 recipe is ``hidden=(14, 6), gaussianise=True``.
    orders
        For ``legendre``: the highest order in each variable. By default held-out events choose.
    check_units
        Refuse samples of which one seems to be in MeV and the other in GeV.
    seed, jobs
        The model depends on `seed`, and not on the number of threads, `jobs`.
    provenance
        Anything to store with the model.
    progress
        Called with the steps done and their total.
    """
    by, vetoes, symmetries, variables = map(distinct_names, (by, vetoes, symmetries, variables))
    continuous = tuple(name for name in variables if name not in by)
    learnt = (*continuous, *by)
    _check_columns(learnt, decay)
    _check_options(method, hidden, gaussianise, orders)
    check_seed_and_jobs(seed, jobs)
    if symmetries and decay:
        msg = (
            "a symmetry acts on the variables, but a model of a decay also learns from the "
            "momenta, which would break it: declare identical daughters, or name the daughters "
            "without training on them (daughters in place of decay)"
        )
        raise InputError(msg)
    classes = _classes(decay, identical)
    names = (*learnt, *veto_columns(vetoes, learnt))
    columns = Columns(names, decay, by, daughters=daughters or decay)
    given = {"original": original, "original_weight": original_weight, "original_ids": original_ids}
    given |= {
        "selected": selected,
        "selected_weight": selected_weight,
        "selected_ids": selected_ids,
    }
    given |= {"passed": passed, "original_cut": original_cut}
    chunks = original if isinstance(original, Chunks) else None
    if chunks:
        _check_chunks(chunks, given, method)
        given = chunks.samples
    passed = given.get("passed")
    with chunks.naming_rows() if chunks else nullcontext():
        rows = make_rows(
            *samples_of(given),
            passed,
            columns,
            original_cut=given.get("original_cut"),
            generated=generated,
            seed=seed,
            check_units=check_units,
        )
    if chunks and not chunks.whole:
        rows = replace(rows, pieces=partial(read_pieces, chunks, columns, rows))
    declared = declare(rows.table, names, len(learnt), vetoes, symmetries, len(continuous))
    table = declared.for_learning(rows.table) if declared else rows.table
    # Counting comes first, so that a mistake in the categories is told before a long fit.
    rescaled = generated is not None or (vetoes and passed is None)
    counts = None
    if by or rescaled or few_valued(table.inputs, range(len(learnt))):
        counts = count(rows, declared, learnt, by, passed is not None)
    laboratory = Laboratory(classes)
    settings = Settings(
        method,
        learnt,
        classes,
        passed is not None,
        hidden,
        gaussianise,
        orders,
        seed,
        first_stage=laboratory,
        exact_original=rows.exact_original,
        pieces=partial(_for_learning, rows.pieces, declared) if rows.pieces else None,
    )
    # One thread in each matrix product keeps the order of its sums, and so the model, fixed.
    with threadpool_limits(1):
        fields, facts = learn(table, settings, jobs, progress)
        facts["laboratory"] = laboratory.verdict
        if isinstance(original, FlatBox | FlatPhaseSpace):
            facts["original_density"] = original.name
        fields |= {
            "variables": names,
            "decay": decay,
            "daughters": () if decay else daughters,
            "identical": identical,
            "declared": declared,
            "provenance": dict(provenance or {}),
        }
        model = model_of(fields, facts, rows.table, settings)
        if counts is not None:
            fields |= matched(model, rows, table, counts, by)
            model = model_of(fields, facts, rows.table, settings)
    return model


def _check_chunks(chunks: Chunks, given: dict[str, Any], method: str) -> None:
    for name in (
        name for name, value in given.items() if value is not None and value is not chunks
    ):
        msg = f"with chunks, {name} belongs in each chunk"
        raise InputError(msg)
    if not chunks.whole and method != "auto":
        msg = f"the method {method} needs whole samples in memory, not chunks"
        raise InputError(msg)


def _for_learning(
    pieces: Callable[[], Iterable[Piece]], declared: Declarations | None
) -> Iterator[tuple[Table, Ints]]:
    for table, keys, _ in pieces():
        yield declared.for_learning(table) if declared else table, keys


def model_of(
    fields: dict[str, Any], facts: dict[str, Any], table: Table, settings: Settings
) -> Model:
    """The model with the fields and the facts that `learn` has returned for a table."""
    training = {
        "original_events": int(np.count_nonzero(table.total)),
        "selected_events": int(np.count_nonzero(table.passed)),
        "subset": table.binomial,
        "seed": settings.seed,
        "digest": table.digest(len(table.inputs)),
        "hepeff_version": __version__,
    }
    if isinstance(spread := fields["spread"], Network):
        fields = fields | {"spread": spread.model_copy(update={"single": True})}
    plain = {"variables": settings.variables, "decay": (), "identical": (), "provenance": {}}
    return Model.model_validate(
        plain | fields | {"method": settings.method, "training": training | facts}
    )


def check_seed_and_jobs(seed: int, jobs: int) -> None:
    if seed < 0 or jobs < 1:
        msg = f"seed must not be negative and jobs must be positive, not {seed} and {jobs}"
        raise InputError(msg)


def distinct_names(texts: Sequence[str]) -> tuple[str, ...]:
    """Each once and in order; a single text is one name."""
    return tuple(dict.fromkeys([texts] if isinstance(texts, str) else texts))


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
