"""The fitted efficiency: what model.json holds, and how it is evaluated."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from hepeff._arrays import Floats, Ints
from hepeff._atomic import write_text
from hepeff.eff.categories import Categories
from hepeff.eff.declarations import Declarations
from hepeff.eff.links import Link
from hepeff.eff.notebook import html_table
from hepeff.eff.objects import flat_rows
from hepeff.eff.parts import Part
from hepeff.eff.prediction import ObjectPrediction, Prediction, Status
from hepeff.eff.recipe import Step, check_order, run
from hepeff.eff.regions import Hole, Interval
from hepeff.eff.stored import MAX_REGISTERS, Fingerprints, Number, Stored, require

if TYPE_CHECKING:
    from hepeff.eff.held_out import HeldOut
    from hepeff.eff.program import Program

Method = Literal["auto", "mlp", "xgboost", "legendre", "paper"]


class Member(Stored):
    """One fit of the score, the sum of its parts, to all events but those of one fold.

    `held_out` lists the fingerprints of that fold, if the model needs to know them again.
    """

    parts: tuple[Part, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    held_out: Fingerprints | None = None


class Training(Stored):
    """What the fit saw and found.

    `digest` identifies the samples, and `seed` then gives their folds. `parameters` is the
    effective number of parameters, and `original_density` what stood in for the original sample.
    `laboratory` says in a sentence whether the laboratory stage was used, and if not, why.
    """

    original_events: int
    selected_events: int
    subset: bool
    original_density: Literal["sample", "flat box", "flat phase space"]
    laboratory: str = ""
    parameters: Number
    seed: int = Field(ge=0)
    digest: str
    hepeff_version: str


class Model(Stored):
    """An efficiency as a function of phase space. Call it on events to get a `Prediction`.

    `fit` makes one and `load` reads one; docs/efficiency-format.md describes the fields.
    `variables` are all the numbers that it reads: the variables of the fit, its categories, and
    what only a veto needs.
    """

    format: Literal["hepeff.eff"] = "hepeff.eff"
    version: Literal[2] = 2
    method: Method
    variables: tuple[str, ...] = Field(max_length=256, fail_fast=True)
    decay: tuple[str, ...] = Field(max_length=16, fail_fast=True)
    daughters: tuple[str, ...] = Field((), max_length=16, fail_fast=True)
    identical: tuple[tuple[str, ...], ...] = Field(max_length=16, fail_fast=True)
    absolute: bool
    mean: Number = Field(gt=0)
    floor: Number = Field(gt=0)
    declared: Declarations | None = None
    features: tuple[Step, ...] = Field(max_length=MAX_REGISTERS, fail_fast=True)
    domain: tuple[Interval, ...] = Field(max_length=1024, fail_fast=True)
    holes: tuple[Hole, ...] = Field(max_length=64, fail_fast=True)
    members: tuple[Member, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    calibration: tuple[Step, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    link: Link
    ceiling: Number = Field(gt=0)
    spread: Part
    disagreement: Number = Field(ge=0)
    categories: Categories | None = None
    training: Training
    provenance: dict[str, JsonValue]

    @model_validator(mode="after")
    def _check_registers(self) -> Self:
        inputs = len(self.variables) + 4 * len(self.decay)
        require(inputs, "there is neither a variable nor a daughter")
        if declared := self.declared:
            check_order(declared.steps, inputs)
            last = max(declared.handed_on + declared.vetoed)
            require(last < inputs + len(declared.steps), "a register is read but never computed")
            require(len(declared.ranges) == len(self.variables), "a variable has no range")
            inputs = len(declared.handed_on)
        if categories := self.categories:
            indices = [levels.index for levels in categories.crossed + categories.others]
            known = max(indices, default=-1) < min(inputs, len(self.variables))
            require(known and {*categories.by} <= {*self.variables}, "a category is no variable")
            require(categories.n_variations >= self._learnt_variations, "a cell lacks shifts")
        check_order(self.features, inputs)
        check_order(self.calibration, 1)
        parts = [part for member in self.members for part in member.parts]
        require(all(part.outputs == 1 for part in parts), "a part of the score has many outputs")
        read = [max(item.inputs) for item in (*parts, self.spread)]
        read += [max(hole.inputs) for hole in self.holes] + [side.index for side in self.domain]
        require(max(read) < inputs + len(self.features), "a register is read but never computed")
        return self

    @property
    def normalisation(self) -> Literal["absolute", "relative"]:
        return "absolute" if self.absolute else "relative"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The range of each variable, beyond which an event has the status OUTSIDE."""
        if self.declared:
            return dict(zip(self.variables, self.declared.ranges, strict=True))
        own = (side for side in self.domain if side.index < len(self.variables))
        return {self.variables[side.index]: (side.low, side.high) for side in own}

    @property
    def n_variations(self) -> int:
        return self.categories.n_variations if self.categories else self._learnt_variations

    @property
    def _learnt_variations(self) -> int:
        return self.spread.outputs + len(self.members) * (self.disagreement > 0)

    @property
    def highest(self) -> float:
        """No efficiency, and no end of an interval, exceeds this."""
        if self.categories:
            return self.categories.highest
        last = self.calibration[-1]
        return last.constants[1] if last.op == "clip" else np.inf

    @property
    def lowest_floor(self) -> float:
        """The least efficiency that has status 0, in any category."""
        return min(cell.floor for cell in self.categories.cells) if self.categories else self.floor

    @property
    def holes_found(self) -> dict[str, int]:
        """How many regions of each shape were found empty; each is stored as rim and core."""
        empty = [hole for hole in self.holes if hole.status == Status.TOO_LOW]
        bands = sum(hole.band is not None for hole in empty)
        return {"boxes": (len(empty) - bands) // 2, "bands": bands // 2}

    @property
    def orders(self) -> dict[str, int] | None:
        """For a Legendre series, the highest order in each variable that varies."""
        series = self.members[0].parts[0]
        if self.method != "legendre" or series.kind != "legendre":
            return None
        first = self._learnt_inputs
        # Each input of the series is one variable, scaled to [−1, 1] in one step.
        names = [self.variables[self.features[r - first].args[0]] for r in series.inputs]
        return dict(zip(names, series.orders, strict=True))

    @cached_property
    def identity(self) -> str:
        """The same for all copies of this model, and for no other."""
        content = self.model_dump_json(include={"training", "spread", "mean"})
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @cached_property
    def program(self) -> "Program":
        """The features and the parts, ready to run."""
        from hepeff.eff.program import Program

        limited = {side.index for side in self.domain}.union(*(h.inputs for h in self.holes))
        members = [member.parts for member in self.members]
        return Program(
            self._learnt_inputs,
            self.features,
            members,
            self.spread,
            sorted(limited),
            self.disagreement,
        )

    @cached_property
    def held_out(self) -> "HeldOut | None":
        """Finds the member that has not seen an event, if the members keep fingerprints."""
        from hepeff.eff.held_out import HeldOut

        none = np.empty(0, np.uint32)
        folds = [none if member.held_out is None else member.held_out for member in self.members]
        return HeldOut(folds) if any(map(len, folds)) else None

    @property
    def _learnt_inputs(self) -> int:
        if self.declared:
            return len(self.declared.handed_on)
        return len(self.variables) + 4 * len(self.decay)

    def __call__(
        self, events: Any, *, variations: bool = False, cross_fit: bool = True
    ) -> Prediction:
        """Evaluate the efficiency. A bad event gets a status and leaves the others unchanged.

        Parameters
        ----------
        events
            A mapping or record array with the columns that `fit` was given. If some are awkward
            lists, each object gets an efficiency, and the result holds lists too.
        variations
            Also return the correlated variations.
        cross_fit
            Judge an event of the training samples by the member that has not seen it. False
            gives the same smooth function for every event.
        """
        inputs, counts = self.inputs(events)
        found = self.evaluate(inputs, variations=variations, cross_fit=cross_fit)
        return found if counts is None else ObjectPrediction.of(found, counts)

    def inputs(self, events: Any, what: str = "the events") -> tuple[Floats, Ints | None]:
        """Return the rows for `evaluate` and, for lists, the number of objects in each event."""
        return flat_rows(events, self.variables, self.decay, what, self.daughters)

    def evaluate(
        self,
        inputs: Floats,
        *,
        variations: bool = False,
        cross_fit: bool = True,
        member: Any = None,
    ) -> Prediction:
        """Evaluate on stacked inputs; `member` may name the one member to use for each event."""
        from hepeff.eff.evaluation import predict  # numba is slow to import.

        return predict(self, inputs, variations, cross_fit, member)

    def registers(self, inputs: Floats) -> Floats:
        """All that the feature program computes from stacked inputs."""
        return run(self.features, self.declared(inputs)[0] if self.declared else inputs)

    def efficiency_of(self, score: Floats) -> Floats:
        """The efficiency as a function of the score, in an average category."""
        scales = [cell.scale for cell in self.categories.cells] if self.categories else [1.0]
        return run(self.calibration, score[None])[-1] * np.mean(scales)

    def summary(self) -> dict[str, Any]:
        """The facts that a reader needs, as plain JSON data."""
        categories = self.categories
        return {
            "method": self.method,
            "normalisation": self.normalisation,
            "mean_efficiency": self.mean,
            "variables": list(self.variables),
            "decay": list(self.decay),
            "identical": [list(group) for group in self.identical],
            "variations": self.n_variations,
            "vetoes": list(self.declared.vetoes if self.declared else ()),
            "symmetries": list(self.declared.symmetries if self.declared else ()),
            "categories": categories.summary() if categories and categories.crossed else None,
            "holes_found": self.holes_found,
            "orders": self.orders,
            **self.training.model_dump(exclude={"digest"}),
        }

    def to_json(self) -> str:
        return self.model_dump_json() + "\n"

    def save(self, path: str | Path) -> None:
        """Write model.json; an existing file is replaced only by a complete new one."""
        write_text(path, self.to_json())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.to_json() == other.to_json()

    def __repr_args__(self) -> Any:
        shown = ("method", "variables", "decay", "absolute")
        return [(name, getattr(self, name)) for name in shown]

    def _repr_html_(self) -> str:
        by = list(self.categories.by) if self.categories else []
        return html_table("Efficiency model", self.summary() | {"categories": by})
