"""How a variation moves an efficiency: it shifts ln ε, logit(ε / ceiling), or ε itself."""

from typing import Literal

import numpy as np

from hepeff._arrays import Floats

Link = Literal["log", "logit", "identity"]


def shifted(link: Link, ceiling: float, eff: Floats, shifts: Floats | float) -> Floats:
    """The efficiency after a shift, between 0 and the ceiling."""
    if link == "logit":
        odds = eff * np.exp(np.clip(shifts, -300, 300))
        return ceiling * odds / (odds + np.maximum(ceiling - eff, 1e-300))
    return np.clip(eff * np.exp(shifts) if link == "log" else eff + shifts, 0.0, ceiling)


def slope(link: Link, ceiling: float, eff: Floats) -> Floats:
    """The derivative of the efficiency by the shift."""
    if link == "logit":
        return eff * (1 - eff / ceiling)
    return eff if link == "log" else np.ones_like(eff)


def error(link: Link, ceiling: float, eff: Floats, sigma: Floats) -> Floats:
    """The error of the efficiency from that of the shift."""
    linear = sigma * slope(link, ceiling, eff)
    if link != "logit":
        return linear
    # Up to sigma = 1, eff ± error stays between 0 and the ceiling by itself.
    return np.minimum(linear, np.minimum(eff, ceiling - eff))
