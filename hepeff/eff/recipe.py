"""Straight-line programs: how a model gets its features, and its efficiency from the score.

A program starts from a list of registers, its inputs. Each step appends one more. There are no
loops or branches, so a program is plain data that translates line by line into any language.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from hepeff._arrays import Floats
from hepeff.eff.stored import Number, Register, Stored, require

Operation = Literal[
    "linear",
    "product",
    "ratio",
    "min",
    "max",
    "sqrt",
    "log",
    "exp",
    "logistic",
    "cos",
    "sin",
    "above",
    "clip",
    "polynomial",
    "interpolate",
    "divide",
    "power",
    "ln",
    "atan2",
    "less",
    "less_equal",
    "select",
]
TINY = 1e-30


def _linear(x: list[Floats], c: tuple[float, ...]) -> Floats:
    total = c[0] + c[1] * x[0]
    for register, factor in zip(x[1:], c[2:], strict=True):
        total += register if factor == 1 else factor * register
    return total


# What each operation does with its registers x and its constants c.
_OPERATIONS: dict[str, Callable[[list[Floats], tuple[float, ...]], Any]] = {
    "linear": _linear,
    "product": lambda x, _: x[0] * x[1],
    "ratio": lambda x, _: x[0] / np.maximum(x[1], TINY),
    "min": lambda x, _: np.minimum(x[0], x[1]),
    "max": lambda x, _: np.maximum(x[0], x[1]),
    "sqrt": lambda x, _: np.sqrt(np.maximum(x[0], 0.0)),
    "log": lambda x, _: np.log(np.maximum(x[0], TINY)),
    "exp": lambda x, _: np.exp(x[0]),
    "logistic": lambda x, _: expit(x[0]),
    "cos": lambda x, _: np.cos(x[0]),
    "sin": lambda x, _: np.sin(x[0]),
    "above": lambda x, c: (x[0] > c[0]).astype(np.float64),
    "clip": lambda x, c: np.clip(x[0], c[0], c[1]),
    "polynomial": lambda x, c: np.polyval(c[::-1], x[0]),
    "interpolate": lambda x, c: np.interp(x[0], c[: len(c) // 2], c[len(c) // 2 :]),
    "divide": lambda x, _: x[0] / x[1],
    "power": lambda x, _: x[0] ** x[1],
    "ln": lambda x, _: np.log(x[0]),
    "atan2": lambda x, _: np.arctan2(x[0], x[1]),
    "less": lambda x, _: (x[0] < x[1]).astype(np.float64),
    "less_equal": lambda x, _: (x[0] <= x[1]).astype(np.float64),
    "select": lambda x, _: np.where(x[0] != 0, x[1], x[2]),
}
_OF_TWO = {"product", "ratio", "min", "max", "divide", "power", "atan2", "less", "less_equal"}


class Step(Stored):
    """One operation on earlier registers x, with constants c.

    ``linear`` is c0 + c1 x0 + c2 x1 + ...; ``polynomial`` c0 + c1 x + c2 x² + ...; ``above`` 1 if
    x > c0, else 0; ``clip`` limits x to [c0, c1]; ``interpolate`` joins points by straight lines,
    and is flat outside them, with all their x followed by all their y in c. ``sqrt`` takes
    negative numbers as 0; ``log``, and ``ratio`` in its divisor, take smaller ones as 1e-30.

    Users' formulas need operations without those guards: ``divide``, ``power`` and ``ln`` follow
    IEEE 754. ``less`` and ``less_equal`` give 1 or 0, and ``select`` x1 if x0 is 1, x2 if it is 0.
    """

    op: Operation
    args: tuple[Register, ...] = Field(min_length=1, max_length=256, fail_fast=True)
    constants: tuple[Number, ...] = Field((), max_length=1024, fail_fast=True)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        given = (len(self.args), len(self.constants))
        expected = {
            "linear": (given[0], given[0] + 1),
            "above": (1, 1),
            "clip": (1, 2),
            "polynomial": (1, max(given[1], 1)),
            "interpolate": (1, max(given[1] // 2, 1) * 2),
            "select": (3, 0),
        }.get(self.op, (2 if self.op in _OF_TWO else 1, 0))
        require(given == expected, f"{self.op} needs {expected} args and constants")
        return self

    def __call__(self, registers: Sequence[Floats] | Floats) -> Floats:
        return _OPERATIONS[self.op]([registers[i] for i in self.args], self.constants)


def run(steps: Sequence[Step], inputs: Floats) -> Floats:
    """Return all registers, shape (inputs + steps, events), from inputs (inputs, events)."""
    registers = np.empty((len(inputs) + len(steps), inputs.shape[1]))
    registers[: len(inputs)] = inputs
    for index, step in enumerate(steps, len(inputs)):
        registers[index] = step(registers)
    return registers


def check_order(steps: Sequence[Step], inputs: int) -> None:
    """Refuse a program in which a step reads a register that does not exist yet."""
    for index, step in enumerate(steps, inputs):
        require(max(step.args) < index, f"register {index} is computed from a later one")


class Recipe:
    """Writes a program, and runs it on example events so that later steps can adapt to them."""

    def __init__(self, examples: Floats) -> None:
        self.values: list[Floats] = list(examples)
        self._registers: dict[Step, int] = {}

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._registers)

    def add(self, op: Operation, *args: int, constants: Iterable[float] = ()) -> int:
        """Append a step, unless the program holds it already, and return its register."""
        step = Step(op=op, args=tuple(map(int, args)), constants=tuple(map(float, constants)))
        if step not in self._registers:
            self._registers[step] = len(self.values)
            self.values.append(step(self.values))
        return self._registers[step]

    def affine(self, register: int, scale: float, shift: float = 0.0) -> int:
        return self.add("linear", register, constants=(shift, scale))

    def sum(self, registers: Sequence[int], factors: Sequence[float] | None = None) -> int:
        factors = [1.0] * len(registers) if factors is None else factors
        return self.add("linear", *registers, constants=(0.0, *factors))
