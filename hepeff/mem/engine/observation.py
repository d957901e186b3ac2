"""One event as plain arrays, with its jets' transfer functions tabulated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import awkward as ak
import numpy as np

from hepeff._jit import Floats, Ints
from hepeff.errors import InputError
from hepeff.mem.momenta import four_momenta, transverse_momenta
from hepeff.mem.seeding import event_seed
from hepeff.mem.transfer import Transfer

# Parton energy over measured energy. Cubic interpolation on it is exact for the paper's Gaussian.
RATIO_GRID = np.linspace(0.03, 6.0, 256)
_PHOTON = 22


class Response(NamedTuple):
    """For each jet, as a light (first half) and as a b quark: ln W on `RATIO_GRID`, and its core."""

    table: Floats
    measured: Floats
    centre: Floats
    width: Floats


@dataclass(frozen=True)
class Observation:
    """Momenta are (E, px, py, pz). `exact` holds the leptons and photons, `pdg` their codes."""

    exact: Floats
    pdg: Ints
    jets: Floats
    tags: Ints | None
    met: Floats
    transfer: Transfer

    def is_usable(self, sqrt_s: float, *, needs_met: bool) -> bool:
        objects = np.concatenate([self.exact, self.jets])
        in_range = (np.abs(objects) < sqrt_s).all() and (objects[:, 0] > 0).all()
        off_beam = (np.hypot(objects[:, 1], objects[:, 2]) > 1e-6 * objects[:, 0]).all()
        return bool(in_range and off_beam and (not needs_met or (np.abs(self.met) < sqrt_s).all()))

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng(event_seed(seed, self.exact, self.jets))

    @cached_property
    def jet_pt(self) -> Floats:
        return np.hypot(self.jets[:, 1], self.jets[:, 2])

    @cached_property
    def response(self) -> Response:
        measured = np.tile(self.jets[:, 0], 2)
        eta = np.tile(np.arcsinh(self.jets[:, 3] / self.jet_pt), 2)
        is_b = np.repeat([False, True], len(self.jets))
        energy = measured[:, None] * RATIO_GRID
        table = self.transfer.logpdf(measured[:, None], energy, eta[:, None], is_b[:, None])
        peak = table.max(axis=1, keepdims=True)
        # The moments of W² describe the core, whatever the tails.
        core = np.exp(2 * (table - peak))
        core /= core.sum(axis=1, keepdims=True)
        centre = (core * energy).sum(axis=1)
        width = np.sqrt(2 * (core * (energy - centre[:, None]) ** 2).sum(axis=1))
        return Response(table, measured, centre, np.maximum(width, 0.01 * measured))


def observations(events: ak.Array, transfer: Transfer) -> Iterator[Observation]:
    """Split events, laid out as in `hepeff.mem.objects`, into single ones."""
    if missing := {"leptons", "jets", "met"} - set(events.fields):
        msg = (
            f"the events lack {', '.join(sorted(missing))}: build them with generator_events or "
            "reconstructed_events"
        )
        raise InputError(msg)
    leptons, jets = _momenta(events, "leptons"), _momenta(events, "jets")
    photons = _momenta(events, "photons") if "photons" in events.fields else None
    pdg = _split(events["leptons"]["pdgId"])
    tags = _split(events["jets"]["btag"]) if "btag" in events["jets"].fields else None
    missing_pt = transverse_momenta(events["met"], "met", "GeV")
    met = np.column_stack([ak.to_numpy(missing_pt[key]) for key in ("px", "py")])
    for i in range(len(events)):
        exact = leptons[i] if photons is None else np.concatenate([leptons[i], photons[i]])
        codes = np.concatenate([pdg[i], np.full(len(exact) - len(pdg[i]), _PHOTON)])
        yield Observation(
            exact, codes, jets[i], None if tags is None else tags[i], met[i], transfer
        )


def _momenta(events: ak.Array, name: str) -> list[Floats]:
    objects = four_momenta(events[name], name, "GeV")
    flat = ak.flatten(objects)
    columns = np.column_stack([ak.to_numpy(flat[key]) for key in ("E", "px", "py", "pz")])
    return np.split(columns, np.cumsum(ak.to_numpy(ak.num(objects)))[:-1])


def _split(values: ak.Array) -> list[Ints]:
    flat = ak.to_numpy(ak.flatten(values)).astype(np.int64)
    return np.split(flat, np.cumsum(ak.to_numpy(ak.num(values)))[:-1])
