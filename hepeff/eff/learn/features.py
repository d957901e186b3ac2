"""The feature program of a fit, and the domain in which its model may be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, Self

import numpy as np

from hepeff._arrays import Flags, Floats, Ints, Singles
from hepeff.eff.learn.boost_features import boost_features
from hepeff.eff.learn.corner_features import corner_features
from hepeff.eff.learn.decay_features import RestFrame, decay_families
from hepeff.eff.learn.variable_features import (
    distinct_variables,
    gaussianised,
    half_turns,
    is_cosine,
    shapes_of,
    standardised,
    to_unit_range,
)
from hepeff.eff.recipe import Recipe, Step, run
from hepeff.eff.regions import Interval
from hepeff.eff.statistics import spread_rows

Style = Literal["rich", "plain", "gaussian"]
EXAMPLES = 20_000
CHUNK = 4096


@dataclass(frozen=True)
class Features:
    """A program and the meaning of its registers.

    Attributes
    ----------
    registers, families
        What the learners read, and which of those belong together.
    axes
        The features on which a physicist would cut, as indices into `registers`.
    periodic, cosines
        The axes that are angles over a full turn, and those that run from −1 to 1 beside one.
    variables
        The inputs that are neither constant nor a repeat.
    dimensions, decay_only
        How many numbers determine all features, and whether the daughters' momenta do.
    """

    steps: tuple[Step, ...]
    registers: tuple[int, ...]
    families: Ints
    axes: tuple[int, ...]
    periodic: tuple[int, ...]
    cosines: tuple[int, ...]
    variables: tuple[int, ...]
    domain: tuple[Interval, ...]
    inputs: int
    dimensions: int
    decay_only: bool

    def with_cuts(self, cuts: Sequence[tuple[int, float]]) -> Self:
        """Add one family of features: +1 where a feature is above a cut, and else −1."""
        steps, registers = list(self.steps), list(self.registers)
        for index, cut in cuts:
            above = self.inputs + len(steps)
            steps.append(Step(op="above", args=(self.registers[index],), constants=(cut,)))
            steps.append(Step(op="linear", args=(above,), constants=(-1.0, 2.0)))
            registers.append(above + 1)
        families = np.r_[self.families, [self.families[-1] + 1] * len(cuts)]
        return replace(self, steps=tuple(steps), registers=tuple(registers), families=families)

    def with_boosts(self, original: Floats, identical: Sequence[tuple[int, ...]]) -> Self:
        """Add the family of boost_features.py, given the inputs of the original sample."""
        recipe = Recipe(original[:, spread_rows(original.shape[1], EXAMPLES // 10)])
        for step in self.steps:
            recipe.add(step.op, *step.args, constants=step.constants)
        daughters = sum(map(len, identical))
        frame = RestFrame(recipe, self.inputs - 4 * daughters, daughters)
        family = distinct_variables(recipe, boost_features(frame, list(identical)))
        registers = self.registers + tuple(standardised(recipe, register) for register in family)
        return replace(
            self,
            steps=recipe.steps,
            registers=registers,
            families=np.r_[self.families, np.full(len(family), self.families[-1] + 1)],
            axes=(*self.axes, *range(len(self.registers), len(registers))),
        )

    def __call__(self, inputs: Floats) -> tuple[Singles, Flags]:
        """Return the features of the events, and which of them lie in the domain."""
        x = np.empty((len(self.registers), inputs.shape[1]), np.float32)
        inside = np.empty(inputs.shape[1], bool)
        for start in range(0, inputs.shape[1], CHUNK):
            rows = slice(start, start + CHUNK)
            registers = run(self.steps, inputs[:, rows])
            x[:, rows] = registers[list(self.registers)]
            inside[rows] = np.all([side.contains(registers) for side in self.domain], axis=0)
        return x, inside


def design_features(
    original: Floats, variables: int, identical: Sequence[tuple[int, ...]], style: Style
) -> Features:
    """Choose the features from the inputs of the original sample.

    `identical` holds each daughter once, alone or with its twins; it is empty without a decay.
    """
    # With the extremes among the examples, every range is that of the whole sample.
    ends = [end for x in original[:variables] if np.ptp(x) for end in (x.argmin(), x.argmax())]
    spaced = spread_rows(original.shape[1], EXAMPLES)
    recipe = Recipe(original[:, np.r_[spaced, np.unique(np.array(ends, np.int64))]])
    used = distinct_variables(recipe, list(range(variables)))
    domain = [_range_of(register, original[register]) for register in range(variables)]
    domain += _slanted_sides(recipe, original, used)

    families: list[list[int]] = []
    kept = used
    if identical:
        frame = RestFrame(recipe, variables, sum(map(len, identical)))
        mass = recipe.values[frame.mass_squared]
        domain.append(Interval(index=frame.mass_squared, low=mass.min() / 2, high=mass.max() * 2))
        families = [distinct_variables(recipe, f) for f in decay_families(frame, list(identical))]
        # These would add nothing, and would break a declared symmetry.
        kept = [register for register in used if not frame.determines(register)]
    elif style == "rich" and (corners := corner_features(recipe, used)):
        families = [corners]
    axes = [register for family in reversed(families[:2]) for register in family if identical]
    for register in kept:
        if style == "rich":
            families.append(shapes_of(recipe, register))
        else:
            transform = gaussianised if style == "gaussian" else to_unit_range
            families.append([transform(recipe, register)])
    own = [family[0] for family in families[len(families) - len(kept) :]]
    axes = own + axes
    angles = [u for u, x in zip(own, kept, strict=True) if half_turns(recipe.values[x])[0] == 2]
    cosines = [u for u, x in zip(own, kept, strict=True) if angles and is_cosine(recipe.values[x])]

    chosen = [register for family in families for register in family]
    plain = own if style == "plain" else []
    registers = [r if r in plain else standardised(recipe, r) for r in chosen]
    if not registers:
        # Nothing varies: the learners get one feature that is zero, and fit the mean.
        registers, families = [recipe.affine(0, 0.0)], [[0]]
    return Features(
        recipe.steps,
        tuple(registers),
        np.repeat(np.arange(len(families)), list(map(len, families))),
        tuple(chosen.index(register) for register in axes),
        tuple(chosen.index(register) for register in angles),
        tuple(chosen.index(register) for register in cosines),
        tuple(used),
        tuple(domain),
        len(original),
        len(kept) + max(3 * sum(map(len, identical)) - 7, 0),
        bool(identical) and not kept,
    )


def _range_of(register: int, values: Floats, rank: int = 12) -> Interval:
    """The range of the values, widened by as much as it took the last few to reach its ends."""
    rank = min(rank, len(values) // 4)
    lowest, low, high, highest = np.partition(values, ranks := [0, rank, -1 - rank, -1])[ranks]
    rounding = 1e-6 * max(abs(lowest), abs(highest))
    below, above = (min(gap, (high - low) / 4) + rounding for gap in (low - lowest, highest - high))
    return Interval(index=register, low=lowest - below, high=highest + above)


def _slanted_sides(recipe: Recipe, original: Floats, variables: list[int]) -> list[Interval]:
    """Limits on sums and differences of two variables that leave corners of their box empty."""
    sides = []
    for i, j in combinations(variables[:10], 2):
        scales = 1 / np.ptp(recipe.values[i]), 1 / np.ptp(recipe.values[j])
        for factors in (scales, (scales[0], -scales[1])):
            if np.ptp(factors[0] * recipe.values[i] + factors[1] * recipe.values[j]) < 1.6:
                values = factors[0] * original[i] + factors[1] * original[j]
                sides.append(_range_of(recipe.sum([i, j], factors), values, rank=40))
    return sides
