"""A model's features and parts as one table of instructions, for the kernel that runs them.

Nothing is compiled for a model: the kernel takes the table. The parts' own `__call__` methods say
the same in NumPy, and are what the tests compare with.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.eff.instructions import ACTIVATIONS, Code, Row
from hepeff.eff.parts import Legendre, Network, Part, Trees
from hepeff.eff.program_kernel import TILE, run_program
from hepeff.eff.recipe import Step
from hepeff.errors import InputError

_CACHE_LINE = 64


class Outputs(NamedTuple):
    """For each event: the members' scores, their mean, and the sum of the squared `shifts`."""

    scores: Floats
    mean: Floats
    variance: Floats
    registers: dict[int, Floats]
    shifts: Floats


class Program:
    """Computes the scores, some of the `registers`, and the shifts of the variations.

    Those are the outputs of `spread`, and then `disagreement` × (member − mean) unless that is 0.
    """

    def __init__(
        self,
        inputs: int,
        features: Sequence[Step],
        members: Sequence[Sequence[Part]],
        spread: Part,
        registers: Sequence[int],
        disagreement: float = 0.0,
    ) -> None:
        writer, self._inputs = _Writer(inputs), inputs
        for step in features:
            writer.add(Code[step.op.upper()], step.args, step.constants)
        scores = [writer.total([writer.part(part)[0] for part in parts]) for parts in members]
        mean = writer.add(Code.LINEAR, scores, [0.0] + [1 / len(scores)] * len(scores))
        shifts = writer.part(spread) + [
            writer.add(Code.LINEAR, [score, mean], [0.0, disagreement, -disagreement])
            for score in scores
            if disagreement
        ]
        variance = writer.add(Code.DOT, np.repeat(shifts, 2))
        self._wanted = np.array([*scores, mean, variance, *registers, *shifts])
        self._ends = np.cumsum([len(scores), 2, len(registers)])
        self._registers, self._sizes = registers, (writer.most, writer.most_singles)
        constants = np.concatenate(writer.constants)
        self._tables = (
            np.array(writer.rows),
            np.concatenate(writer.arguments),
            constants,
            constants.astype(np.float32),
        )

    def __call__(self, inputs: Floats, with_shifts: bool = True) -> Outputs:
        if len(inputs) != self._inputs:
            msg = f"the model takes {self._inputs} rows of inputs, not {len(inputs)}"
            raise InputError(msg)
        wanted = self._wanted if with_shifts else self._wanted[: self._ends[-1]]
        outputs = np.empty((len(wanted), inputs.shape[1]))
        units, single_units = map(_aligned, self._sizes, (np.float64, np.float32))
        inputs = np.ascontiguousarray(inputs, np.float64)
        run_program(*self._tables, wanted, units, single_units, inputs, outputs)
        scores, (mean, variance), registers, shifts = np.split(outputs, self._ends)
        by_index = dict(zip(self._registers, registers, strict=True))
        return Outputs(scores, mean, variance, by_index, shifts)


def _aligned(units: int, dtype: type) -> Any:
    """Work space that starts on a cache line, so that no load straddles two."""
    space: Any = np.zeros(units * TILE + _CACHE_LINE, dtype)
    skip = -space.ctypes.data % _CACHE_LINE // space.itemsize
    return space[skip : skip + units * TILE].reshape(units, TILE)


class _Writer:
    """Writes the table. Units are taken from a stack, so that a part's own are used again."""

    def __init__(self, inputs: int) -> None:
        self.rows: list[Row] = []
        self.arguments: list[Ints] = []
        self.constants: list[Floats] = []
        self.free = self.most = inputs
        self.most_singles = 1
        self._parts: dict[str, list[int]] = {}
        self._polynomials: dict[int, list[int]] = {}

    def take(self, size: int = 1) -> int:
        self.free += size
        self.most = max(self.most, self.free)
        return self.free - size

    def add(
        self,
        code: Code,
        args: Iterable[int],
        constants: Any = (),
        target: int | None = None,
        size: int = 1,
        option: int = 0,
    ) -> int:
        """Append an instruction, and return its first unit: a new one unless `target` is given."""
        target = self.take(size) if target is None else target
        self.arguments.append(np.fromiter(args, np.int64))
        self.constants.append(np.ravel(constants).astype(np.float64))
        last = self.rows[-1] if self.rows else Row(*[0] * len(Row._fields))
        arguments = last.arg + last.args, len(self.arguments[-1])
        numbers = last.constant + last.constants, len(self.constants[-1])
        self.rows.append(Row(code, target, size, option, *arguments, *numbers))
        return target

    def total(self, units: list[int]) -> int:
        return self.add(Code.LINEAR, units, [0.0] + [1.0] * len(units))

    def part(self, part: Part) -> list[int]:
        """The units of a part's outputs. One that several members share is evaluated once."""
        key = part.model_dump_json()
        if key not in self._parts:
            if isinstance(part, Legendre):
                for register, order in zip(part.inputs, part.orders, strict=True):
                    self._extend_polynomials(register, order)
            first = self.take(part.outputs)
            if isinstance(part, Trees):
                trees, nodes = part.features.shape
                numbers = np.r_[part.thresholds.ravel(), part.leaves.ravel()]
                self.add(
                    Code.TREES, part.features.ravel(), numbers, first, trees, nodes.bit_length()
                )
            elif isinstance(part, Network):
                self._network(part, first)
            else:
                shape = np.add(part.orders, 1)
                for target, row in enumerate(part.coefficients, first):
                    self._series(part.inputs, row.reshape(shape), target)
            self.free = first + part.outputs
            self._parts[key] = list(range(first, self.free))
        return self._parts[key]

    def _network(self, network: Network, first: int) -> None:
        units: Sequence[int] = network.inputs
        if network.single:
            self.add(Code.TO_SINGLE, units, target=0, size=len(units))
            units = range(len(units))
        for layer in network.layers:
            size, numbers = len(layer.bias), np.c_[layer.bias, layer.weights]
            code, target = Code.DENSE, first if layer is network.layers[-1] else None
            if network.single:
                code, target = Code.DENSE_SINGLE, units[-1] + 1
                self.most_singles = max(self.most_singles, target + size)
            elif size == 1 and layer.activation == "linear":
                code = Code.LINEAR  # It sums in the same order, with twice the events in flight.
            start = self.add(
                code, units, numbers, target, size, ACTIVATIONS.index(layer.activation)
            )
            units = range(start, start + size)
        if network.single:
            self.add(Code.TO_DOUBLE, units, target=first, size=len(units))

    def _extend_polynomials(self, x: int, order: int) -> None:
        """Bonnet's recursion, (k + 1) P[k+1] = (2k + 1) x P[k] − k P[k−1]."""
        known = self._polynomials.get(x) or [self.add(Code.LINEAR, [x], [1.0, 0.0]), x]
        for k in range(len(known) - 1, order):
            unit = self.add(Code.PRODUCT, [x, known[k]])
            factors = [0.0, (2 * k + 1) / (k + 1), -k / (k + 1)]
            known.append(self.add(Code.LINEAR, [unit, known[k - 1]], factors, unit))
        self._polynomials[x] = known

    def _series(self, inputs: Sequence[int], coefficients: Floats, target: int) -> None:
        """A series in its first variable, whose coefficients are series in the others."""
        polynomials = self._polynomials[inputs[0]]
        used = [k for k, inner in enumerate(coefficients) if np.any(inner)] or [0]
        if len(inputs) == 1:
            self.add(
                Code.LINEAR, (polynomials[k] for k in used), [0.0, *coefficients[used]], target
            )
            return
        first = self.take(len(used))
        for unit, k in enumerate(used, first):
            self._series(inputs[1:], coefficients[k], unit)
        pairs = ((polynomials[k], unit) for unit, k in enumerate(used, first))
        self.add(Code.DOT, (unit for pair in pairs for unit in pair), target=target)
        self.free = first
