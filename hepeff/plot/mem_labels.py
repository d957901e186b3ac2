"""Axis labels for parameters of models and for the branches of the matrix-element method."""

import re

from hepeff.plot.labels import axis_label
from hepeff.plot.style import plain_text

_PARTICLES = {"t": "t", "b": "b", "ta": r"\tau", "tau": r"\tau", "w": "W", "z": "Z", "h": "H"}
_PARTICLES |= {"g": "g", "gg": "gg", "a": r"\gamma", "za": r"Z\gamma", "zz": "ZZ", "ww": "WW"}
_PARTICLES |= {"lambda": r"\lambda"}
_SYMBOLS = {"m": "m_{%s}", "w": r"\Gamma_{%s}", "ym": r"m_{%s}^\mathrm{Yukawa}"}
_NAMED = {
    "jet_scale": "Jet energy scale",
    "background_share": "Background share",
    "alpha_s": r"$\alpha_s$",
    **{name: rf"$\{name}$" for name in ("alpha", "beta", "theta", "phi", "xi")},
}

LLR = r"$\ln\,(P_\mathrm{signal}\,/\,P_\mathrm{background})$"
CHI = r"$\chi = \ln\,w_\mathrm{signal}\,/\,\ln\,w_\mathrm{background}$"
_BRANCHES = {
    "llr": LLR,
    "chi": CHI,
    "χ": CHI,
    "discriminant": "Matrix-element discriminant",
    "score": "Classifier score",
    "event_jets": "Number of jets",
    "event_btags": "Number of b-tagged jets",
    "event_ht": r"$H_\mathrm{T}$ [GeV]",
    "event_met": r"$p_\mathrm{T}^\mathrm{miss}$ [GeV]",
}


def parameter_label(name: str) -> str:
    """Text for matplotlib, for the built-in models' and SMEFTsim's names. Others stay as given."""
    lower = name.lower()
    if (mass := re.fullmatch(r"(ym|m|w)([a-z]+)", lower)) and mass[2] in _PARTICLES:
        return f"${_SYMBOLS[mass[1]] % _PARTICLES[mass[2]]}$ [GeV]"
    if (higgs := re.fullmatch(r"(kappa|c)_([a-z]+)(_odd)?", lower)) and higgs[2] in _PARTICLES:
        letter = r"\kappa" if higgs[1] == "kappa" else "c"
        letter = rf"\tilde{{{letter}}}" if higgs[3] else letter
        return f"${letter}_{{{_PARTICLES[higgs[2]]}}}$"
    if wilson := re.fullmatch(r"c([a-z]?[A-Z][A-Za-z0-9]*?)(Re|Im)?", name):
        return f"{wilson[2] or ''} $c_{{{wilson[1]}}}$".strip()
    return _NAMED.get(lower, plain_text(name))


def variable_label(expression: str) -> str:
    """Text for matplotlib, for the branches that hepeff writes. `axis_label` takes the rest."""
    if leading := re.fullmatch(r"event_(jet|lepton)(\d)_(pt|eta)", expression):
        symbol = r"$p_\mathrm{T}$" if leading[3] == "pt" else r"$|\eta|$"
        return f"{symbol} of {leading[1]} {leading[2]}" + " [GeV]" * (leading[3] == "pt")
    if optimal := re.fullmatch(r"\w+?_oo_(\w+)", expression):
        return f"Optimal observable for {parameter_label(optimal[1])}"
    return _BRANCHES.get(expression) or axis_label(expression)
