"""`fit`: the ratio of the data's density to the simulation's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue
from threadpoolctl import threadpool_limits

from hepeff.eff.fitting import MAX_VARIABLES, check_seed_and_jobs, distinct_names, model_of
from hepeff.eff.learn.methods import learn
from hepeff.eff.learn.settings import Settings
from hepeff.eff.table import FEWEST_EVENTS, Sample, Table, build_table
from hepeff.errors import InputError
from hepeff.reweight.reweighter import Reweighter


def fit(
    simulation: Any,
    data: Any,
    *,
    variables: Sequence[str],
    simulation_weight: ArrayLike | None = None,
    data_weight: ArrayLike | None = None,
    simulation_ids: ArrayLike | None = None,
    data_ids: ArrayLike | None = None,
    check_units: bool = True,
    seed: int = 0,
    jobs: int = 1,
    provenance: Mapping[str, JsonValue] | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Reweighter:
    """Fit the weight that gives the simulation the data's distribution in the `variables`.

    Parameters
    ----------
    simulation, data
        Mappings of columns, or record arrays, after the same selection.
    simulation_weight, data_weight
        Weights of any scale and sign, such as generator weights and sWeights. With sWeights, the
        variables must be independent of the mass that was fitted.
    simulation_ids, data_ids
        Integers, or rows of integers such as run and event, that the candidates of an event share.
    check_units
        Refuse a variable that looks like MeV in one sample and GeV in the other.
    seed, jobs
        The result depends on `seed`, and not on the number of threads, `jobs`.
    provenance
        Anything to store with the result.
    progress
        Called with the steps done and their total.
    """
    variables = distinct_names(variables)
    if not 0 < len(variables) <= MAX_VARIABLES:
        msg = f"name 1 to {MAX_VARIABLES} variables to reweight in, not {len(variables)}"
        raise InputError(msg)
    check_seed_and_jobs(seed, jobs)
    table = joined(
        Sample("simulation", simulation, simulation_weight, simulation_ids),
        Sample("data", data, data_weight, data_ids),
        variables,
        check_units=check_units,
    )
    _check_overlap(table, variables)
    settings = Settings(
        method="auto",
        variables=variables,
        classes=[],
        passed=False,
        hidden=None,
        gaussianise=False,
        orders=None,
        seed=seed,
        density_ratio=True,
    )
    with threadpool_limits(1):
        fields, facts = learn(table, settings, jobs, progress)
        ratio = model_of(fields | {"provenance": dict(provenance or {})}, facts, table, settings)
        simulated = table.take(np.flatnonzero(table.total))
        values = ratio.evaluate(simulated.inputs, cross_fit=False).eff
    # Truncating at √N times the mean balances the bias against the variance of a weighted mean
    # (Ionides, 2008). And no new event gets more than any that the fit has seen.
    largest = float(min(np.sqrt(len(values)), values.max() * (1 + 1e-6)))
    scale = float(simulated.total.sum() / (simulated.total @ np.minimum(values, largest)))
    return Reweighter(ratio=ratio, largest=largest, scale=scale)


def joined(
    simulation: Sample,
    data: Sample,
    variables: Sequence[str],
    spectators: Sequence[str] = (),
    *,
    check_units: bool,
) -> Table:
    """Both samples in one table: `total` is the simulation's weight, and `passed` the data's."""
    if simulation.events is None or data.events is None:
        msg = "give both the simulation and the data"
        raise InputError(msg)
    return build_table(simulation, data, None, variables, (), spectators, check_units=check_units)


def _check_overlap(table: Table, variables: Sequence[str]) -> None:
    for name, values in zip(variables, table.inputs, strict=True):
        simulated, data = values[table.total != 0], values[table.passed != 0]
        low, high = simulated.min(), simulated.max()
        if np.count_nonzero((data >= low) & (data <= high)) < FEWEST_EVENTS:
            msg = (
                f"{name} runs from {low:.4g} to {high:.4g} in the simulation, and from "
                f"{data.min():.4g} to {data.max():.4g} in the data, so no weight can match them: "
                "check that both have the same units, definitions and cuts"
            )
            raise InputError(msg)
