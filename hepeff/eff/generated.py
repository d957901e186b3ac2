"""The numbers of generated events that make an efficiency absolute.

Bookkeeping counts N events, before any cut and without weights. The original sample had n events
before its cut, drawn in the same way. So it stands for N / n times itself, whatever the cut and the
weights, and ε = (Σ selected weights / Σ original weights) × n / N.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.eff.categories import labels_of, name_of
from hepeff.errors import InputError, suggest
from hepeff.expressions import Value, parse

#: One count, or one for each key: a condition on the categories such as ``"year == 2016"``, the
#: value of the first of them, or a tuple with the values of the first few.
Generated = float | Mapping[Any, float]

ALL = "1 > 0"
_NUMBER = r"\s*[-+]?\d+\.?\d*\s*"
_VALUES = re.compile(f"{_NUMBER}(,{_NUMBER})*")


@dataclass(frozen=True)
class Productions:
    """For each production, the categories that it covers, its N and its n.

    n is on the scale of the table's weights, and comes from so many `original_events`.
    """

    conditions: tuple[str, ...]
    generated: Floats
    entries: Floats
    original_events: Floats

    def __post_init__(self) -> None:
        for condition in np.array(self.conditions)[~(self.entries > 0)].tolist():
            msg = f"there is a generated count for {condition!r}, but no such events"
            raise InputError(msg)

    @property
    def factors(self) -> dict[str, float]:
        """N / n: how many generated events an original one stands for."""
        return dict(zip(self.conditions, (self.generated / self.entries).tolist(), strict=True))


def production_of(conditions: Iterable[str], categories: Mapping[str, Floats], size: int) -> Ints:
    """The one condition that holds for each row, given its value of each category."""
    matches = np.array([holds(text, categories, size) for text in conditions])
    for row in np.flatnonzero(matches.sum(axis=0) != 1)[:1]:
        values = name_of({name: float(x[row]) for name, x in categories.items()})
        msg = (
            f"{matches[:, row].sum()} of the generated counts are for {values}; give exactly one "
            "for each category, or cut it from both samples"
        )
        raise InputError(msg)
    return matches.argmax(axis=0)


def conditions_and_counts(generated: Generated, by: Sequence[str]) -> dict[str, float]:
    """Spell every key as a condition, and check it."""
    counts = {}
    for key, count in generated.items() if isinstance(generated, Mapping) else [(ALL, generated)]:
        text = key
        if not isinstance(key, str) or _VALUES.fullmatch(key):
            values = np.array(key.split(",") if isinstance(key, str) else key, float, ndmin=1)
            if len(values) > len(by):
                msg = f"the generated count for {key} has more values than there are categories"
                raise InputError(msg)
            pairs = zip(by, labels_of(values).tolist(), strict=False)
            text = " && ".join(f"`{name}` == {value!r}" for name, value in pairs)
        for name in parse(text).names:
            if name not in by:
                msg = (
                    f"the generated count for {text!r} names {name!r}, which is not one of the "
                    f"categories{suggest(name, by)}"
                )
                raise InputError(msg)
        if not 0 < count < np.inf:
            msg = f"a generated count must be a positive number, not {count}"
            raise InputError(msg)
        counts[text] = float(count)
    return counts


def holds(condition: str, categories: Mapping[str, Floats], size: int) -> Flags:
    """Where a condition on the categories is true."""
    value = parse(condition).evaluate(lambda name: Value(labels_of(np.asarray(categories[name]))))
    return np.broadcast_to(value.data != 0, size)


def entries_in(
    condition: str,
    categories: Mapping[str, Floats],
    cases: Sequence[Mapping[str, Floats]],
    weights: Floats,
) -> tuple[float, int]:
    """The weight and the number of the original events that belong to a production.

    `cases` are the possible values of the categories that the original sample lacks.
    """
    try:
        inside = np.any(
            [holds(condition, {**categories, **c}, len(weights)) for c in cases], axis=0
        )
    except KeyError:
        msg = f"the generated count for {condition!r} must be for whole events, not for objects"
        raise InputError(msg) from None
    return weights[inside].sum(), inside.sum()
