"""Samples of weighed events: their weights, and their branches under a systematic variation."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats, Ints
from hepeff.errors import InputError, suggest
from hepeff.expressions import Value, parse
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.mem.analysis.discriminants import event_weights
from hepeff.mem.status import MISSING, Status


@dataclass(frozen=True, eq=False)
class Sample:
    """Simulated events of one process.

    Attributes
    ----------
    branches
        What `weigh` returned, with any further arrays of the same length.
    weights
        The number of events that each row stands for, as from `expected_events`. A row that fails
        the cuts may have any weight.
    weight_variations
        For templates: by name, a factor on each weight.
    event_ids
        For a classifier: each event's number, which decides its fold. By default the branch
        ``event``.
    """

    branches: Mapping[str, Any]
    weights: ArrayLike = 1.0
    weight_variations: Mapping[str, ArrayLike] = field(default_factory=dict)
    event_ids: ArrayLike | None = None


def labelled(signal: Mapping[str, Sample], background: Mapping[str, Sample]) -> dict[str, Sample]:
    """All samples by name, those of signal first."""
    if not signal or not background or signal.keys() & background.keys():
        msg = "give one or more samples of signal and of background, each with a name of its own"
        raise InputError(msg)
    return {**signal, **background}


def expected_events(
    generator_weights: ArrayLike,
    cross_section: float,
    luminosity: float = 1.0,
    sum_of_weights: float | None = None,
) -> Floats:
    """σ L w / Σ w for each event, with σ in fb and L in 1/fb.

    The sum is over all events that were generated, with their signs and before any cut. Give it as
    `sum_of_weights` unless `generator_weights` are those of all of them.

    >>> expected_events([2.0, 2.0, -2.0, 2.0], cross_section=5, luminosity=2).tolist()
    [5.0, 5.0, -5.0, 5.0]
    """
    weights = np.asarray(generator_weights, dtype=np.float64)
    if sum_of_weights is None:
        sum_of_weights = math.fsum(event_weights(weights, len(weights), "generated"))
    numbers = {"cross section": cross_section, "luminosity": luminosity}
    for name, value in (numbers | {"sum of the generator's weights": sum_of_weights}).items():
        if not 0 < value < math.inf:
            msg = f"the {name} must be positive, not {value:g}"
            raise InputError(msg)
    return weights * (cross_section * luminosity / sum_of_weights)


def weighed_hypotheses(names: Mapping[str, Any]) -> list[str]:
    """Each H for which there are ``H_logp`` and ``H_status``, those of variations last."""
    found = [name.removesuffix("_status") for name in names if name.endswith("_status")]
    found = [name for name in found if f"{name}_logp" in names]
    endings = tuple(f"_{name}" for name in found)
    return sorted(found, key=lambda name: name.endswith(endings))


class Varied(Mapping[str, Any]):
    """Branches under their nominal names, as they are under one variation, or "" for none.

    Under ``up``, ``llr`` is ``up_llr`` and ``my_llr`` is ``my_up_llr``. A branch without such a
    twin stays as it is, and is noted in `unvaried`, unless it must have changed.
    """

    def __init__(self, branches: Any, variation: str = "", sample: str = "the sample") -> None:
        if hasattr(branches, "fields"):
            branches = {name: branches[name] for name in branches.fields}
        self._branches: Mapping[str, Any] = branches
        self._variation, self._sample = variation, sample
        self._hypotheses = weighed_hypotheses(branches)
        self.unvaried: set[str] = set()
        self.size = len(branches[next(iter(branches))]) if branches else 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._branches)

    def __len__(self) -> int:
        return len(self._branches)

    def __contains__(self, name: object) -> bool:
        return name in self._branches

    def __getitem__(self, name: str) -> Any:
        return self._branches[self.stored_name(name)]

    def stored_name(self, name: str) -> str:
        if name not in self._branches:
            hint = suggest(name, self._branches) or "; `mem run --keep` copies one from the input"
            msg = f"{self._sample} has no branch {name!r}{hint}"
            raise InputError(msg)
        if not self._variation:
            return name
        twins = (f"{name[:i]}{self._variation}_{name[i:]}" for i in range(len(name)))
        if twin := next((each for each in twins if each in self._branches), None):
            return twin
        is_score = name.endswith("score") and name.replace("score", "discriminant") in self
        if is_score or name.startswith(tuple(f"{each}_" for each in self._hypotheses)):
            cure = "--detailed-variations" if not name.endswith("_status") else "that variation"
            msg = (
                f"{self._sample} has no {name} under the variation {self._variation}: "
                f"run `mem run` with {cure}, or leave the variation out"
            )
            raise InputError(msg)
        self.unvaried.add(name)
        return name

    @property
    def status(self) -> Ints:
        """That of the first hypothesis, which is the signal."""
        first = [np.asarray(self[f"{name}_status"]) for name in self._hypotheses[:1]]
        return first[0] if first else np.zeros(self.size, dtype=np.int64)

    def passes(self, cut: str | None = None) -> Flags:
        """Which events pass the run's cuts and `cut`, and have the signal's leptons and photons."""
        passed = ~np.isin(self.status, (Status.NOT_SELECTED, Status.WRONG_LEPTONS))
        return passed & (self._evaluate(cut, {}).filled(0) != 0) if cut else passed

    def column(self, expression: str) -> Floats:
        """One number for each event. It is NaN where a branch in it holds ±999, for no value."""
        read: dict[str, Value] = {}
        values = self._evaluate(expression, read).filled(np.nan).astype(np.float64)
        for each in read.values():
            if each.counts is None and each.data.dtype.kind == "f":
                values[np.abs(each.data) == -MISSING] = np.nan
        return values

    def _evaluate(self, text: str, read: dict[str, Value]) -> Value:
        expression = parse(text)

        def look_up(name: str) -> Value | None:
            if name in NAMED_CONSTANTS and name not in self:
                return Value(np.asarray(NAMED_CONSTANTS[name]))
            if name not in self and name not in expression.needed_names:
                return None
            if name not in read:
                stored = self[name]
                read[name] = Value.of(np.asarray(stored) if isinstance(stored, list) else stored)
            return read[name]

        value = expression.evaluate(look_up).for_entries(self.size)
        if value.data.dtype.kind == "U" or (value.counts is not None and (value.counts != 1).any()):
            msg = f"{text!r} is not one number for each event; take one as in x[0], or use Sum$(x)"
            raise InputError(msg)
        return value
