"""Declared symmetries, imposed by folding: all images of an event become one and the same point.

The learner sees only that point, so the model is exactly symmetric and every event counts for all
its images. The point chosen is the image that lies furthest along a fixed direction. For
reflections these points fill a wedge with flat sides, such as phi >= 0 or s13 >= s23.
"""

import re
from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.formulas import NoStepsError, columns_in, write_formula
from hepeff.eff.recipe import Recipe
from hepeff.errors import InputError, suggest
from hepeff.expressions import Expression, parse

# Those of a cube. A symmetry that never comes back to the start, like x -> x + 1, reaches this.
MOST_IMAGES = 48
# Each further variable counts so much less in the direction, and in effect only breaks ties.
_TIE_BREAK = 1e-3
# A comma or semicolon between two rules, and not between the arguments of a function.
_SEPARATOR = re.compile(r"[,;](?![^()]*\))")
_FORMS = "write 'phi -> -phi', 's13 <-> s23', or 'x -> -x, y -> 1 - y' for two changes at once"

#: The formula for each variable that a symmetry changes, by the variable's index.
Symmetry = dict[int, Expression]


def parse_symmetry(text: str, variables: Sequence[str]) -> Symmetry:
    """Read rules such as ``cos_theta_l -> -cos_theta_l, phi -> pi - phi``."""
    indices = {name: index for index, name in enumerate(variables)}
    unspaced = {"".join(name.split()): name for name in variables}

    def variable(name: str) -> str:
        if (known := unspaced.get("".join(name.split()))) is None:
            msg = (
                f"the symmetry {text!r} names {name.strip()!r}, which is not one of the "
                f"variables{suggest(name.strip(), variables)}"
            )
            raise InputError(msg)
        return known

    rules: list[tuple[str, Expression]] = []
    for rule in _SEPARATOR.split(text):
        left, arrow, right = rule.partition("<->" if "<->" in rule else "->")
        if not arrow:
            msg = f"cannot read the symmetry {text!r}: {_FORMS}"
            raise InputError(msg)
        if arrow == "->":
            rules.append((variable(left), parse(right)))
        else:
            first, second = variable(left), variable(right)
            rules += [(first, parse(f"`{second}`")), (second, parse(f"`{first}`"))]
    for _, formula in rules:
        for name in columns_in(formula, indices):
            variable(name)
    if len(dict(rules)) < len(rules):
        msg = f"the symmetry {text!r} changes a variable twice; declare each symmetry by itself"
        raise InputError(msg)
    return {indices[name]: formula for name, formula in rules}


def fold(recipe: Recipe, texts: Sequence[str], variables: Sequence[str]) -> list[int]:
    """Append the steps that fold the variables, the first registers; return where they then are."""
    start = list(range(len(variables)))
    symmetries = {text: parse_symmetry(text, variables) for text in texts}
    moved = sorted({index for symmetry in symmetries.values() for index in symmetry})
    widths = [np.ptp(recipe.values[index]) or 1.0 for index in moved]
    direction = _TIE_BREAK ** np.arange(len(moved)) / widths

    def reach(point: list[int]) -> int:
        return recipe.sum([point[index] for index in moved], direction.tolist())

    best = start
    for path in _paths(np.array(recipe.values[: len(start)]), symmetries, variables):
        point = start
        for text in path:
            point = _image(recipe, point, symmetries[text], variables)
        if len(moved) == 1:
            best = [
                a if a == b else recipe.add("max", a, b) for a, b in zip(best, point, strict=True)
            ]
        else:
            further = recipe.add("less", reach(best), reach(point))
            pairs = zip(best, point, strict=True)
            best = [a if a == b else recipe.add("select", further, b, a) for a, b in pairs]
    return best


def _image(
    recipe: Recipe, point: list[int], symmetry: Symmetry, variables: Sequence[str]
) -> list[int]:
    registers = dict(zip(variables, point, strict=True))
    return [
        write_formula(recipe, symmetry[index], registers) if index in symmetry else register
        for index, register in enumerate(point)
    ]


def _paths(
    examples: Floats, symmetries: dict[str, Symmetry], variables: Sequence[str]
) -> list[tuple[str, ...]]:
    """For each element of the group but the identity, symmetries that give it one after another."""
    recipe = Recipe(examples[:, :500])
    tolerance = 1e-6 * np.abs(examples).max(axis=1, keepdims=True)
    found: list[tuple[tuple[str, ...], list[int]]] = [((), list(range(len(variables))))]

    def values(point: list[int]) -> Floats:
        return np.array([recipe.values[register] for register in point])

    for path, point in found:
        for text, symmetry in symmetries.items():
            try:
                image = _image(recipe, point, symmetry, variables)
                back = _image(recipe, image, symmetry, variables)
            except NoStepsError:
                msg = f"the symmetry {text!r} may use only arithmetic and elementary functions"
                raise InputError(msg) from None
            collapses = path == () and np.all(np.abs(values(back) - values(image)) <= tolerance)
            if collapses or len(found) > MOST_IMAGES or not np.isfinite(values(image)).all():
                msg = (
                    f"{text!r} is no symmetry that can be imposed: it must move events, and the "
                    f"symmetries together must give each at most {MOST_IMAGES} images; {_FORMS}"
                )
                raise InputError(msg)
            if not any(np.all(np.abs(values(image) - values(p)) <= tolerance) for _, p in found):
                found.append(((*path, text), image))
    return [path for path, _ in found[1:]]
