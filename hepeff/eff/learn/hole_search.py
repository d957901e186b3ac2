"""The holes of a fit, from the empty boxes and bands of its samples."""

import numpy as np

from hepeff._arrays import Flags, Singles
from hepeff.eff.learn.bands import Band, empty_bands
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.holes import empty_boxes
from hepeff.eff.prediction import Status
from hepeff.eff.recipe import Step
from hepeff.eff.regions import Between, Hole, Interval
from hepeff.eff.table import Table


def find_holes(
    x: Singles, table: Table, kept: Flags, features: Features, mean: float
) -> list[Hole]:
    """Find the holes, and strike their rows from `kept`."""
    axes = x[list(features.axes)]
    registers = [features.registers[axis] for axis in features.axes]
    holes, whole = [], kept.copy()

    def add(
        limits: dict[int, tuple[float, float]], status: Status, eff: float, error: float
    ) -> None:
        sides = [
            Interval(index=registers[axis], low=low, high=high)
            for axis, (low, high) in limits.items()
        ]
        holes.append(
            Hole.model_validate({"sides": sides, "status": status, "eff": eff, "eff_err": error})
        )

    searches = [(table.total, Status.UNDETERMINED)] if (table.total < 0).any() else []
    for weights, status in [*searches, (table.passed, Status.TOO_LOW)]:
        found = weights.sum() / (weights @ weights) * weights * kept
        reference = np.abs(table.total) * kept
        if found.sum() <= 0:
            continue
        for box in empty_boxes(axes, found, reference * (found.sum() / reference.sum())):
            kept &= ~box.rows
            if len(box.limits) == 1:
                whole &= ~box.rows
            if status == Status.UNDETERMINED:
                add(box.limits, status, mean, mean)
                continue
            # The true edge lies a few events inside the last one seen: be unsure of that rim.
            add(box.limits, status, 0.0, mean)
            noise = np.sqrt(1 + found[box.rows] @ found[box.rows])
            add(box.core(axes, 8.0), status, 0.0, float(mean * noise / box.expected))
    # A box in two variables may be only a piece of a band, so those rows are searched again.
    for band in empty_bands(axes, (table.passed != 0) & whole, (table.total != 0) & whole, ~kept):
        # The widest empty band reaches about one event too far at each knot.
        rim = _band_hole(band, registers, 1.0, mean)
        holes += [rim, _band_hole(band, registers, 4.0, mean / band.expected)]
        kept &= ~in_holes(x, features, [rim])
    return holes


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
