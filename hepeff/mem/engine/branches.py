"""The names of one hypothesis's results, and their values."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff.mem.engine.climb import Peaks
from hepeff.mem.engine.term import Term
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING

_AXES = ("px", "py", "pz")
_DITAU = ("ditau_mass", "ditau_pt", "ditau_pz")

Columns = dict[str, NDArray[Any]]


class Fits(NamedTuple):
    """Best fits, one in each row of a term.

    `p` (rows, legs, 4) holds the legs in the mapping's order, and `variant` says how the amplitude
    took them. `value` is ln w, of which `log_response` is ln W.
    """

    term: Term
    variant: Ints
    p: Floats
    value: Floats
    log_response: Floats

    @classmethod
    def of(cls, peaks: Peaks) -> "Fits":
        assert peaks.variant is not None
        points = peaks.points()
        p, log_response = points.p[..., 0], points.log_response[:, 0]
        return cls(peaks.chart.term, peaks.variant, p, peaks.value, log_response)

    def take(self, rows: Ints) -> "Fits":
        return Fits._make((self.term.take(rows), *(column[rows] for column in self[1:])))

    def branches(self) -> Columns:
        term, topology = self.term, self.term.model.topology
        own = np.arange(len(term))[:, None], topology.variants[self.variant]
        jet = np.where(term.jet >= 0, term.jet - term.batch.jet_first[term.event, None], -1)[own]
        columns = {"logw": self.value, "log_me": self.value - self.log_response}
        columns |= {f"{topology.leg_names[leg]}_jet": jet[:, leg] for leg in topology.jets}
        return columns | leg_branches(topology, self.p[own])


def branch_names(topologies: list[Topology], settings: Settings) -> Iterator[str]:
    """In the order of the output. Several processes repeat names."""
    integrating, fit = settings.method == "integrate", settings.fit
    yield from ["logw"] * (fit and not integrating)
    yield from ("logp", "logp_err", "status")
    yield from ("log_me", "assignment_prob") * fit
    for topology in topologies:
        names = topology.leg_names
        for leg in topology.invisible:
            for suffix in ("", "_std") if integrating else ("",) * fit:
                yield from (f"{names[leg]}_{axis}{suffix}" for axis in _AXES)
        if len(topology.taus) == 2 and settings.target_precision is not None:
            yield from (name + suffix for suffix in ("", "_std") for name in _DITAU)
        if fit:
            yield from (f"{names[leg]}_jet" for leg in topology.jets)
            yield from (f"fit_{name}_{part}" for name in names for part in ("E", *_AXES))
            yield from (f"{name}_mass" for name in topology.resonance_names)


def blank(names: list[str], length: int) -> Columns:
    """Columns for events that have no weight."""
    return {
        name: np.full(length, -1, np.int32)
        if name == "status" or name.endswith("_jet")
        else np.full(length, MISSING)
        for name in names
    }


def fill(columns: Columns, rows: Ints, values: Columns) -> None:
    """Put those `values` into these rows that the columns have a place for."""
    for name in columns.keys() & values.keys():
        columns[name][rows] = values[name]


def posterior_branches(mean: Floats, spread: Floats, *, of_neutrinos: bool = True) -> Columns:
    """From the mean and spread of `add_moments`, each of shape (events, neutrinos + 1, 3)."""
    neutrinos = range((mean.shape[1] - 1) * of_neutrinos)
    names = {n: [f"nu{n + 1}_{axis}" for axis in _AXES] for n in neutrinos} | {-1: [*_DITAU]}
    return {
        name + suffix: values[:, n, k]
        for suffix, values in (("", mean), ("_std", spread))
        for n, row in names.items()
        for k, name in enumerate(row)
    }


def leg_branches(topology: Topology, p: Floats) -> Columns:
    """The branches of fitted momenta, of shape (events, legs, 4)."""
    names, p = topology.leg_names, p.T
    columns = {
        f"fit_{name}_{part}": p[k, leg]
        for leg, name in enumerate(names)
        for k, part in enumerate(("E", *_AXES))
    }
    for leg in topology.invisible:
        columns |= {f"{names[leg]}_{axis}": columns[f"fit_{names[leg]}_{axis}"] for axis in _AXES}
    for name, resonance in zip(topology.resonance_names, topology.resonances, strict=True):
        e, px, py, pz = reduce(np.add, (p[:, leg] for leg in resonance.legs))
        columns[f"{name}_mass"] = np.sqrt(np.maximum(e * e - (px * px + py * py + pz * pz), 0))
    return columns
