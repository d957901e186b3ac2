"""A model, or a binned map of one, as correctionlib JSON of schema version 2."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from hepeff import __version__
from hepeff.eff.export.maps import EfficiencyMap
from hepeff.eff.export.steps import input_names, number, polynomial, spell, total, weighted
from hepeff.eff.model import Interval, Model
from hepeff.eff.parts import Legendre, Network, Part
from hepeff.eff.recipe import Step
from hepeff.errors import InputError

# correctionlib needs some seconds to parse this many characters.
LONGEST_FORMULA = 2_000_000
# Far above any score: multiples of it stand in for the score where the fit does not apply.
_MARK = 1e9
_ACTIVATIONS = {
    "linear": "{}",
    "tanh": "tanh{}",
    "hyperbola": "sqrt(1+pow({},2))",
    "square": "pow({},2)",
}
_INSTEAD = "export it as a binned map with --bins, or exactly with --format cpp"


def to_correctionlib(model: Model) -> str:
    """Return a set with the correction `eff`: the model without cross-fitting, as one formula.

    It is NaN outside the training range. Networks and Legendre series of the variables fit in a
    formula; trees, and most models of four-momenta, do not and raise InputError.
    """
    names = input_names(model)
    registers = _unroll(model.features, [f"x[{index}]" for index in range(len(names))])
    parts = [_part(part, registers) for member in model.members for part in member.parts]
    score = f"{total(parts)}/{len(model.members)}"
    eff = _unroll(model.calibration, ["x[0]"])[-1]

    # A formula has no variables of its own, so a transform hands on one number in the first input.
    boxes = [_inside(hole.sides, registers) for hole in model.holes]
    boxes.append(f"(1-{_inside(model.domain, registers)})")
    for mark, box in enumerate(boxes, 1):
        score = f"max({score},{number(mark * _MARK)}*(2*{box}-1))"
    marked = [f"(x[0]=={number(mark * _MARK)})" for mark in range(1, len(boxes) + 1)]
    in_holes = weighted([hole.eff for hole in model.holes], marked[:-1])
    result = f"({eff}*(x[0]<{number(_MARK)})+{in_holes})*(1-{marked[-1]})/(1-{marked[-1]})"
    data = {
        "nodetype": "transform",
        "input": names[0],
        "rule": _formula(_checked(score), names),
        "content": _formula(result, names[:1]),
    }
    return _correction_set(model.absolute, names, {"eff": data})


def map_to_correctionlib(binned: EfficiencyMap) -> str:
    """Return a set with the corrections `eff` and `eff_err`, which raise outside the bins.

    Both are 0 in a bin without events.
    """
    names = list(binned.eff.axes.name)
    contents = {"eff": binned.eff.values(), "eff_err": np.sqrt(binned.eff.variances())}
    edges = [axis.edges.tolist() for axis in binned.eff.axes]
    binning = {"nodetype": "multibinning", "inputs": names, "edges": edges, "flow": "error"}
    nodes = {
        key: binning | {"content": values.ravel().tolist()} for key, values in contents.items()
    }
    return _correction_set(binned.absolute, names, nodes)


def _correction_set(absolute: bool, names: Sequence[str], nodes: dict[str, Any]) -> str:
    kind = "absolute" if absolute else "relative, with mean 1 over the original sample"
    description = f"Efficiency ({kind}), exported by hepeff {__version__}"
    corrections = [
        {
            "name": key,
            "description": description,
            "version": 1,
            "inputs": [{"name": name, "type": "real"} for name in names],
            "output": {"name": key, "type": "real"},
            "data": node,
        }
        for key, node in nodes.items()
    ]
    return json.dumps({"schema_version": 2, "description": description, "corrections": corrections})


def _formula(text: str, names: Sequence[str]) -> dict[str, Any]:
    return {"nodetype": "formula", "parser": "TFormula", "expression": text, "variables": names}


def _checked(text: str) -> str:
    _check_length([text], 1)
    return text


def _check_length(texts: Iterable[str], repeats: int) -> None:
    if repeats * sum(map(len, texts)) > LONGEST_FORMULA:
        msg = f"this model is too large for a correctionlib formula; {_INSTEAD}"
        raise InputError(msg)


def _unroll(steps: Sequence[Step], inputs: Sequence[str]) -> list[str]:
    """Each register written out in terms of the inputs alone."""
    registers = list(inputs)
    for step in steps:
        uses = len(step.constants) if step.op in {"polynomial", "interpolate"} else 1
        _check_length((registers[index] for index in step.args), uses)
        registers.append(spell(step, registers))
    return registers


def _inside(sides: Sequence[Interval], registers: Sequence[str]) -> str:
    _check_length((registers[side.index] for side in sides), 2)
    tests = [
        f"({registers[side.index]}{limit})"
        for side in sides
        for limit in (f">={number(side.low)}", f"<={number(side.high)}")
    ]
    return f"({total(tests)}=={len(tests)})"


def _part(part: Part, registers: Sequence[str]) -> str:
    if not isinstance(part, Network | Legendre):
        msg = (
            f"correctionlib cannot hold the boosted trees of this model; {_INSTEAD}, "
            "or fit with --method mlp"
        )
        raise InputError(msg)
    values = [registers[index] for index in part.inputs]
    if isinstance(part, Legendre):
        shape = [order + 1 for order in part.orders]
        _check_length(values, part.coefficients.size // len(values))
        return _series(part.coefficients.reshape(shape), values)
    for layer in part.layers:
        _check_length(values, len(layer.bias))
        sums = (
            weighted(row, values, bias) for row, bias in zip(layer.weights, layer.bias, strict=True)
        )
        values = [_ACTIVATIONS[layer.activation].format(text) for text in sums]
    return values[0]


def _series(coefficients: np.ndarray, x: Sequence[str]) -> str:
    """A Legendre series in powers of its first variable, whose factors are series in the rest."""
    if not x:
        return number(coefficients.item())
    size = len(coefficients)
    powers = np.array(
        [np.pad(legendre.leg2poly(np.eye(size)[k]), (0, size - 1 - k)) for k in range(size)]
    )
    factors = np.tensordot(powers.T, coefficients, axes=1)
    return polynomial([_series(factor, x[1:]) for factor in factors], x[0])
