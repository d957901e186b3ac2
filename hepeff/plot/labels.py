"""Axis labels for the variables that hepeff names itself. Any other name is shown as it is."""

import re

from hepeff.plot.style import plain_text

_ANGLES = {
    "cos_theta_l": r"$\cos\,\theta_l$",
    "cos_theta_k": r"$\cos\,\theta_K$",
    "phi": r"$\phi$",
}


def axis_label(variable: str, unit: str | None = None) -> str:
    """Text for matplotlib. `unit`, such as "GeV", is added to masses and to q2 alone."""
    name = variable.removeprefix("decay.")
    if name == "q2":
        return "$q^2$" + (f" [{unit}$^2$]" if unit else "")
    if mass := re.fullmatch(r"m([1-9]{2,9})", name):
        return f"$m_{{{mass[1]}}}$" + (f" [{unit}]" if unit else "")
    return _ANGLES.get(name, plain_text(variable))
