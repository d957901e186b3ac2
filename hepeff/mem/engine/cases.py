"""The same events under several variations, laid out in batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Ints
from hepeff.mem.engine.assignments import count_rows
from hepeff.mem.engine.batch import Batch, seeds
from hepeff.mem.engine.observation import Observations
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.transfer.detector import Detector

# A batch ends at so many events, assignments or expected points. No result depends on these.
_MOST_EVENTS, _MOST_ROWS, _MOST_POINTS = 256, 100_000, 2e6
# The points of an integral, times its precision squared.
_TYPICAL_VARIANCE = 15.0


class Version(NamedTuple):
    """Events as measured under one variation, and which of them are to be weighed."""

    observations: Observations
    detector: Detector
    wanted: Flags


class Cases(NamedTuple):
    """Some events in all their versions.

    `rows` are the events' places among all. `event`, of shape (versions, rows), is the place of
    each version of each in the batch, or -1 if it is not wanted.
    """

    rows: Ints
    batch: Batch
    event: Ints

    def targets(self, versions: Sequence[int], source: Ints, is_wanted: Flags) -> Ints:
        """For each of these versions and each event of the batch, the event's own variation, or -1.

        Only the events `source` have any: one for each row, or -1. `is_wanted` has the shape of
        `event`.
        """
        target, has_source = np.full((len(versions), len(self.batch)), -1), source >= 0
        target[:, source[has_source]] = np.where(is_wanted, self.event, -1)[versions][:, has_source]
        return target


def in_batches(versions: list[Version], weighers: list[Weigher]) -> Iterator[Cases]:
    """Batches that are long enough to share Python's work, and whose memory is bounded.

    All versions of an event have the random numbers of the first.
    """
    if not weighers:
        return
    settings, first = weighers[0].settings, versions[0].observations
    (rows,) = np.nonzero(np.any([each.wanted for each in versions], axis=0))
    # What an event takes of a batch grows with its assignments, its points and its versions.
    jets = np.diff(first.jet_first)[rows]
    models = [model for each in weighers for model in each.models]
    is_fitted = versions[0].detector.is_fitted
    size = np.max([count_rows(m.topology, jets, is_fitted=is_fitted) for m in models], axis=0)
    kinds = {int(m.kinds[leg]) for m in models for leg in m.topology.jets}
    points = min(
        _TYPICAL_VARIANCE / (settings.target_precision or 1) ** 2, 2 * TUNING.rounds.longest
    )
    share = np.maximum(size / _MOST_ROWS, points / _MOST_POINTS)
    share = np.maximum(share, np.sqrt(1 + len(versions) / 4) / _MOST_EVENTS)
    for own in np.split(rows, np.flatnonzero(np.diff(np.cumsum(share).astype(np.int64))) + 1):
        if len(own):
            yield _cases(versions, own, kinds, settings.seed)


def _cases(versions: list[Version], rows: Ints, kinds: set[int], seed: int) -> Cases:
    keys, event = (
        seeds(versions[0].observations, rows, seed),
        np.full((len(versions), len(rows)), -1),
    )
    batches: list[Batch] = []
    first: dict[tuple[object, ...], int] = {}
    for places, (observations, detector, wanted) in zip(event, versions, strict=True):
        (own,) = np.nonzero(wanted[rows])
        # Versions that differ in the hypothesis alone share their events.
        if (same := (id(observations), detector.key, own.tobytes())) not in first:
            first[same] = sum(map(len, batches))
            batches.append(Batch.of(observations, rows[own], detector, kinds, keys[own]))
        places[own] = first[same] + np.arange(len(own))
    return Cases(rows, Batch.joined(batches), event)


def by_weigher(weighers: list[Weigher]) -> dict[Weigher, list[int]]:
    """The versions in the groups that can be weighed at once."""
    found: dict[Weigher, list[int]] = {}
    for version, weigher in enumerate(weighers):
        found.setdefault(weigher, []).append(version)
    return found
