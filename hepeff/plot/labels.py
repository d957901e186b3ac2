"""Axis labels for the variables that hepeff names itself. Any other name is shown as it is."""

import re
from collections.abc import Mapping

from hepeff.plot.style import plain_text

_ANGLES = {
    "cos_theta_l": r"$\cos\,\theta_l$",
    "cos_theta_k": r"$\cos\,\theta_K$",
    "phi": r"$\phi$ [rad]",
}


def axis_label(variable: str, unit: str | None = None) -> str:
    """Text for matplotlib. `unit`, such as "GeV", is added to masses and to q2 alone."""
    name = variable.removeprefix("decay.")
    if name == "q2":
        return "$q^2$" + (f" [{unit}$^2$]" if unit else "")
    if mass := re.fullmatch(r"m([1-9]{2,9})", name):
        return f"$m_{{{mass[1]}}}$" + (f" [{unit}]" if unit else "")
    return _ANGLES.get(name, plain_text(variable))


def region_label(region: str, labels: Mapping[str, str]) -> str:
    """A slice such as "1 <= q2 < 6" with its variable's label; any other region by its name."""
    if not (match := re.fullmatch(r"(\S+) <= (.+) < (\S+)", region)):
        return plain_text(region[:60])
    low, high = (plain_text(end).replace("-", "−") for end in (match[1], match[3]))
    return f"{low} ≤ {labels.get(match[2]) or axis_label(match[2][:60])} < {high}"
