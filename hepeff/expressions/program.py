"""A parsed expression, and its evaluation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepeff.errors import InputError
from hepeff.expressions.functions import FUNCTIONS, OPERATORS, Function
from hepeff.expressions.values import Value

# A name to look up, a constant, or a function of the last results.
Step = str | Value | Function

_FOR_TEXT = (OPERATORS["=="], OPERATORS["!="], OPERATORS["[]"])
_ALTERNATIVES = (FUNCTIONS["Alt$"], FUNCTIONS["ak.fill_none"])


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

    @property
    def needed_names(self) -> set[str]:
        """The names that must exist: all but those that stand only in `Alt$(here, ...)`."""
        stack: list[set[str]] = []
        for step in self.steps:
            if isinstance(step, Function):
                first = len(stack) - step.arity
                needed = stack[first + 1 :] if step in _ALTERNATIVES else stack[first:]
                stack[first:] = [set[str]().union(*needed)]
            else:
                stack.append({step} if isinstance(step, str) else set())
        return stack[0]

    def evaluate(self, look_up: Callable[[str], Value | None]) -> Value:
        """Outside a function's domain the result is NaN or infinite, as in NumPy and C++.

        `look_up` may give None, for an absent branch, if the name is not among `needed_names`.
        """
        stack: list[Value | None] = []
        for step in self.steps:
            if isinstance(step, Function):
                first = len(stack) - step.arity
                present = [value for value in stack[first:] if value is not None]
                if len(present) == step.arity:
                    stack[first:] = [self._call(step, present)]
                elif step in _ALTERNATIVES:
                    stack[first:] = [present[0] if present else None]
                else:
                    stack[first:] = [None]
            else:
                stack.append(look_up(step) if isinstance(step, str) else step)
        assert stack[0] is not None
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
