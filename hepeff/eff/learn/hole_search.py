"""The holes of a fit, from the empty boxes and bands of its samples."""

from collections.abc import Iterator

import numpy as np

from hepeff._arrays import Flags, Singles
from hepeff.eff.learn.bands import Band, empty_bands
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.holes import Box, empty_boxes
from hepeff.eff.prediction import Status
from hepeff.eff.recipe import Step
from hepeff.eff.regions import Between, Hole, Interval
from hepeff.eff.table import Table

# A box of which so much lies in a band is only a piece of it, and a rough one.
_REDUNDANT = 0.9


def find_holes(
    x: Singles, table: Table, kept: Flags, features: Features, mean: float
) -> list[Hole]:
    """Find the holes, and strike their rows from `kept`."""
    axes = x[list(features.axes)]
    registers = [features.registers[axis] for axis in features.axes]
    boxes = list(_boxes(axes, registers, table, kept.copy(), mean))
    in_boxes, whole = np.zeros_like(kept), kept.copy()
    for box, _ in boxes:
        in_boxes |= box.rows
        # A box in two variables may be a piece of a band, so those rows are searched again.
        if len(box.limits) == 1:
            whole &= ~box.rows
    bands, in_bands = [], np.zeros_like(kept)
    for band in empty_bands(
        axes, (table.passed != 0) & whole, (table.total != 0) & whole, in_boxes
    ):
        # The widest empty band reaches about one event too far at each knot.
        rim = _band_hole(band, registers, 1.0, mean)
        bands += [rim, _band_hole(band, registers, 4.0, mean / band.expected)]
        in_bands |= in_holes(x, features, [rim])
    holes = []
    for box, own in boxes:
        if in_bands[box.rows].mean() < _REDUNDANT:
            holes += own
            kept &= ~box.rows
    kept &= ~in_bands
    return holes + bands


def _boxes(
    axes: Singles, registers: list[int], table: Table, kept: Flags, mean: float
) -> Iterator[tuple[Box, list[Hole]]]:
    """Each box in which the original weights cancel or none is selected, with its holes."""

    def hole(
        limits: dict[int, tuple[float, float]], status: Status, eff: float, error: float
    ) -> Hole:
        sides = [Interval(index=registers[k], low=lo, high=hi) for k, (lo, hi) in limits.items()]
        return Hole.model_validate({"sides": sides, "status": status, "eff": eff, "eff_err": error})

    searches = [(table.total, Status.UNDETERMINED)] if (table.total < 0).any() else []
    for weights, status in [*searches, (table.passed, Status.TOO_LOW)]:
        found = weights.sum() / (weights @ weights) * weights * kept
        reference = np.abs(table.total) * kept
        if found.sum() <= 0:
            continue
        for box in empty_boxes(axes, found, reference * (found.sum() / reference.sum())):
            kept &= ~box.rows
            if status == Status.UNDETERMINED:
                yield box, [hole(box.limits, status, mean, mean)]
                continue
            # The true edge lies a few events inside the last one seen: be unsure of that rim.
            noise = np.sqrt(1 + found[box.rows] @ found[box.rows])
            core = hole(box.core(axes, 8.0), status, 0.0, float(mean * noise / box.expected))
            yield box, [hole(box.limits, status, 0.0, mean), core]


def _band_hole(band: Band, registers: list[int], events: float, error: float) -> Hole:
    along = registers[band.along]
    low, high = (
        Step(op="interpolate", args=(along,), constants=(*band.knots.tolist(), *edge.tolist()))
        for edge in band.narrowed(events)
    )
    return Hole(
        sides=(Interval(index=along, low=band.span[0], high=band.span[1]),),
        band=Between(index=registers[band.across], low=low, high=high),
        status=Status.TOO_LOW,
        eff=0.0,
        eff_err=float(error),
    )


def in_holes(x: Singles, features: Features, holes: list[Hole]) -> Flags:
    registers = dict(zip(features.registers, x, strict=True))
    return np.any(
        [np.zeros(x.shape[1], bool), *(hole.contains(registers) for hole in holes)], axis=0
    )
