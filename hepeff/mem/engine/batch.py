"""The events that are weighed together, with their jets' transfer functions tabulated."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.observation import Observations
from hepeff.mem.engine.streams import Keys
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.transfer.detector import Detector, Jets, Kind
from hepeff.mem.transfer.effects import Origin
from hepeff.mem.transfer.fitted import log_sum

# Parton energy over measured energy. Cubic interpolation on it is exact for the paper's Gaussian.
RATIO_GRID = np.linspace(0.03, 6.0, 256)
# A jet has a table for each kind of leg; and one more for each, for when no leg has its neighbour.
KINDS, TABLES = len(Kind), 2 * len(Kind)
# So many jets are tabulated at once, which keeps the arrays in the processor's cache.
_JETS_AT_ONCE = 64


@dataclass(frozen=True)
class Batch:
    """Every field runs over the events or over their jets, so batches can be laid end to end.

    Attributes
    ----------
    seed, met
        Of each event: the key of its random numbers, and its missing (px, py).
    exact, pdg, resolution
        Its leptons and photons, as `Observations.leading` gives them, and the detector model's
        σ(E)/E of each, or 0.
    jet_counts, has_tags
        Its number of jets, and whether they come with b tags.
    is_fitted, balance, chance_of_jet
        What its `Detector` says.
    jets, tags
        Of each jet: (E, px, py, pz), and 1 if it is tagged.
    log_tag, log_extra
        ln of the probability of its tag for each `Kind`, and of its density as an extra jet.
    neighbour, log_radiated
        The place of the nearest other jet, counted from this one, or 0 if radiation is not
        modelled; and for each `Kind`, ln of the odds that this one's parton has radiated it.
    log_transfer, centre, width
        ln W of shape (jets, `TABLES`, nodes) on `RATIO_GRID`; and the mean and the spread of its
        core in the parton's energy, of shape (jets, `TABLES`), in GeV. Only the kinds that the
        hypotheses have are filled.
    """

    seed: Keys
    met: Floats
    exact: Floats
    pdg: Ints
    resolution: Floats
    jet_counts: Ints
    has_tags: Flags
    is_fitted: Flags
    balance: NDArray[np.void]
    chance_of_jet: Floats
    jets: Floats
    tags: Ints
    log_tag: Floats
    log_extra: Floats
    neighbour: Ints
    log_radiated: Floats
    log_transfer: Floats
    centre: Floats
    width: Floats

    @classmethod
    def of(
        cls,
        events: Observations,
        rows: Ints,
        detector: Detector,
        kinds: Collection[int],
        seed: Keys,
    ) -> "Batch":
        counts = events.jet_first[rows + 1] - events.jet_first[rows]
        own = events.jet_first[rows].repeat(counts) + groups.places(counts)
        jets, size = events.measured_jets(own, detector), len(rows)
        tags = np.zeros(len(own), np.int64) if events.tags is None else events.tags[own]
        if events.scores is not None:
            tags = (jets.log_tags[:, Origin.B] > jets.log_tags[:, Origin.EXTRA]).astype(np.int64)
        exact, pdg = events.leading(rows)
        resolution, exact_pt = np.zeros(pdg.shape), np.hypot(exact[:, :, 1], exact[:, :, 2])
        if fitted := detector.transfer.effects.resolutions:
            resolution = fitted.width(pdg, exact_pt, np.arcsinh(exact[:, :, 3] / exact_pt))
        return cls(
            seed,
            events.met[rows],
            exact,
            pdg,
            resolution,
            jet_counts=counts,
            has_tags=np.full(size, events.tags is not None),
            is_fitted=np.full(size, detector.is_fitted),
            balance=detector.balance(groups.total(np.arange(size).repeat(counts), jets.pt, size)),
            chance_of_jet=np.tile(detector.chance_of_jet, (size, 1, 1)),
            jets=jets.p,
            tags=tags,
            log_tag=detector.log_tag_of(jets.log_tags),
            log_extra=jets.log_extra,
            **_tabulated(jets, counts, detector, kinds),
        )

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        return cls(*(np.concatenate([getattr(b, f.name) for b in batches]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.seed)

    @cached_property
    def candidates(self) -> dict[tuple[int, ...], Ints]:
        """Where `assignments.candidate_jets` keeps its tables."""
        return {}

    @cached_property
    def jet_first(self) -> Ints:
        """The index of each event's first jet."""
        return np.cumsum(self.jet_counts) - self.jet_counts

    @cached_property
    def jet_owner(self) -> Ints:
        """The event of each jet."""
        return np.arange(len(self)).repeat(self.jet_counts)

    @cached_property
    def jet_pt(self) -> Floats:
        return np.hypot(self.jets[:, 1], self.jets[:, 2])

    @cached_property
    def is_broken(self) -> Flags:
        """Whether the transfer function has given NaN for one of an event's jets."""
        return ~np.isfinite(self.total(self.centre.sum(axis=1)))

    def table_of(self, jet: Ints, kinds: Ints) -> Ints:
        """The row of the flattened tables for jets (assignments, legs) on legs of these kinds."""
        is_taken = ((jet + self.neighbour[jet])[:, :, None] == jet[:, None]).any(axis=2)
        return np.asarray(TABLES * jet + KINDS * ~is_taken + kinds)

    def total(self, values: Floats | Ints) -> Floats:
        """For each event, the sum over its jets."""
        return groups.total(self.jet_owner, values, len(self))


def seeds(events: Observations, rows: Ints, seed: int) -> Keys:
    """Each event's own, from the user's seed and the event's momenta."""
    exact, jets = events.exact_first, events.jet_first
    own = (
        event_seed(seed, events.exact[exact[i] : exact[i + 1]], events.jets[jets[i] : jets[i + 1]])
        for i in rows.tolist()
    )
    return np.fromiter(own, np.uint64, len(rows))


def _tabulated(
    jets: Jets, counts: Ints, detector: Detector, kinds: Collection[int]
) -> dict[str, NDArray[Any]]:
    """The fields of `Batch` from `neighbour` on, for events with these `counts` of jets."""
    size, radiation = len(jets.p), detector.effects.radiation
    table, (centre, width) = np.empty((size, TABLES, len(RATIO_GRID))), np.ones((2, size, TABLES))
    nearest, log_radiated = np.arange(size), np.full((size, KINDS), -np.inf)
    if radiation is not None:
        nearest, distance = _nearest(jets, counts)
        others = jets.take(nearest)
        for kind in kinds:
            log_radiated[:, kind] = detector.log_radiated(jets, others, distance, Kind(kind))
    for start, kind in itertools.product(range(0, size, _JETS_AT_ONCE), kinds):
        part = slice(start, start + _JETS_AT_ONCE)
        own = jets.take(part)
        tables = {kind: detector.log_jet(own, RATIO_GRID, Kind(kind))}
        if radiation is not None:
            lacking = radiation.energy_share * others.pt[part]
            shared = detector.log_jet(own, RATIO_GRID, Kind(kind), lacking)
            terms = tables[kind], shared + log_radiated[part, kind, None]
            tables[KINDS + kind] = log_sum(np.array(terms))
        for place, log_w in tables.items():
            table[part, place] = log_w
            centre[part, place], width[part, place] = _core(log_w) * own.p[:, 0]
    found = {"neighbour": nearest - np.arange(size), "log_radiated": log_radiated}
    return found | {"log_transfer": table, "centre": centre, "width": width}


def _nearest(jets: Jets, counts: Ints) -> tuple[Ints, Floats]:
    """Each jet's nearest other one in its event, and their ΔR. A lone jet gets itself."""
    eta, phi = np.arcsinh(jets.p[:, 3] / jets.pt), np.arctan2(jets.p[:, 2], jets.p[:, 1])
    first, pairs = (np.cumsum(counts) - counts).repeat(counts), counts.repeat(counts)
    one, other = np.arange(len(eta)).repeat(pairs), first.repeat(pairs) + groups.places(pairs)
    turn = np.pi - np.abs(np.pi - np.abs(phi[one] - phi[other]))
    distance = np.where(one == other, np.inf, np.hypot(eta[one] - eta[other], turn))
    best = groups.best(one, -np.fmin(distance, np.finfo(float).max))
    return other[best], distance[best]


def _core(log_w: Floats) -> Floats:
    """Its centre and width on `RATIO_GRID`. The moments of W² describe it, whatever the tails."""
    core = np.exp(2 * (log_w - log_w.max(axis=1, keepdims=True)))
    area, first, second = ((core * RATIO_GRID**n).sum(axis=1) for n in range(3))
    centre = first / area
    return np.array([centre, np.sqrt(np.maximum(2 * (second / area - centre**2), 0.01**2))])
