"""The events that are weighed together, with their jets' transfer functions tabulated."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.observation import Observations
from hepeff.mem.engine.streams import Keys
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.transfer.base import Transfer

# Parton energy over measured energy. Cubic interpolation on it is exact for the paper's Gaussian.
RATIO_GRID = np.linspace(0.03, 6.0, 256)
# The kinds of parton that a jet may come from: a light quark or gluon, and a b quark.
KINDS = 2
# So many jets are tabulated at once, which keeps the arrays in the processor's cache.
_JETS_AT_ONCE = 32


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
    jets, tags
        Of each jet: (E, px, py, pz), and 1 if it is tagged.
    log_transfer, centre, width
        ln W of shape (jets, `KINDS`, nodes) on `RATIO_GRID`; and the mean and the spread of its
        core in the parton's energy, of shape (jets, `KINDS`), in GeV.
    """

    seed: Keys
    met: Floats
    exact: Floats
    pdg: Ints
    resolution: Floats
    jet_counts: Ints
    has_tags: Flags
    jets: Floats
    tags: Ints
    log_transfer: Floats
    centre: Floats
    width: Floats

    @classmethod
    def of(cls, events: Observations, rows: Ints, transfer: Transfer, seed: Keys) -> "Batch":
        counts = events.jet_first[rows + 1] - events.jet_first[rows]
        own = events.jet_first[rows].repeat(counts) + groups.places(counts)
        jets = events.jets[own]
        tags = np.zeros(len(own), np.int64) if events.tags is None else events.tags[own]
        has_tags = np.full(len(rows), events.tags is not None)
        parts = np.array_split(jets, len(jets) // _JETS_AT_ONCE + 1)
        tables = map(np.concatenate, zip(*(_tabulated(x, transfer) for x in parts), strict=True))
        exact, pdg = events.leading(rows)
        resolution, pt = np.zeros(pdg.shape), np.hypot(exact[:, :, 1], exact[:, :, 2])
        if fitted := transfer.effects.resolutions:
            resolution = fitted.width(pdg, pt, np.arcsinh(exact[:, :, 3] / pt))
        return cls(
            seed, events.met[rows], exact, pdg, resolution, counts, has_tags, jets, tags, *tables
        )

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        return cls(*(np.concatenate([getattr(b, f.name) for b in batches]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.seed)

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


def _tabulated(jets: Floats, transfer: Transfer) -> tuple[Floats, Floats, Floats]:
    measured = jets[:, 0, None, None]
    eta = np.arcsinh(jets[:, 3] / np.hypot(jets[:, 1], jets[:, 2]))[:, None, None]
    is_b = (np.arange(KINDS) == 1)[:, None]
    table = np.empty((len(jets), KINDS, len(RATIO_GRID)))
    table[:] = transfer.logpdf(measured, measured * RATIO_GRID, eta, is_b)
    # The moments of W² describe the core, whatever the tails.
    core = np.exp(2 * (table - table.max(axis=2, keepdims=True)))
    area, first, second = ((core * RATIO_GRID**n).sum(axis=2) for n in range(3))
    centre = first / area
    width = np.sqrt(np.maximum(2 * (second / area - centre**2), 0.01**2))
    return table, centre * measured[:, 0], width * measured[:, 0]
