"""The groups of options that the `mem` commands share.

An option that is left out stays None here, so that its default can follow the kind of input.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import click

from hepeff.cli import options
from hepeff.cli.types import Context, Parameter
from hepeff.errors import InputError

_POSITIVE = click.FloatRange(0, min_open=True)
_NOT_NEGATIVE = click.FloatRange(0)
_MAX_GRID_POINTS = 200


def _number(text: str, what: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        msg = f"{text!r} in {what!r} is not a number"
        raise click.BadParameter(msg)
    return value


class Numbers(click.ParamType):  # type: ignore[type-arg]
    """`1,2,4`, or `START:STOP:STEP` with both ends, as a tuple."""

    name = "A,B,..."

    def convert(self, value: Any, param: Parameter, ctx: Context) -> tuple[float, ...]:
        if not isinstance(value, str):
            return tuple(value)
        if ":" not in value:
            values = [_number(part, value) for part in value.split(",") if part.strip()]
        else:
            start, stop, *step = (_number(part, value) for part in value.split(":"))
            if len(step) != 1 or step[0] <= 0 or stop < start:
                self.fail(f"{value!r} is not START:STOP:STEP, such as 169:177:2", param, ctx)
            steps = int(min((stop - start) / step[0] + 1e-9, _MAX_GRID_POINTS))
            values = [float(f"{start + i * step[0]:.12g}") for i in range(steps + 1)]
        if len(values) > _MAX_GRID_POINTS:
            self.fail(f"{value[:80]!r} has more than {_MAX_GRID_POINTS} values", param, ctx)
        return tuple(values)


class _Scale(click.ParamType):  # type: ignore[type-arg]
    name = "GEV|NAME"

    def convert(self, value: Any, param: Parameter, ctx: Context) -> float | str:
        return value if str(value)[:1].isalpha() else _number(value, value)


def _group(
    keyword: str, build: Callable[[dict[str, Any]], Any], declared: Mapping[str, dict[str, Any]]
) -> options.Decorator:
    """Add the `declared` options, and pass on `keyword=build(those that were given)`."""
    names = [flag.removeprefix("--").replace("-", "_") for flag in declared]

    def decorate(function: options.Callback) -> options.Callback:
        @functools.wraps(function)
        def with_group(**values: Any) -> Any:
            given = {name: value for name in names if (value := values.pop(name)) not in (None, ())}
            return function(**{keyword: build(given)}, **values)

        decorated: options.Callback = with_group
        for flag, attributes in reversed(list(declared.items())):
            decorated = click.option(flag, **attributes)(decorated)
        return decorated

    return decorate


def _option(kind: Any, metavar: str | None, help: str, default: Any = None, **more: Any) -> Any:
    shown = "" if default is None else f"  [default: {default}]"
    return {"type": kind, "metavar": metavar, "help": help + shown, **more}


_HYPOTHESES = {
    "--hypothesis": _option(
        str,
        "NAME[=PROCESS]",
        "A built-in such as tth or ttbb (`hepeff mem describe` lists them), or "
        "'NAME=p p > z h, z > mu+ mu-, h > b b~'; for a plug-in, end that with "
        "'@ FILE.py:FUNCTION' or '@ FOLDER'. Repeat it, with the signal first.",
        multiple=True,
    ),
    "--parameter": _option(
        options.Assignment(),
        "[NAME.]KEY=VALUE",
        "A mass, width or coupling such as mt=172.5, for all hypotheses or one. May be repeated.",
        multiple=True,
    ),
    "--alpha-s": _option(_POSITIVE, "X", "The strong coupling at a fixed scale.", "0.130"),
    "--scale": _option(
        _Scale(),
        None,
        "The scale in GeV, or a dynamical one with which alpha_s runs: partonic_energy, ht, "
        "half_ht, half_hard_ht or mean_hard_mt.",
        91.188,
    ),
    "--pdf": _option(
        str, "SET[/MEMBER]", "An LHAPDF6 set in LHAPDF_DATA_PATH.", "NNPDF23_lo_as_0130_qed"
    ),
    "--sqrt-s": _option(
        click.FloatRange(100), "GEV", "The collision energy in GeV.", "the LHE file's, or 13000"
    ),
    "--seed": _option(click.IntRange(0, 2**31 - 1), "N", "Random seed.", 0),
}
_RECOIL = {
    "--recoil": _option(
        options.Choice(["none", "met"]),
        None,
        "none: the total pT is zero. met: the missing momentum measures it.",
        "none for LHE input with a neutrino, else met",
    ),
    "--met-resolution": _option(_POSITIVE, "GEV", "Of each component, for --recoil met.", 25),
}
_WEIGHING = {
    "--transfer": _option(
        str,
        "SPEC",
        "gaussian:0.15 (the paper's), normalised-gaussian:0.15, delphes-cms, or a file from "
        "`hepeff mem fit-transfer`.",
        "gaussian:0.15 for LHE input, else delphes-cms",
    ),
    "--precision": _option(float, "X", "The relative error of an integral.", 0.03),
    "--budget": _option(
        click.IntRange(1), "N", "The most evaluations of an NLopt algorithm.", 5000
    ),
}
_METHOD = {
    "--method": _option(
        options.Choice(["maximise", "integrate"]), None, "How to get a weight.", "maximise"
    ),
    "--optimizer": _option(
        str.upper,
        "NAME",
        "The paper's plain procedure with this NLopt algorithm, as GN_DIRECT_L_RAND.",
    ),
}


def _physics(given: dict[str, Any]) -> Any:
    from hepeff.workflows.mem.request import Physics

    parameters = {key: _number(text, f"{key}={text}") for key, text in given.pop("parameter", ())}
    if "alpha_s" in given:
        parameters["alpha_s"] = given.pop("alpha_s")
    if "alpha_s" in parameters and isinstance(given.get("scale"), str):
        msg = "with a dynamical --scale, alpha_s runs as in the PDF set: drop one of the two"
        raise InputError(msg)
    hypotheses = [
        part.strip()
        for text in given.pop("hypothesis", ())
        for part in ([text] if ">" in text or "@" in text else text.split(","))
    ]
    return Physics(hypotheses, parameters, given)


_RATES = {
    "--transfer": _option(str, "SPEC", "Cut on jets smeared by this transfer function.", "none"),
    "--precision": _option(float, "X", "The relative error.", 0.003),
}
physics_of_rates = _group("physics", _physics, _HYPOTHESES | _RATES)
physics_of_mappings = _group("physics", _physics, _HYPOTHESES | _RECOIL)
physics_of_scan = _group("physics", _physics, _HYPOTHESES | _WEIGHING | _RECOIL)
physics_of_run = _group("physics", _physics, _HYPOTHESES | _METHOD | _WEIGHING | _RECOIL)


def _cuts(remark: str = "") -> dict[str, Any]:
    return {
        f"--{kind}-{cut}": _option(
            _NOT_NEGATIVE, unit, f"{words} of a {kind}.", f"{default}{remark}"
        )
        for kind, pt in (("jet", 20), ("lepton", 10), ("photon", 20))
        for cut, unit, words, default in (
            ("pt-min", "GEV", "The least pT", pt),
            ("eta-max", "X", "The largest |eta|", 2.5),
        )
    }


visible_cuts = _group(
    "cuts",
    dict,
    {
        **_cuts(),
        "--overlap": _option(_NOT_NEGATIVE, "DR", "The least delta R of a jet and a lepton.", 0.4),
        "--jet-separation": _option(_NOT_NEGATIVE, "DR", "Likewise, of two jets.", 0.4),
        "--lepton-separation": _option(_NOT_NEGATIVE, "DR", "Likewise, of two leptons.", 0),
        "--lepton-mass-min": _option(_NOT_NEGATIVE, "GEV", "The least mass of two leptons.", 0),
        "--widths": _option(_POSITIVE, "N", "Resonances lie within this many widths.", 15),
        "--rapidity": _option(bool, "BOOL", "Cut on rapidity, as MadGraph, not eta.", "false"),
    },
)

_IDS = {
    f"--{kind}-id": _option(
        str, "EXPR", f"Which {kind}s count; 1 takes all.", "NanoAOD's usual ID, if stored"
    )
    for kind in ("jet", "electron", "muon")
}
_EVENTS = {
    "--smear": _option(
        click.FloatRange(0, 1, max_open=True),
        "X",
        "Smear the quark energies of LHE input, as 0.15.",
    ),
    "--btag": _option(
        str, "EXPR", "Which jets are tagged, as 'Jet_btagDeepFlavB>0.3'.", "Jet_btag, if stored"
    ),
    **_cuts("; none for LHE"),
    "--overlap": _option(
        _NOT_NEGATIVE, "DR", "Drop jets this close to a lepton.", "0.4; none for LHE"
    ),
    **_IDS,
    "--cut": _option(str, "EXPR", "Weigh only the events that pass; the others get status 5."),
    "--min-jets": _option(click.IntRange(0), "N", "Likewise, with this many selected jets."),
    "--min-btags": _option(click.IntRange(0), "N", "Likewise, with this many of them tagged."),
}


def _events(given: dict[str, Any]) -> Any:
    from hepeff.mem.events.options import EventOptions

    return EventOptions(**given)


events = _group("events", _events, _EVENTS)

yields = _group(
    "yields",
    dict,
    {
        "--signal-cross-section": _option(
            _POSITIVE, "FB", "For the significance.", "13.45 for tth"
        ),
        "--background-cross-section": _option(_POSITIVE, "FB", "Likewise.", "723.62 for ttbb"),
        "--signal-efficiency": _option(
            _POSITIVE, "X", "To reach the weighed events.", "0.025 for tth, else 1"
        ),
        "--background-efficiency": _option(_POSITIVE, "X", "Likewise.", "0.025 for ttbb, else 1"),
        "--luminosity": _option(_POSITIVE, "1/FB", "The integrated luminosity.", 1),
    },
)
