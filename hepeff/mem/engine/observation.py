"""Events as plain arrays, with their jets' transfer functions tabulated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import awkward as ak
import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.events.momenta import Collection, read_transverse
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.particles import PHOTON
from hepeff.mem.status import NotANumberError
from hepeff.mem.transfer.base import Transfer

# Parton energy over measured energy. Cubic interpolation on it is exact for the paper's Gaussian.
RATIO_GRID = np.linspace(0.03, 6.0, 256)
# Two jets whose unit vectors agree this well are one jet, also after single precision.
_SAME_DIRECTION = 1e-6


class Response(NamedTuple):
    """ln W on `RATIO_GRID`, and its core. Jet j has row 2j as a light quark, and 2j + 1 as a b."""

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

    def seed(self, seed: int) -> int:
        """The event's own, from the user's."""
        return event_seed(seed, self.exact, self.jets)

    @cached_property
    def jet_pt(self) -> Floats:
        return np.hypot(self.jets[:, 1], self.jets[:, 2])

    @cached_property
    def directions(self) -> Floats:
        """The jets' unit vectors."""
        return self.jets[:, 1:] / np.hypot(self.jet_pt, self.jets[:, 3])[:, None]

    def positions_in(self, other: "Observation") -> Ints | None:
        """Where each jet is among those of a variation of this event, or -1.

        It is None if the leptons or photons differ, or the tag of a jet that both have.
        """
        if not (np.array_equal(self.exact, other.exact) and np.array_equal(self.pdg, other.pdg)):
            return None
        apart = np.abs(self.directions[:, None] - other.directions).max(axis=2)
        own, theirs = np.nonzero(apart < _SAME_DIRECTION)
        if self.tags is None or other.tags is None:
            same_tags = self.tags is other.tags
        else:
            same_tags = bool((self.tags[own] == other.tags[theirs]).all())
        positions = np.full(len(self.jets), -1)
        positions[own] = theirs
        return positions if same_tags else None

    @cached_property
    def response(self) -> Response:
        measured = self.jets[:, 0].repeat(2)
        eta = np.arcsinh(self.jets[:, 3] / self.jet_pt).repeat(2)
        is_b = np.arange(len(measured)) % 2 == 1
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


class Versions:
    """Versions of one event that share their leptons and photons, with their jets laid end to end.

    The jets of version v are those from `first[v]` on, and `owner` is each jet's version.
    """

    def __init__(self, events: Sequence[Observation]) -> None:
        self.exact, self.pdg = events[0].exact, events[0].pdg
        self.counts = np.array([len(event.jets) for event in events])
        self.first = np.cumsum(self.counts) - self.counts
        self.owner = np.arange(len(events)).repeat(self.counts)
        self.jets = np.concatenate([event.jets for event in events])
        self.jet_pt = np.concatenate([event.jet_pt for event in events])
        tags = [event.tags for event in events if event.tags is not None]
        self.tags = np.concatenate(tags) if tags else None
        self.met = np.array([event.met for event in events])
        tables = zip(*(event.response for event in events), strict=True)
        self.response = Response(*map(np.concatenate, tables))

    def total(self, values: Floats | Ints) -> Floats:
        """For each version, the sum over its jets."""
        return np.bincount(self.owner, values, len(self.counts)).astype(np.float64)


class Observations:
    """Many events, laid out as in `hepeff.mem.events.objects`, in flat arrays.

    The fields are those of `Observation`. The objects of event i are those from `exact_first[i]`
    and from `jet_first[i]` on.
    """

    def __init__(self, events: ak.Array) -> None:
        is_tagged = "btag" in events["jets"].fields
        jets = Collection.read(events["jets"], "jets", "GeV", ["btag"] * is_tagged)
        leptons = Collection.read(events["leptons"], "leptons", "GeV", ["pdgId"])
        owner, exact, pdg = leptons.owner, _momenta(leptons), leptons["pdgId"].astype(np.int64)
        if "photons" in events.fields:
            photons = Collection.read(events["photons"], "photons", "GeV")
            owner, exact = np.append(owner, photons.owner), np.vstack([exact, _momenta(photons)])
            pdg = np.append(pdg, np.full(len(photons.owner), PHOTON))
        by_event = np.argsort(owner, kind="stable")
        self.exact_owner, self.exact, self.pdg = owner[by_event], exact[by_event], pdg[by_event]
        self.jet_owner, self.jets = jets.owner, _momenta(jets)
        self.tags = (jets["btag"] != 0).astype(np.int64) if is_tagged else None
        self.met = read_transverse(events["met"], "met", "GeV").T
        self.exact_first = np.searchsorted(self.exact_owner, np.arange(len(events) + 1))
        self.jet_first = np.searchsorted(self.jet_owner, np.arange(len(events) + 1))

    def __len__(self) -> int:
        return len(self.met)

    def usable(self, sqrt_s: float, *, needs_met: bool) -> Flags:
        """Whether each event's momenta are finite, off the beam and below the collision energy."""
        objects = np.concatenate([self.exact, self.jets])
        in_range = (np.abs(objects) < sqrt_s).all(axis=1) & (objects[:, 0] > 0)
        off_beam = np.hypot(objects[:, 1], objects[:, 2]) > 1e-6 * objects[:, 0]
        is_usable: Flags = (np.abs(self.met).max(axis=1) < sqrt_s) | (not needs_met)
        is_usable[np.append(self.exact_owner, self.jet_owner)[~(in_range & off_beam)]] = False
        return is_usable

    def event(self, i: int, transfer: Transfer) -> Observation:
        exact, jets = slice(*self.exact_first[i : i + 2]), slice(*self.jet_first[i : i + 2])
        tags = None if self.tags is None else self.tags[jets]
        return Observation(
            self.exact[exact], self.pdg[exact], self.jets[jets], tags, self.met[i], transfer
        )


def _momenta(objects: Collection) -> Floats:
    return np.column_stack([objects[key] for key in ("E", "px", "py", "pz")])
