"""What the parts of a detector model have in common."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from hepeff._arrays import Floats

# A curve in `pt_coordinate` stays constant outside this range, in GeV.
PT_RANGE = (15.0, 400.0)

Coefficient = Annotated[float, Field(gt=-50, lt=50)]
Positive = Annotated[float, Field(gt=0, lt=1e4)]


class Part(BaseModel):
    """A record that checks its values, and can be compared and hashed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def pt_coordinate(pt: ArrayLike, pt_range: tuple[float, float] = PT_RANGE) -> Floats:
    """Map ln pT from `pt_range` onto [−1, 1], and clip it there."""
    low, high = pt_range
    return np.asarray(2 * np.log(np.clip(pt, low, high) / low) / np.log(high / low) - 1)
