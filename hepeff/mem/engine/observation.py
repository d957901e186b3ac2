"""One event as plain arrays, with its jets' transfer functions tabulated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff.mem.events.momenta import Collection, read_transverse
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.particles import PHOTON
from hepeff.mem.status import NotANumberError
from hepeff.mem.transfer.base import Transfer

# Parton energy over measured energy. Cubic interpolation on it is exact for the paper's Gaussian.
RATIO_GRID = np.linspace(0.03, 6.0, 256)


class Response(NamedTuple):
    """For each jet, as light (first half) and as b quark: ln W on `RATIO_GRID`, and its core."""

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
        if not np.isfinite(peak).all():
            raise NotANumberError
        # The moments of W² describe the core, whatever the tails.
        core = np.exp(2 * (table - peak))
        core /= core.sum(axis=1, keepdims=True)
        centre = (core * energy).sum(axis=1)
        width = np.sqrt(2 * (core * (energy - centre[:, None]) ** 2).sum(axis=1))
        return Response(table, measured, centre, np.maximum(width, 0.01 * measured))


def observations(events: ak.Array, transfer: Transfer) -> Iterator[Observation]:
    """Split events, laid out as in `hepeff.mem.events.objects`, into single ones."""
    is_tagged = "btag" in events["jets"].fields
    jets = Collection.read(events["jets"], "jets", "GeV", ["btag"] * is_tagged)
    leptons = Collection.read(events["leptons"], "leptons", "GeV", ["pdgId"])
    exact, pdg = _momenta(leptons), _split(leptons, leptons["pdgId"].astype(np.int64))
    if "photons" in events.fields:
        photons = _momenta(Collection.read(events["photons"], "photons", "GeV"))
        exact = list(map(np.concatenate, zip(exact, photons, strict=True)))
        pdg = [np.append(a, np.full(len(b), PHOTON)) for a, b in zip(pdg, photons, strict=True)]
    tags = _split(jets, (jets["btag"] != 0).astype(np.int64)) if is_tagged else repeat(None)
    met = read_transverse(events["met"], "met", "GeV").T
    return map(Observation, exact, pdg, _momenta(jets), tags, met, repeat(transfer))


def _momenta(objects: Collection) -> list[Floats]:
    return _split(objects, np.column_stack([objects[key] for key in ("E", "px", "py", "pz")]))


def _split(objects: Collection, values: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(values, np.cumsum(objects.counts)[:-1])
