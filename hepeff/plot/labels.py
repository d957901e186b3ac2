"""How a variable is shown: its label, its scales, and the names of its values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hepeff.plot.style import plain_text


@dataclass(frozen=True)
class Axis:
    """How the plots show one variable. Where only the label matters, a plain string will do.

    Attributes
    ----------
    label
        Text for matplotlib, with the unit.
    log_x
        Whether the variable's own axis is logarithmic.
    log_y
        Whether its distributions have a logarithmic axis of events.
    names
        For a category, the text that stands for each value, such as ``{-1: "MagDown"}``.
    """

    label: str = ""
    log_x: bool = False
    log_y: bool = False
    names: Mapping[float, str] = field(default_factory=dict)

    def name_of(self, value: float) -> str:
        """The text for a value, which a file may hold in single precision."""
        named = (text for key, text in self.names.items() if f"{key:.7g}" == f"{value:.7g}")
        return next(named, f"{value:.{15 if value % 1 == 0 else 7}g}".replace("-", "−"))


Label = str | Axis | None
Labels = Mapping[str, str | Axis]

_OWN_NAMES = {
    "cos_theta_l": r"$\cos\,\theta_l$",
    "cos_theta_k": r"$\cos\,\theta_K$",
    "phi": r"$\phi$ [rad]",
    "m_kpi": r"$m(K\pi)$",
    "m_prime": "$m'$",
    "theta_prime": r"$\theta'$",
    # The names that LHCb's tuples and NanoAOD give to counts.
    "nTracks": "Number of tracks",
    "nPVs": "Number of primary vertices",
    "PV_npvs": "Number of primary vertices",
    "nJet": "Number of jets",
    "Polarity": "Magnet polarity",
    "year": "Year",
    "second classifier": "Output of the second classifier",
}
# What the same formats put after the name of a particle, in lower case.
_QUANTITIES = {
    "pt": r"p_\mathrm{T}",
    "p": "p",
    "eta": r"\eta",
    "phi": r"\phi",
    "m": "m",
    "mass": "m",
    "tau": "t",
    "ipchi2_ownpv": r"\chi^2_\mathrm{IP}",
    "fdchi2_ownpv": r"\chi^2_\mathrm{FD}",
    "endvertex_chi2": r"\chi^2_\mathrm{vtx}",
}
_GREEK = ("pi", "mu", "tau", "gamma")
_CHARGES = {"p": "+", "plus": "+", "m": "-", "minus": "-"}


def axis_label(
    variable: str, unit: str | None = None, *, daughters: Sequence[str] = (), power: float = 0
) -> str:
    r"""Text for matplotlib: a symbol for a name that hepeff, LHCb or NanoAOD gives a meaning.

    Any other name is shown as it is. `unit`, such as "GeV", is added to hepeff's own masses and to
    q2, and to another variable if its `power` of the energy is given. With the `daughters`,
    ``decay.m12`` names the first two.

    Examples
    --------
    >>> print(axis_label("B_PT", "GeV", power=1))
    $p_\mathrm{T}(B)$ [GeV]
    >>> print(axis_label("decay.m12^2", "GeV", daughters=["K", "pip", "pim"]))
    $m^2(K \pi^+)$ [GeV$^2$]
    """
    name = variable.removeprefix("decay.")
    quantity = re.fullmatch(rf"(?:([a-z]\w*?)_)?({'|'.join(_QUANTITIES)})", name, re.I | re.A)
    if name == "q2":
        text, power = "$q^2$", 2
    elif mass := re.fullmatch(r"m([1-9]{2,9})(\^2|\*\*2)?", name):
        power, symbol = (2, "m^2") if mass[2] else (1, "m")
        known = [_particle(daughters[int(k) - 1]) for k in mass[1] if int(k) <= len(daughters)]
        is_named = name != variable and len(known) == len(mass[1]) and all(known)
        text = f"${symbol}({' '.join(known)})$" if is_named else f"${symbol}_{{{mass[1]}}}$"
    elif pair := re.fullmatch(r"m\((\w+) (\w+)\)", name, re.ASCII):
        text, power = f"$m({_particle(pair[1])} {_particle(pair[2])})$", 1
    elif name in _OWN_NAMES:
        text = _OWN_NAMES[name]
    elif quantity and quantity[1]:
        text = f"${_QUANTITIES[quantity[2].lower()]}({_particle(quantity[1])})$"
    elif name.lower() in ("pt", "eta", "p"):
        text = f"${_QUANTITIES[name.lower()]}$"
    else:
        text = plain_text(variable)
    if not unit or not power:
        return text
    exponent = "" if power == 1 else "$^2$" if power == 2 else f"$^{{{power:g}}}$"
    return f"{text} [{unit}{exponent}]"


def _particle(prefix: str) -> str:
    """The formula for a prefix such as K, pi1 or mup; empty if it is no plain word."""
    known = rf"({'|'.join(_GREEK)}|[KBDZWHep])({'|'.join(_CHARGES)})?(\d?)"
    if not (parts := re.fullmatch(known, prefix)):
        is_word = re.fullmatch(r"\w+", prefix, re.ASCII)
        return r"\mathrm{" + prefix.replace("_", r"\ ") + "}" if is_word else ""
    letter, charge, number = parts.groups()
    symbol = "\\" * (letter in _GREEK) + letter + (f"^{_CHARGES[charge]}" if charge else "")
    is_neutral_meson = number == "0" and not charge
    return symbol + (f"{'^' if is_neutral_meson else '_'}{number}" if number else "")


def axis_of(variable: str, label: Label) -> Axis:
    """The axis that a caller gave, with the default label unless it has one."""
    axis = label if isinstance(label, Axis) else Axis(label or "")
    return axis if axis.label else replace(axis, label=axis_label(variable[:60]))


def category_label(values: Mapping[str, float], labels: Labels) -> str:
    """Such as "Year = 2016, MagDown": a value that has a name needs no variable before it."""
    axes = ((axis_of(name, labels.get(name)), value) for name, value in values.items())
    return ", ".join(
        axis.name_of(value) if axis.names else f"{axis.label} = {axis.name_of(value)}"
        for axis, value in axes
    )


def region_label(region: str, labels: Labels) -> str:
    """A slice such as "1 <= q2 < 6", or a category, with its labels; any other by its name."""
    number = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?"
    values = [re.fullmatch(rf"(.+) = ({number})", part) for part in region.split(", ")]
    if all(values):
        return category_label({each[1]: float(each[2]) for each in values if each}, labels)
    if not (match := re.fullmatch(r"(\S+) <= (.+) < (\S+)", region)):
        return plain_text(region[:60])
    low, high = (plain_text(end).replace("-", "−") for end in (match[1], match[3]))
    label = axis_of(match[2], labels.get(match[2])).label
    symbol, unit = (
        found.groups() if (found := re.fullmatch(r"(.+) \[(.+)\]", label)) else (label, "")
    )
    if symbol.count("$") % 2:  # The brackets belong to a formula.
        symbol, unit = label, ""
    return f"{low} ≤ {symbol} < {high} {unit}".strip()
