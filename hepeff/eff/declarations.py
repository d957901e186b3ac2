"""What the user declares about the efficiency: where it is zero, and which symmetries it has.

Both become a short program that runs before the learnt model, in the fit as in every later use.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from hepeff._arrays import Flags, Floats
from hepeff.eff.formulas import NoStepsError, columns_in, write_formula
from hepeff.eff.recipe import Recipe, Step, run
from hepeff.eff.stored import MAX_REGISTERS, Number, Register, Stored
from hepeff.eff.symmetries import fold
from hepeff.eff.table import Table
from hepeff.errors import InputError
from hepeff.expressions import parse

_EXAMPLES = 2000
_CHUNK = 16_384


class Declarations(Stored):
    """A program from the model's inputs to those of the learnt part.

    Attributes
    ----------
    vetoes, symmetries
        As the user wrote them.
    handed_on
        The registers that the learnt part takes as its inputs.
    vetoed
        For each veto, the register that is 1 inside it and else 0.
    ranges
        Of each variable in the original sample, before any veto or folding.
    """

    vetoes: tuple[str, ...] = Field(max_length=64, fail_fast=True)
    symmetries: tuple[str, ...] = Field(max_length=64, fail_fast=True)
    steps: tuple[Step, ...] = Field(max_length=MAX_REGISTERS, fail_fast=True)
    handed_on: tuple[Register, ...] = Field(min_length=1, max_length=512, fail_fast=True)
    vetoed: tuple[Register, ...] = Field(max_length=64, fail_fast=True)
    ranges: tuple[tuple[Number, Number], ...] = Field(max_length=256, fail_fast=True)

    def __call__(self, inputs: Floats) -> tuple[Floats, Flags]:
        """Return the learnt part's inputs, and (vetoes, events) which events lie in which veto."""
        handed_on = np.empty((len(self.handed_on), inputs.shape[1]))
        inside = np.empty((len(self.vetoed), inputs.shape[1]), bool)
        for start in range(0, inputs.shape[1], _CHUNK):
            rows = slice(start, start + _CHUNK)
            with np.errstate(all="ignore"):
                registers = run(self.steps, inputs[:, rows])
            handed_on[:, rows] = registers[list(self.handed_on)]
            inside[:, rows] = registers[list(self.vetoed)] != 0
        return handed_on, inside

    def for_learning(self, table: Table) -> Table:
        """The folded table. Vetoed rows stay, without weight, so that each row keeps its fold."""
        inputs, inside = self(table.inputs)
        for text, rows in zip(self.vetoes, inside, strict=True):
            if count := np.count_nonzero(table.passed[rows]):
                msg = (
                    f"{count:,} selected events lie inside the veto {text!r}, where the efficiency "
                    "is declared to be zero. A veto is true for the events that are removed. If "
                    "these leak in by resolution, narrow the veto or cut them from the selected "
                    "sample"
                )
                raise InputError(msg)
        return replace(table, inputs=inputs, total=table.total * ~inside.any(axis=0))


def veto_columns(vetoes: Sequence[str], variables: Sequence[str]) -> list[str]:
    """The columns that the model needs beside `variables` to evaluate the vetoes.

    A veto that no program can hold, such as one with ``Sum$``, is itself such a column.
    """
    columns: list[str] = []
    for text in vetoes:
        formula = parse(text)
        names = columns_in(formula, dict.fromkeys(variables, 0))
        try:
            write_formula(Recipe(np.zeros((1, 1))), formula, dict.fromkeys(names, 0))
        except NoStepsError:
            names = [text]
        columns += names
    return [name for name in dict.fromkeys(columns) if name not in variables]


def declare(
    table: Table,
    variables: Sequence[str],
    learnt: int,
    vetoes: Sequence[str],
    symmetries: Sequence[str],
    continuous: int,
) -> Declarations | None:
    """Write the program, if anything is declared.

    Of the model's `variables`, the first `learnt` go to the learner, and symmetries may act on the
    first `continuous`.
    """
    if not vetoes and not symmetries:
        return None
    original = np.flatnonzero(table.total)
    recipe = Recipe(table.inputs[:, original[:: 1 + len(original) // _EXAMPLES]])
    registers = {name: index for index, name in enumerate(variables)}
    formulas = [parse(f"`{text}`" if text in registers else text) for text in vetoes]
    vetoed = [write_formula(recipe, formula, registers, condition=True) for formula in formulas]
    folded = fold(recipe, symmetries, variables[:continuous]) if symmetries else range(continuous)
    ranges = ((x[original].min(), x[original].max()) for x in table.inputs[: len(variables)])
    return Declarations(
        vetoes=tuple(vetoes),
        symmetries=tuple(symmetries),
        steps=recipe.steps,
        handed_on=(*folded, *range(continuous, learnt), *range(len(variables), len(table.inputs))),
        vetoed=tuple(vetoed),
        ranges=tuple((float(low), float(high)) for low, high in ranges),
    )
