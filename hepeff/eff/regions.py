"""The regions of a stored model: its domain, and the holes in which nothing was fitted."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hepeff._arrays import Flags
from hepeff.eff.prediction import Status
from hepeff.eff.recipe import Step
from hepeff.eff.stored import Number, Register, Stored, require


class Interval(Stored):
    """low <= register <= high."""

    index: Register
    low: Number
    high: Number

    def contains(self, registers: Any) -> Flags:
        return (registers[self.index] >= self.low) & (registers[self.index] <= self.high)


class Between(Stored):
    """low <= register <= high, where the limits are functions of another register."""

    index: Register
    low: Step
    high: Step

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        require(self.low.op == self.high.op == "interpolate", "the limits must be broken lines")
        return self

    def contains(self, registers: Any) -> Flags:
        value = registers[self.index]
        return (value >= self.low(registers)) & (value <= self.high(registers))


class Hole(Stored):
    """A region in which the efficiency is not fitted, but given here with a status.

    It is a box of registers or, with `band`, the part of one that lies between two broken lines.
    """

    sides: tuple[Interval, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    band: Between | None = None
    status: Literal[Status.TOO_LOW, Status.UNDETERMINED]
    eff: Number
    eff_err: Number

    def contains(self, registers: Any) -> Flags:
        limits: list[Interval | Between] = [*self.sides, *([self.band] if self.band else [])]
        return np.logical_and.reduce([limit.contains(registers) for limit in limits])

    @property
    def inputs(self) -> list[int]:
        """The registers that it reads."""
        band = [self.band.index, *self.band.low.args, *self.band.high.args] if self.band else []
        return [side.index for side in self.sides] + band
