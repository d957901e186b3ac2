"""A model, or a binned map of one, as correctionlib JSON of schema version 2."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from hepeff import __version__
from hepeff.eff.categories import Categories
from hepeff.eff.export.maps import EfficiencyMap, with_rounding
from hepeff.eff.export.steps import between, input_names, number, polynomial, spell, total, weighted
from hepeff.eff.model import Model
from hepeff.eff.parts import Legendre, Network, Part
from hepeff.eff.prediction import Status
from hepeff.eff.recipe import Step
from hepeff.eff.regions import Interval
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
    given = [f"x[{index}]" for index in range(len(names))]
    vetoes: list[str] = []
    if declared := model.declared:
        computed = _unroll(declared.steps, given)
        given, vetoes = ([computed[r] for r in rs] for rs in (declared.handed_on, declared.vetoed))
    registers = _unroll(model.features, given)
    parts = [_part(part, registers) for member in model.members for part in member.parts]
    score = f"{total(parts)}/{len(model.members)}"
    seen, offset, scale = _categories(model.categories, registers)

    # A formula has no variables of its own, so a transform hands on one number in an input that is
    # not needed any more. Where the fit does not apply, a mark that says why replaces the score.
    free = [index for index in range(len(names)) if f"x[{index}]" not in offset + scale]
    if not free:
        msg = f"a model of categories alone is a table; {_INSTEAD}"
        raise InputError(msg)
    carrier = f"x[{free[0]}]"
    boxes = ["*".join([_inside(h.sides, registers), *between(h, registers)]) for h in model.holes]
    boxes.append(f"(1-{_inside(model.domain, registers)}*{seen})")
    for mark, box in enumerate(boxes + vetoes, 1):
        score = f"max({score},{number(mark * _MARK)}*(2*{box}-1))"
    *in_holes, outside = (f"({carrier}=={number(k * _MARK)})" for k in range(1, len(boxes) + 1))
    eff = _unroll(model.calibration, [carrier])[-1]
    if model.link == "logit" and model.categories:
        ceiling, odds = number(model.ceiling), f"({eff}*exp({offset}))"
        eff = f"({ceiling}*{odds}/({odds}+max({ceiling}-{eff},1e-300)))"
    eff = f"min({scale}*{eff},{number(min(model.highest, 1e30))})*({carrier}<{number(_MARK)})"
    fixed = weighted([hole.eff for hole in model.holes], in_holes)
    data = {
        "nodetype": "transform",
        "input": names[free[0]],
        "rule": _formula(_checked(score), names),
        "content": _formula(
            _checked(f"({eff}+{scale}*{fixed})*(1-{outside})/(1-{outside})"), names
        ),
    }
    return _correction_set(model.absolute, names, {"eff": data})


def _categories(categories: Categories | None, registers: Sequence[str]) -> tuple[str, str, str]:
    """Formulas for whether the fit saw an event's values, and for its cell's offset and scale."""
    if categories is None:
        return "1", "0", "1"

    def equals(index: int, value: float) -> str:
        if value % 1 == 0:
            return f"({registers[index]}=={number(value)})"
        return f"(abs({registers[index]}-{number(value)})<={number(abs(value) * 2.0**-24)})"

    indices = [levels.index for levels in categories.crossed]
    cells = ["*".join(["1", *map(equals, indices, cell.values)]) for cell in categories.cells]
    others = [total([equals(o.index, value) for value in o.values]) for o in categories.others]
    return (
        "*".join([total(cells), *others]),
        weighted([cell.offset for cell in categories.cells], cells),
        weighted([cell.scale for cell in categories.cells], cells),
    )


def map_to_correctionlib(binned: EfficiencyMap) -> str:
    """Return a set with the corrections `eff`, `eff_err` and `status`, as those of a model.

    Beyond the bins `eff` is that of the nearest one, with an error of 100% or more and status 2. A
    bin without events holds 0, also with status 2.
    """
    names = list(binned.eff.axes.name)
    edges = [
        [edge if np.isfinite(edge) else f"{edge:+}" for edge in with_rounding(axis.edges).tolist()]
        for axis in binned.eff.axes
    ]
    eff = binned.eff.values()
    contents = {
        "eff": (eff, "clamp"),
        "eff_err": (np.sqrt(binned.eff.variances()), float(eff.max())),
        "status": (binned.status.astype(float), float(Status.OUTSIDE)),
    }
    binning = {"nodetype": "multibinning", "inputs": names, "edges": edges}
    nodes = {
        key: binning | {"content": values.ravel().tolist(), "flow": flow}
        for key, (values, flow) in contents.items()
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
