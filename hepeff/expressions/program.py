"""A parsed expression, and its evaluation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepeff.errors import InputError
from hepeff.expressions.functions import OPERATORS, Function
from hepeff.expressions.values import Value

# A name to look up, a constant, or a function of the last results.
Step = str | Value | Function

_FOR_TEXT = (OPERATORS["=="], OPERATORS["!="], OPERATORS["[]"])


def quoted(text: str) -> str:
    """An expression as it stands in a message."""
    return repr(text if len(text) <= 120 else f"{text[:117]}...")


@dataclass(frozen=True)
class Expression:
    """Steps in postfix order, so that a sum of a thousand terms needs no recursion."""

    text: str
    steps: tuple[Step, ...]

    @property
    def names(self) -> list[str]:
        """The names that it looks up, each once."""
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    def evaluate(self, look_up: Callable[[str], Value]) -> Value:
        """Outside a function's domain the result is NaN or infinite, as in NumPy and C++."""
        stack: list[Value] = []
        for step in self.steps:
            if isinstance(step, Function):
                first = len(stack) - step.arity
                stack[first:] = [self._call(step, stack[first:])]
            else:
                stack.append(look_up(step) if isinstance(step, str) else step)
        return stack[0]

    def _call(self, function: Function, arguments: list[Value]) -> Value:
        is_text = [value.data.dtype.kind == "U" for value in arguments]
        try:
            if any(is_text) and (
                function not in _FOR_TEXT or is_text != [True, function is not OPERATORS["[]"]]
            ):
                msg = "text can only be compared with text, by == or !="
                raise InputError(msg)
            with np.errstate(all="ignore"):
                return function.apply(*arguments)
        except InputError as error:
            msg = f"cannot evaluate {quoted(self.text)}: {error}"
            raise InputError(msg) from None
