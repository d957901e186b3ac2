"""The fitted efficiency: what model.json holds, and how it is evaluated."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator
from scipy.special import expit, logit

from hepeff._arrays import Flags, Floats
from hepeff._atomic import write_text
from hepeff.eff.columns import PLACEHOLDERS, input_rows, usable
from hepeff.eff.folds import fingerprints
from hepeff.eff.notebook import html_table
from hepeff.eff.parts import Part
from hepeff.eff.prediction import Prediction, Status
from hepeff.eff.recipe import Step, check_order, run
from hepeff.eff.stored import MAX_REGISTERS, Fingerprints, Number, Register, Stored, require

Method = Literal["auto", "mlp", "xgboost", "legendre", "paper"]
Link = Literal["log", "logit", "identity"]
FORMAT_VERSION = 1
# Every block is padded to a multiple of LANES, so that the matrix products treat an event the
# same wherever it stands: a file gives the same bits whole or in pieces.
BLOCK, LANES = 4096, 32


class Interval(Stored):
    """low <= register <= high."""

    index: Register
    low: Number
    high: Number

    def contains(self, registers: Any) -> Flags:
        return (registers[self.index] >= self.low) & (registers[self.index] <= self.high)


class Hole(Stored):
    """A box of registers in which the efficiency is not fitted, but given here with a status."""

    sides: tuple[Interval, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    status: Literal[Status.TOO_LOW, Status.UNDETERMINED]
    eff: Number
    eff_err: Number

    def contains(self, registers: Any) -> Flags:
        return np.logical_and.reduce([side.contains(registers) for side in self.sides])


class Member(Stored):
    """One fit of the score, the sum of its parts, to all events but those of one fold.

    `held_out` lists the fingerprints of that fold, if the model needs to know them again.
    """

    parts: tuple[Part, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    held_out: Fingerprints | None = None

    def __call__(self, registers: Floats) -> Floats:
        return np.sum([part(registers)[0] for part in self.parts], axis=0)

    def recognises(self, prints: Any) -> Flags:
        if self.held_out is None or len(self.held_out) == 0:
            return np.zeros(len(prints), bool)
        return self.held_out.take(np.searchsorted(self.held_out, prints), mode="clip") == prints


class Training(Stored):
    """What the fit saw and found.

    `digest` identifies the samples, and `seed` then gives their folds. `parameters` is the
    effective number of parameters, and `original_density` what stood in for the original sample.
    """

    original_events: int
    selected_events: int
    subset: bool
    original_density: Literal["sample", "flat box"]
    parameters: Number
    seed: int = Field(ge=0)
    digest: str
    hepeff_version: str


class Model(Stored):
    """An efficiency as a function of phase space. Call it on events to get a `Prediction`.

    `fit` makes one and `load` reads one; docs/efficiency-method.md describes the fields.
    """

    format: Literal["hepeff.eff"] = "hepeff.eff"
    version: Literal[1] = 1
    method: Method
    variables: tuple[str, ...] = Field(max_length=256, fail_fast=True)
    decay: tuple[str, ...] = Field(max_length=16, fail_fast=True)
    identical: tuple[tuple[str, ...], ...] = Field(max_length=16, fail_fast=True)
    absolute: bool
    mean: Number = Field(gt=0)
    floor: Number = Field(gt=0)
    features: tuple[Step, ...] = Field(max_length=MAX_REGISTERS, fail_fast=True)
    domain: tuple[Interval, ...] = Field(max_length=1024, fail_fast=True)
    holes: tuple[Hole, ...] = Field(max_length=64, fail_fast=True)
    members: tuple[Member, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    calibration: tuple[Step, ...] = Field(min_length=1, max_length=64, fail_fast=True)
    link: Link
    ceiling: Number = Field(gt=0)
    spread: Part
    disagreement: Number = Field(ge=0)
    training: Training
    provenance: dict[str, JsonValue]

    @model_validator(mode="after")
    def _check_registers(self) -> Self:
        inputs = len(self.variables) + 4 * len(self.decay)
        require(inputs, "there is neither a variable nor a daughter")
        check_order(self.features, inputs)
        check_order(self.calibration, 1)
        parts = [part for member in self.members for part in member.parts]
        require(all(part.outputs == 1 for part in parts), "a part of the score has many outputs")
        sides = [*self.domain, *(side for hole in self.holes for side in hole.sides)]
        read = [max(part.inputs) for part in (*parts, self.spread)] + [s.index for s in sides]
        require(max(read) < inputs + len(self.features), "a register is read but never computed")
        return self

    @property
    def normalisation(self) -> Literal["absolute", "relative"]:
        return "absolute" if self.absolute else "relative"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The range of each variable, beyond which an event has the status OUTSIDE."""
        own = (side for side in self.domain if side.index < len(self.variables))
        return {self.variables[side.index]: (side.low, side.high) for side in own}

    @property
    def n_variations(self) -> int:
        return self.spread.outputs + len(self.members) * (self.disagreement > 0)

    def __call__(
        self, events: Any, *, variations: bool = False, cross_fit: bool = True
    ) -> Prediction:
        """Evaluate the efficiency. A bad event gets a status and leaves the others unchanged.

        Parameters
        ----------
        events
            A mapping or record array with the columns that `fit` was given.
        variations
            Also return the correlated variations.
        cross_fit
            Judge an event of the training samples by the member that has not seen it. False
            gives the same smooth function for every event.
        """
        inputs = input_rows(events, self.variables, self.decay, "the events")
        return self.evaluate(inputs, variations=variations, cross_fit=cross_fit)

    def evaluate(
        self,
        inputs: Floats,
        *,
        variations: bool = False,
        cross_fit: bool = True,
        member: Any = None,
    ) -> Prediction:
        """Evaluate on stacked inputs; `member` may name the one member to use for each event."""
        size = inputs.shape[1]
        result = Prediction.empty(size, self.n_variations if variations else 0)
        for start in range(0, size, BLOCK):
            rows = slice(start, min(start + BLOCK, size))
            padded = np.minimum(
                np.arange(-((start - rows.stop) // LANES) * LANES) + start, size - 1
            )
            chosen = None if member is None else member[padded]
            with np.errstate(all="ignore"):
                result.fill(rows, self._block(inputs[:, padded], chosen, cross_fit, variations))
        return result

    def _block(self, inputs: Floats, member: Any, cross_fit: bool, variations: bool) -> Prediction:
        registers = run(self.features, inputs)
        scores = np.array([each(registers) for each in self.members])
        average = scores.mean(axis=0)
        if member is None:
            member = self._unseen_by(inputs) if cross_fit else np.full(len(average), -1)
        score = np.where(member < 0, average, scores[member, np.arange(len(average))])
        eff = run(self.calibration, score[None])[-1]

        shifts = self.spread(registers)
        if self.disagreement:
            shifts = np.concatenate([shifts, self.disagreement * (scores - average)])
        sigma = np.sqrt(np.einsum("ij,ij->j", shifts, shifts))
        error = self._error(eff, sigma)
        interval = self._shifted(eff, np.array([-sigma, sigma]))
        varied = self._shifted(eff, shifts) if variations else np.empty((0, len(eff)))

        status = np.where(eff < self.floor, Status.TOO_LOW, Status.GOOD)
        outside = ~np.logical_and.reduce([side.contains(registers) for side in self.domain])
        for hole in self.holes:
            inside = hole.contains(registers)
            status[inside], eff[inside], error[inside] = hole.status, hole.eff, hole.eff_err
            varied[:, inside] = hole.eff
        status[outside] = Status.OUTSIDE
        error[outside] = np.maximum(error, np.maximum(eff, self.mean))[outside]
        unfitted = status > Status.GOOD
        interval[:, unfitted] = np.array([eff - error, eff + error])[:, unfitted]
        interval = np.clip(interval, 0.0, self.ceiling)

        bad = ~usable(inputs).all(axis=0) | ~np.isfinite(eff + error)
        bad[outside] |= np.isin(inputs[:, outside], PLACEHOLDERS).any(axis=0)
        status[bad] = Status.BAD_VALUE
        for values in (eff, error, score, interval, varied):
            values[..., bad] = np.nan
        weight = np.where(status == Status.GOOD, 1 / eff, 0.0)
        return Prediction(eff, error, weight, status, score, interval, varied.T)

    def _unseen_by(self, inputs: Floats) -> Any:
        member = np.full(inputs.shape[1], -1)
        if self.members[0].held_out is not None:
            prints = fingerprints(inputs)
            order = np.argsort(prints)  # Rising values are found three times as fast.
            for index, candidate in enumerate(self.members):
                member[order[candidate.recognises(prints[order])]] = index
        return member

    def _error(self, eff: Floats, sigma: Floats) -> Floats:
        if self.link == "logit":
            # Up to sigma = 1, eff ± error stays between 0 and the ceiling by itself.
            room = np.minimum(eff, self.ceiling - eff)
            return np.minimum(sigma * eff * (1 - eff / self.ceiling), room)
        return sigma * eff if self.link == "log" else sigma

    def _shifted(self, eff: Floats, shifts: Floats) -> Floats:
        if self.link == "logit":
            return self.ceiling * expit(logit(eff / self.ceiling) + shifts)
        varied = eff * np.exp(shifts) if self.link == "log" else eff + shifts
        return np.clip(varied, 0.0, self.ceiling)

    def summary(self) -> dict[str, Any]:
        """The facts that a reader needs, as plain JSON data."""
        return {
            "method": self.method,
            "normalisation": self.normalisation,
            "mean_efficiency": self.mean,
            "variables": list(self.variables),
            "decay": list(self.decay),
            "identical": [list(group) for group in self.identical],
            "variations": self.n_variations,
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
        return html_table("Efficiency model", self.summary())
