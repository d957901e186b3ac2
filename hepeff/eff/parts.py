"""The functions that a model is made of: dense networks, boosted trees and Legendre series.

Each maps the registers of the feature program, shape (registers, events), to an array
(outputs, events).
"""

from functools import cached_property
from math import prod
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from pydantic import Field, model_validator

from hepeff._arrays import Floats
from hepeff.eff.stored import MAX_WIDTH, Matrix, Register, RegisterMatrix, Stored, Vector, require

Activation = Literal["linear", "tanh", "hyperbola", "square"]
Registers = Annotated[tuple[Register, ...], Field(min_length=1, fail_fast=True)]

_CACHED_VALUES = 1 << 15


def activate(z: NDArray[Any], activation: Activation) -> NDArray[Any]:
    """Apply an activation in place. ``hyperbola`` is sqrt(1 + z²), a rounded |z|."""
    if activation == "tanh":
        np.tanh(z, out=z)
    elif activation == "hyperbola":
        z *= z
        z += 1
        np.sqrt(z, out=z)
    elif activation == "square":
        z *= z
    return z


class Layer(Stored):
    """activation(weights @ inputs + bias), with one row of weights for each output."""

    weights: Matrix
    bias: Vector
    activation: Activation


class Network(Stored):
    """Dense layers, of which the first reads the registers `inputs`.

    `single` allows single precision, which is twice as fast and ample for an uncertainty.
    """

    kind: Literal["network"] = "network"
    inputs: Registers
    layers: tuple[Layer, ...] = Field(min_length=1, max_length=16, fail_fast=True)
    single: bool = False

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        width = len(self.inputs)
        for layer in self.layers:
            require(layer.weights.shape == (len(layer.bias), width), "the layers do not connect")
            width = len(layer.bias)
            require(width <= MAX_WIDTH, f"a layer has more than {MAX_WIDTH} neurons")
        return self

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].bias)

    def __call__(self, registers: Floats) -> Floats:
        inputs = registers[list(self.inputs)]
        # In pieces whose widest layer stays in the cache.
        size = 256 * max(_CACHED_VALUES // 256 // max(len(layer.bias) for layer in self.layers), 1)
        starts = range(0, max(inputs.shape[1], 1), size)
        return np.hstack([self._forward(inputs[:, start : start + size]) for start in starts])

    def _forward(self, values: Floats) -> Floats:
        for layer in self.layers:
            values = layer.weights @ values
            values += layer.bias[:, None]
            activate(values, layer.activation)
        return values


class Trees(Stored):
    """A sum of complete binary trees of one depth, one tree to a row.

    From node i an event goes to node 2i + 1 if its register `features[tree, i]` is below
    `thresholds[tree, i]`, and else to 2i + 2. The leaves follow the last inner node.
    """

    kind: Literal["trees"] = "trees"
    features: RegisterMatrix
    thresholds: Matrix
    leaves: Matrix

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        trees, nodes = self.features.shape
        shapes = (self.thresholds.shape, self.leaves.shape)
        complete = shapes == ((trees, nodes), (trees, nodes + 1)) and not nodes & (nodes + 1)
        require(complete, "the trees are not complete binary trees of one depth")
        return self

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return tuple(np.unique(self.features).tolist())

    @property
    def outputs(self) -> int:
        return 1

    def __call__(self, registers: Floats) -> Floats:
        from hepeff.eff.tree_kernel import add_leaves  # numba is slow to import.

        total = np.zeros((1, registers.shape[1]))
        depth = self.features.shape[1].bit_length()
        add_leaves(registers, self.features, self.thresholds, self.leaves, depth, total[0])
        return total


class Legendre(Stored):
    """Sums of c[k, l, ...] P_k(x0) P_l(x1) ..., over registers that lie in [−1, 1].

    Each row of `coefficients` is one output, with the last index running fastest.
    """

    kind: Literal["legendre"] = "legendre"
    inputs: Registers
    orders: tuple[Annotated[int, Field(ge=0, le=32)], ...] = Field(max_length=16, fail_fast=True)
    coefficients: Matrix

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        terms = prod(order + 1 for order in self.orders)
        matching = len(self.orders) == len(self.inputs) and self.coefficients.shape[1] == terms
        require(matching, "the orders do not match the inputs and coefficients")
        require(terms <= MAX_WIDTH and self.outputs <= 256, "too many terms or outputs")
        return self

    @property
    def outputs(self) -> int:
        return len(self.coefficients)

    def __call__(self, registers: Floats) -> Floats:
        left, right = legendre_halves(registers[list(self.inputs)], self.orders)
        partial = self.coefficients.reshape(-1, len(right)) @ right
        return np.einsum("oln,ln->on", partial.reshape(self.outputs, len(left), -1), left)


def legendre_halves(x: NDArray[Any], orders: tuple[int, ...]) -> list[NDArray[Any]]:
    """The products of polynomials in the first and in the last variables, each (terms, events).

    Every term of the series is one of the first times one of the second.
    """
    halves = [np.ones((1, x.shape[1]), x.dtype)] * 2
    for index, (row, order) in enumerate(zip(x, orders, strict=True)):
        half = index >= len(orders) // 2
        halves[half] = (halves[half][:, None] * legvander(row, order).T).reshape(-1, len(row))
    return halves


Part = Annotated[Network | Trees | Legendre, Field(discriminator="kind")]
