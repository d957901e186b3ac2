"""A user's formula as steps of a model's program, so that every export can evaluate it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hepeff.eff.recipe import Operation, Recipe
from hepeff.expressions import Expression, Value
from hepeff.expressions.functions import FUNCTIONS, NAMED_CONSTANTS, OPERATORS, Function


class NoStepsError(Exception):
    """The formula uses a function, a list or a text for which a program has no operation."""


@dataclass(frozen=True)
class Term:
    """A register, and whether it holds only 0 and 1."""

    register: int
    is_condition: bool = False


class _Writer:
    """The functions of an expression, each written in a program's operations."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def number(self, value: float) -> Term:
        if not abs(value) < 1e30:
            raise NoStepsError
        return Term(self.recipe.affine(0, 0.0, value))

    def op(self, op: Operation, *terms: Term) -> Term:
        register = self.recipe.add(op, *(term.register for term in terms))
        return Term(register, op in {"less", "less_equal"})

    def sum(self, a: Term, b: Term, sign: float = 1.0) -> Term:
        return Term(self.recipe.sum([a.register, b.register], (1.0, sign)))

    def negative(self, a: Term) -> Term:
        return Term(self.recipe.affine(a.register, -1.0))

    def power(self, a: Term, exponent: float) -> Term:
        return self.op("power", a, self.number(exponent))

    def cathetus(self, a: Term) -> Term:
        return self.power(self.sum(self.number(1), self.op("product", a, a), -1), 0.5)

    def truth(self, a: Term) -> Term:
        return a if a.is_condition else self.opposite(self.equal(a, self.number(0)))

    def opposite(self, a: Term) -> Term:
        return Term(self.recipe.affine(self.truth(a).register, -1.0, 1.0), True)

    def both(self, a: Term, b: Term) -> Term:
        return Term(self.op("min", self.truth(a), self.truth(b)).register, True)

    def either(self, a: Term, b: Term) -> Term:
        return Term(self.op("max", self.truth(a), self.truth(b)).register, True)

    def equal(self, a: Term, b: Term) -> Term:
        return self.both(self.op("less_equal", a, b), self.op("less_equal", b, a))


def _on_conditions(rule: Callable[..., Term]) -> Callable[..., Term]:
    """&, | and ~ work on the bits of anything but a condition."""

    def checked(writer: _Writer, *terms: Term) -> Term:
        if not all(term.is_condition for term in terms):
            raise NoStepsError
        return rule(writer, *terms)

    return checked


_SPELLINGS: dict[str, Callable[..., Term]] = {
    "+": _Writer.sum,
    "-": lambda w, a, b: w.sum(a, b, -1.0),
    "*": lambda w, a, b: w.op("product", a, b),
    "/": lambda w, a, b: w.op("divide", a, b),
    "** ^ pow": lambda w, a, b: w.op("power", a, b),
    "negative": _Writer.negative,
    "<": lambda w, a, b: w.op("less", a, b),
    ">": lambda w, a, b: w.op("less", b, a),
    "<=": lambda w, a, b: w.op("less_equal", a, b),
    ">=": lambda w, a, b: w.op("less_equal", b, a),
    "==": _Writer.equal,
    "!=": lambda w, a, b: w.opposite(w.equal(a, b)),
    "&&": _Writer.both,
    "||": _Writer.either,
    "!": _Writer.opposite,
    "&": _on_conditions(_Writer.both),
    "|": _on_conditions(_Writer.either),
    "~ &~": _on_conditions(_Writer.opposite),
    "?:": lambda w, test, a, b: w.op("select", w.truth(test), a, b),
    "abs": lambda w, a: w.op("max", a, w.negative(a)),
    "min": lambda w, a, b: w.op("min", a, b),
    "max": lambda w, a, b: w.op("max", a, b),
    "sq": lambda w, a: w.op("product", a, a),
    "sqrt": lambda w, a: w.power(a, 0.5),
    "hypot": lambda w, a, b: w.power(w.sum(w.op("product", a, a), w.op("product", b, b)), 0.5),
    "exp": lambda w, a: w.op("exp", a),
    "log": lambda w, a: w.op("ln", a),
    "log10": lambda w, a: w.op("divide", w.op("ln", a), w.number(math.log(10))),
    "sin": lambda w, a: w.op("sin", a),
    "cos": lambda w, a: w.op("cos", a),
    "tan": lambda w, a: w.op("divide", w.op("sin", a), w.op("cos", a)),
    "asin": lambda w, a: w.op("atan2", a, w.cathetus(a)),
    "acos": lambda w, a: w.op("atan2", w.cathetus(a), a),
    "atan": lambda w, a: w.op("atan2", a, w.number(1)),
    "atan2": lambda w, a, b: w.op("atan2", a, b),
}
# All spellings of a function, such as abs, np.abs and TMath::Abs, are one object.
_RULES = {
    (OPERATORS | FUNCTIONS)[name]: rule
    for names, rule in _SPELLINGS.items()
    for name in names.split()
}


def columns_in(expression: Expression, known: Mapping[str, int]) -> list[str]:
    """The names in a formula, but for constants such as pi that no column hides."""
    return [name for name in expression.names if name in known or name not in NAMED_CONSTANTS]


def write_formula(
    recipe: Recipe, expression: Expression, registers: Mapping[str, int], condition: bool = False
) -> int:
    """Append a formula in named registers, and return the register of its value.

    With `condition`, the value is 1 where the formula is true and else 0.
    """
    writer = _Writer(recipe)
    stack: list[Term] = []
    with np.errstate(all="ignore"):
        for step in expression.steps:
            if isinstance(step, str):
                known = step in registers
                stack.append(
                    Term(registers[step]) if known else writer.number(NAMED_CONSTANTS[step])
                )
            elif isinstance(step, Value) or step.arity == 0:
                data = (step.apply() if isinstance(step, Function) else step).data
                if data.dtype.kind == "U":
                    raise NoStepsError
                stack.append(writer.number(float(data)))
            elif step in _RULES:
                stack[-step.arity :] = [_RULES[step](writer, *stack[-step.arity :])]
            else:
                raise NoStepsError
        return (writer.truth(stack[0]) if condition else stack[0]).register
