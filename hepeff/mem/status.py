"""Why an event has no weight, and what stands in its branches instead."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags

# In place of every number that does not exist. As a logarithm it lies below any real weight.
MISSING = -999.0


class Status(IntEnum):
    """The values of the branch ``H_status``."""

    GOOD = 0
    BAD_INPUT = 1  # a momentum is not finite, lies along the beam or exceeds the collision energy
    WRONG_LEPTONS = 2  # too few leptons or photons of the needed charge and flavour
    TOO_FEW_JETS = 3  # more jets are missing than can be integrated over
    NO_SOLUTION = 4  # no point of phase space was found that fits the event, or ln w < -999
    NOT_SELECTED = 5  # the event fails the user's cut, and was not weighed
    NOT_A_NUMBER = 6  # a plug-in, a transfer function or hepeff itself gave NaN or infinity
    IMPRECISE = 7  # there is a weight, but its integral has not reached the precision


def has_weight(status: ArrayLike) -> Flags:
    """Whether the branches of an event with this status hold numbers."""
    return np.isin(status, (Status.GOOD, Status.IMPRECISE))
