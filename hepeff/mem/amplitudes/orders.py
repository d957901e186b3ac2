"""The coupling orders that select the diagrams of one step, with MadGraph's rules.

Only the orders that matter are counted. Their counts are the digits of one integer, the tag, so
that the tags of lines add. Further digits count the lines of each required s-channel particle.
"""

import functools
from collections import Counter

from hepeff.mem.amplitudes.syntax import Step
from hepeff.mem.amplitudes.theory import Interaction, Theory
from hepeff.mem.amplitudes.vocabulary import WEIGHTED

_BASE = 1 << 40


def _holds(order: int, relation: str, bound: int) -> bool:
    return {"==": order == bound, ">": order > bound}.get(relation, order <= bound)


class Orders:
    """Without any order in the string, `keeps_lowest` is set and WEIGHTED is counted."""

    def __init__(self, step: Step, theory: Theory) -> None:
        self._step, self._known = step, theory.model.orders
        self.keeps_lowest = not (step.orders or step.squared_orders)
        self._conditions = list(step.orders)
        for name, (_, limit) in self._known.items():
            asked = [bound for other, _, bound in step.orders if other == name]
            if limit and asked and max(asked) > limit:
                step.place.refuse(f"the model allows at most {name}={limit} in one step")
            if limit:
                self._conditions.append((name, "<=", limit))
        conditions = self._conditions + step.squared_orders
        names = [name for name, _, _ in conditions] + [WEIGHTED] * self.keeps_lowest
        self._names = list(dict.fromkeys(names))
        self._required = sorted({pdg for group in step.required_s_channels for pdg in group})
        self.counters = {pdg: _BASE**i for i, pdg in enumerate(self._required, len(self._names))}
        # A line can be dropped early only for an order that no vertex lowers.
        self._ceilings = [
            (name, bound)
            for name, relation, bound in conditions
            if relation != ">" and all(self._count(each, name) >= 0 for each in theory.interactions)
        ]
        self.of_vertex = functools.cache(self._of_vertex)
        self.is_possible = functools.cache(self._is_possible)
        self.is_allowed = functools.cache(self._is_allowed)

    def weight(self, tag: int) -> int:
        return self._digits(tag)[WEIGHTED]

    def grade(self, tag: int) -> tuple[int, ...]:
        """The orders that decide which parts of the amplitude interfere."""
        return tuple(self._digits(tag)[name] for name, _, _ in self._step.squared_orders)

    def interfere(self, first: tuple[int, ...], second: tuple[int, ...]) -> bool:
        conditions = zip(first, second, self._step.squared_orders, strict=True)
        return all(_holds(a + b, relation, bound) for a, b, (_, relation, bound) in conditions)

    def _count(self, interaction: Interaction, name: str) -> int:
        if name == WEIGHTED:
            return sum(self._known[each].weight * n for each, n in interaction.orders.items())
        return interaction.orders.get(name, 0)

    def _of_vertex(self, interaction: Interaction) -> int:
        return sum(self._count(interaction, name) * _BASE**i for i, name in enumerate(self._names))

    def _digits(self, tag: int) -> dict[str | int, int]:
        digits: dict[str | int, int] = {}
        keys: list[str | int] = [*self._names, *self._required]
        for key in keys:
            tag, digit = divmod(tag + _BASE // 2, _BASE)  # Orders can be negative.
            digits[key] = digit - _BASE // 2
        return digits

    def _is_possible(self, tag: int) -> bool:
        """Whether a line with this tag can be part of an allowed diagram."""
        return all(self._digits(tag)[name] <= bound for name, bound in self._ceilings)

    def _is_allowed(self, tag: int) -> bool:
        digits = self._digits(tag)
        seen = Counter({pdg: digits[pdg] for pdg in self._required})
        return all(_holds(digits[name], how, n) for name, how, n in self._conditions) and any(
            Counter(group) <= seen for group in self._step.required_s_channels or [[]]
        )
