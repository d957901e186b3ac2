"""The steps of a model's programs as text, in the spelling that C++ and TFormula share."""

from collections.abc import Sequence

from hepeff.eff.model import Model
from hepeff.eff.recipe import TINY, Step
from hepeff.eff.regions import Hole

_LIBRARY_NAMES = {"power": "pow", "ln": "log"}


def input_names(model: Model) -> list[str]:
    """The arguments of an exported model, in order."""
    parts = ("E", "px", "py", "pz")
    return [*model.variables, *(f"{name}_{part}" for name in model.decay for part in parts)]


def number(value: float) -> str:
    """All digits, fit to stand anywhere in a formula; correctionlib cannot read "e+"."""
    text = repr(float(value)).replace("e+", "e")
    return f"({text})" if text.startswith("-") else text


def total(terms: Sequence[str]) -> str:
    """A sum as a balanced tree: correctionlib parses a long chain in quadratic time."""
    if len(terms) <= 4:
        return f"({'+'.join(terms) or '0.0'})"
    return f"({total(terms[: len(terms) // 2])}+{total(terms[len(terms) // 2 :])})"


def weighted(factors: Sequence[float], terms: Sequence[str], offset: float = 0.0) -> str:
    pairs = zip(factors, terms, strict=True)
    products = [x if factor == 1 else f"{number(factor)}*{x}" for factor, x in pairs if factor]
    return total([number(offset), *products] if offset else products)


def polynomial(coefficients: Sequence[str], x: str) -> str:
    """Horner's scheme, from the coefficient of the lowest power up."""
    first, *rest = coefficients
    return f"({first}+{x}*{polynomial(rest, x)})" if rest else first


def spell(step: Step, registers: Sequence[str]) -> str:
    """An expression for the step, given one for each earlier register."""
    x, c = [registers[index] for index in step.args], step.constants
    match step.op:
        case "linear":
            return weighted(c[1:], x, c[0])
        case "product":
            return f"({x[0]}*{x[1]})"
        case "ratio":
            return f"({x[0]}/max({x[1]},{TINY}))"
        case "sqrt":
            return f"sqrt(max({x[0]},0.0))"
        case "log":
            return f"log(max({x[0]},{TINY}))"
        case "logistic":
            return f"(1.0/(1.0+exp(0.0-{x[0]})))"
        case "above":
            return f"(1.0*({x[0]}>{number(c[0])}))"
        case "clip":
            return _clip(x[0], c[0], c[1])
        case "polynomial":
            return polynomial([number(value) for value in c], x[0])
        case "interpolate":
            return _ramps(x[0], c[: len(c) // 2], c[len(c) // 2 :])
        case "divide":
            return f"({x[0]}/{x[1]})"
        case "less" | "less_equal":
            return f"(1.0*({x[0]}{'<' if step.op == 'less' else '<='}{x[1]}))"
        case "select":
            return f"({x[0]}*{x[1]}+(1.0-{x[0]})*{x[2]})"
        case "min" | "max" | "exp" | "cos" | "sin" | "atan2" | "power" | "ln":
            return f"{_LIBRARY_NAMES.get(step.op, step.op)}({','.join(x)})"


def between(hole: Hole, registers: Sequence[str]) -> list[str]:
    """The conditions for lying between the broken lines of a hole, if it has any."""
    if (band := hole.band) is None:
        return []
    value, low, high = (
        registers[band.index],
        spell(band.low, registers),
        spell(band.high, registers),
    )
    return [f"({value}>={low})", f"({value}<={high})"]


def _clip(x: str, low: float, high: float) -> str:
    return f"min(max({x},{number(low)}),{number(high)})"


def _ramps(x: str, knots: Sequence[float], values: Sequence[float]) -> str:
    """A broken line, as its first value plus the rise of each segment up to x."""
    terms = [number(values[0])]
    for low, high, start, end in zip(knots, knots[1:], values, values[1:], strict=False):
        if high > low:
            slope = number((end - start) / (high - low))
            terms.append(f"{slope}*({_clip(x, low, high)}-{number(low)})")
        else:
            terms.append(f"{number(end - start)}*({x}>={number(low)})")
    return total(terms)
