"""The categories of a stored model: which one an event is in, and what is known of each."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from hepeff._arrays import Flags, Floats, Ints
from hepeff.eff.stored import Number, Register, Stored, Vector, require
from hepeff.expressions import parse

MOST_CATEGORIES = 256


def labels_of(values: Floats) -> Floats:
    """Whole numbers as they are, and others in single precision, which all files agree on."""
    return np.where(values == np.rint(values), values, values.astype(np.float32))


def name_of(values: dict[str, float]) -> str:
    """As in ``year = 2016, Polarity = -1``."""
    texts = (f"{name} = {value:.{15 if value % 1 == 0 else 7}g}" for name, value in values.items())
    return ", ".join(texts) or "all events"


class Levels(Stored):
    """All values, rising, that a variable took in the fit; `index` is its place among them."""

    index: Register
    values: Vector

    def find(self, inputs: Floats) -> Ints:
        """Each event's place in `values`, or −1."""
        labels = labels_of(inputs[self.index])
        place = np.minimum(np.searchsorted(self.values, labels), len(self.values) - 1)
        return np.where(self.values[place] == labels, place, -1)


class Cell(Stored):
    """How the learnt efficiency is adjusted for one combination of values.

    It is moved by `offset` as by a variation, and then multiplied by `scale`. `shifts` are added to
    the model's variations. Below `floor` an event gets no weight.
    """

    values: tuple[Number, ...] = Field(max_length=64, fail_fast=True)
    offset: Number
    scale: Number = Field(gt=0)
    floor: Number = Field(gt=0)
    shifts: Vector


class Mean(Stored):
    """The efficiency of a category from counting its events, and the selected ones among them."""

    category: dict[str, Number]
    value: Number
    error: Number
    selected_events: int


class Asymmetry(Stored):
    """(ε1 − ε2) / (ε1 + ε2), for the mean efficiencies where `of` is `first` and `second`.

    `of` is a variable, or the product of two, each taken as +1 at its higher value and −1 at its
    lower. `within` fixes the value of another variable.
    """

    of: str
    first: Number
    second: Number
    within: dict[str, Number]
    value: Number
    error: Number

    @property
    def text(self) -> str:
        return f"({100 * self.value:+.2f} ± {100 * self.error:.2f})%"


class Categories(Stored):
    """The layer that makes a model agree with counting. With no variables, it has one cell.

    Attributes
    ----------
    by, selected_only
        The variables that the user named as categories, and those that the original sample lacks.
    crossed
        The variables whose combinations are the `cells`.
    others
        Further variables with few values. An unseen value of these is outside the model too.
    productions
        For each generated count, by its condition, the events that an original one stands for.
    highest
        No efficiency exceeds this.
    """

    by: tuple[str, ...] = Field(max_length=64, fail_fast=True)
    selected_only: tuple[str, ...] = Field(max_length=64, fail_fast=True)
    crossed: tuple[Levels, ...] = Field(max_length=64, fail_fast=True)
    others: tuple[Levels, ...] = Field(max_length=64, fail_fast=True)
    cells: tuple[Cell, ...] = Field(min_length=1, max_length=MOST_CATEGORIES, fail_fast=True)
    productions: dict[str, Number] = Field(max_length=MOST_CATEGORIES)
    highest: Number = Field(gt=0)
    means: tuple[Mean, ...] = Field(max_length=MOST_CATEGORIES, fail_fast=True)
    asymmetries: tuple[Asymmetry, ...] = Field(max_length=4096, fail_fast=True)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        shapes = {(len(cell.values), len(cell.shifts)) for cell in self.cells}
        require(shapes == {(len(self.crossed), self.n_variations)}, "the cells differ in shape")
        return self

    @property
    def n_variations(self) -> int:
        return len(self.cells[0].shifts)

    @property
    def shared_out(self) -> list[str]:
        """The categories whose efficiencies add up to the total: only selected events have them,
        and no generated count tells them apart."""
        counted = {name for text in self.productions for name in parse(text).names}
        return [name for name in self.selected_only if name not in counted]

    @cached_property
    def adjustments(self) -> Floats:
        """Shape (3 + variations, cells): each cell's offset, scale, floor and shifts."""
        return np.array([[c.offset, c.scale, c.floor, *c.shifts] for c in self.cells]).T.copy()

    def find(self, inputs: Floats) -> tuple[Ints, Flags]:
        """Return each event's cell, and whether the fit saw its values; if not, the first cell."""
        combinations = np.array([cell.values for cell in self.cells])
        cell = find_cells(self.crossed, combinations, inputs)
        seen = np.all([cell >= 0, *(levels.find(inputs) >= 0 for levels in self.others)], axis=0)
        return np.maximum(cell, 0), seen

    def summary(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"by", "selected_only", "means", "asymmetries"})


def find_cells(crossed: tuple[Levels, ...], combinations: Floats, inputs: Floats) -> Ints:
    """The row of `combinations`, shape (cells, variables), that each event has, or −1."""
    # One variable at a time, as down a tree: `node` numbers the combinations of those so far.
    node, known = np.zeros(inputs.shape[1], np.int64), np.zeros(len(combinations), np.int64)
    for levels, values in zip(crossed, combinations.T, strict=True):
        # The last row and column stay −1, and are where −1 leads.
        children = np.full((len(combinations) + 1, len(levels.values) + 1), -1)
        places = np.searchsorted(levels.values, values)
        children[known, places] = np.arange(len(combinations))
        node, known = children[node, levels.find(inputs)], children[known, places]
    return node
