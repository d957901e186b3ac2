"""The events that are weighed together, with their jets' transfer functions tabulated."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.observation import Observations
from hepeff.mem.engine.streams import Keys
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.transfer.detector import Detector, Kind
from hepeff.mem.transfer.effects import Origin

# Parton energy over measured energy. Cubic interpolation on it is exact for the paper's Gaussian.
RATIO_GRID = np.linspace(0.03, 6.0, 256)
KINDS = len(Kind)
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
    is_fitted, balance, chance_of_jet, merging_radius
        What its `Detector` says.
    jets, tags
        Of each jet: (E, px, py, pz), and 1 if it is tagged.
    log_tag, log_extra
        ln of the probability of its tag for each `Kind`, and of its density as an extra jet.
    log_transfer, centre, width
        ln W of shape (jets, `KINDS`, nodes) on `RATIO_GRID`; and the mean and the spread of its
        core in the parton's energy, of shape (jets, `KINDS`), in GeV. Only the kinds that the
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
    merging_radius: Floats
    jets: Floats
    tags: Ints
    log_tag: Floats
    log_extra: Floats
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
        jets, (log_tags, log_extra) = events.jets[own], events.jet_terms(own, detector)
        tags = np.zeros(len(own), np.int64) if events.tags is None else events.tags[own]
        if events.scores is not None:
            tags = (log_tags[:, Origin.B] > log_tags[:, Origin.EXTRA]).astype(np.int64)
        pt, size = np.hypot(jets[:, 1], jets[:, 2]), len(rows)
        table = np.empty((len(own), KINDS, len(RATIO_GRID)))
        centre, width = np.ones((2, len(own), KINDS))
        for start, kind in itertools.product(range(0, len(own), _JETS_AT_ONCE), kinds):
            part = slice(start, start + _JETS_AT_ONCE)
            found = _tabulated(jets[part], log_tags[part], detector, Kind(kind))
            table[part, kind], centre[part, kind], width[part, kind] = found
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
            balance=detector.balance(groups.total(np.arange(size).repeat(counts), pt, size)),
            chance_of_jet=np.tile(detector.chance_of_jet, (size, 1, 1)),
            merging_radius=np.full(size, detector.merging_radius),
            jets=jets,
            tags=tags,
            log_tag=detector.log_tag_of(log_tags),
            log_extra=log_extra,
            log_transfer=table,
            centre=centre,
            width=width,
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
    jets: Floats, log_tags: Floats, detector: Detector, kind: Kind
) -> tuple[Floats, Floats, Floats]:
    measured, table = jets[:, 0], detector.log_jet(jets, RATIO_GRID, log_tags, kind)
    # The moments of W² describe the core, whatever the tails.
    core = np.exp(2 * (table - table.max(axis=1, keepdims=True)))
    area, first, second = ((core * RATIO_GRID**n).sum(axis=1) for n in range(3))
    centre = first / area
    width = np.sqrt(np.maximum(2 * (second / area - centre**2), 0.01**2))
    return table, centre * measured, width * measured
