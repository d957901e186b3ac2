"""The instructions into which a model is translated for its evaluation."""

from enum import IntEnum
from typing import NamedTuple


class Code(IntEnum):
    """What an instruction does. Those up to SELECT are the operations of a `Step`."""

    LINEAR = 0
    PRODUCT = 1
    RATIO = 2
    MIN = 3
    MAX = 4
    SQRT = 5
    LOG = 6
    COS = 7
    SIN = 8
    ABOVE = 9
    CLIP = 10
    POLYNOMIAL = 11
    INTERPOLATE = 12
    EXP = 13
    LOGISTIC = 14
    DIVIDE = 15
    POWER = 16
    LN = 17
    ATAN2 = 18
    LESS = 19
    LESS_EQUAL = 20
    SELECT = 21
    #: x0 x1 + x2 x3 + ...
    DOT = 22
    #: A layer of `size` units. Each has a bias and then its weights among the constants.
    DENSE = 23
    #: The same in single precision, on units of their own; TO_SINGLE and TO_DOUBLE copy units over.
    DENSE_SINGLE = 24
    TO_SINGLE = 25
    TO_DOUBLE = 26
    #: `size` trees: their features are the arguments, and thresholds and leaves the constants.
    TREES = 27


class Row(NamedTuple):
    """One instruction, which fills `size` units from `target` on.

    `option` is the place of a layer's activation in `ACTIVATIONS`, or the depth of trees. It has so
    many `args` from the place `arg` on in the list of all arguments, and likewise `constants`.
    """

    code: int
    target: int
    size: int
    option: int
    arg: int
    args: int
    constant: int
    constants: int


ACTIVATIONS = ("linear", "tanh", "hyperbola", "square")
