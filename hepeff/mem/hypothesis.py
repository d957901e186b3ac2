"""A named set of processes that an event is tested against, and the built-in ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hepeff.errors import InputError, suggest
from hepeff.mem.particles import NEUTRINOS
from hepeff.mem.plugins import load_processes
from hepeff.mem.probing import parameter_notes
from hepeff.mem.process import Preset, Process

# The value of the default PDF set, with which MadWeight's weights are compared.
DEFAULT_ALPHA_S = 0.130

_TOP, _ANTITOP = "(t > w+ b, w+ > l+ vl)", "(t~ > w- b~, w- > l- vl~)"
_HADRONIC_TOP, _HADRONIC_ANTITOP = "(t > w+ b, w+ > j j)", "(t~ > w- b~, w- > j j)"
_DILEPTONIC = (f"{_TOP}, {_ANTITOP}",)
_SEMILEPTONIC = (f"{_TOP}, {_HADRONIC_ANTITOP}", f"{_HADRONIC_TOP}, {_ANTITOP}")
_HIGGS_TO_TWO_LEPTONS = ", h > l+ vl l- vl~ / z a"
_HIGGS_TO_ONE_LEPTON = (", h > l+ vl j j / z a", ", h > l- vl~ j j / z a")
_W_DECAYS = {"w+": "w+ > l+ vl", "w-": "w- > l- vl~"}
_HIGGS_TO_FOUR_LEPTONS = ("g g > h, h > l+ l- l+ l- / a @ higgs",)


def _with_tops(extra: str, decays: Sequence[str], extra_decay: str = "") -> tuple[str, ...]:
    return tuple(f"p p > t t~{extra}, {tops}{extra_decay}" for tops in decays)


def _four_tops(*leptonic: tuple[int, int]) -> tuple[str, ...]:
    """For each given number of top quarks and of antiquarks that decay to a lepton."""

    def decays(tops: int, antitops: int) -> list[str]:
        own = [_TOP] * tops + [_HADRONIC_TOP] * (2 - tops)
        return own + [_ANTITOP] * antitops + [_HADRONIC_ANTITOP] * (2 - antitops)

    return tuple(f"p p > t t t~ t~, {', '.join(decays(*counts))}" for counts in leptonic)


BUILT_IN: dict[str, tuple[str, ...]] = {
    "tt_dilep": _with_tops("", _DILEPTONIC),
    "tt_semilep": _with_tops("", _SEMILEPTONIC),
    "tt_hadronic": (f"p p > t t~, {_HADRONIC_TOP}, {_HADRONIC_ANTITOP}",),
    "tt_dilep_nospin": tuple(f"p p > t{{U}} t~{{U}}, {tops}" for tops in _DILEPTONIC),
    "tt_semilep_nospin": tuple(f"p p > t{{U}} t~{{U}}, {tops}" for tops in _SEMILEPTONIC),
    "tth": _with_tops(" h", _DILEPTONIC, ", h > b b~"),
    "tth_semilep": _with_tops(" h", _SEMILEPTONIC, ", h > b b~"),
    "ttbb": _with_tops(" b b~", _DILEPTONIC),
    "ttbb_semilep": _with_tops(" b b~", _SEMILEPTONIC),
    "ttz": _with_tops(" z", _DILEPTONIC, ", z > b b~"),
    "ttz_semilep": _with_tops(" z", _SEMILEPTONIC, ", z > b b~"),
    "ttz_3l": _with_tops(" z", _SEMILEPTONIC, ", z > l+ l-"),
    "ttz_4l": _with_tops(" z", _DILEPTONIC, ", z > l+ l-"),
    "ttw_2lss": tuple(
        f"p p > t t~ {w}, {tops}, {_W_DECAYS[w]}"
        for w, tops in zip(_W_DECAYS, _SEMILEPTONIC, strict=True)
    ),
    "ttw_3l": tuple(f"p p > t t~ {w}, {_DILEPTONIC[0]}, {x}" for w, x in _W_DECAYS.items()),
    "tth_2lss": tuple(
        f"p p > t t~ h, {tops}{higgs}"
        for tops, higgs in zip(_SEMILEPTONIC, _HIGGS_TO_ONE_LEPTON, strict=True)
    ),
    "tth_3l": _with_tops(" h", _SEMILEPTONIC, _HIGGS_TO_TWO_LEPTONS)
    + tuple(f"p p > t t~ h, {_DILEPTONIC[0]}{higgs}" for higgs in _HIGGS_TO_ONE_LEPTON),
    "tth_4l": _with_tops(" h", _DILEPTONIC, _HIGGS_TO_TWO_LEPTONS),
    "tttt_2lss": _four_tops((2, 0), (0, 2)),
    "tttt_3l": _four_tops((2, 1), (1, 2)),
    "tttt_4l": _four_tops((2, 2)),
    "ww": ("p p > w+ w-, w+ > l+ vl, w- > l- vl~",),
    "wh": tuple(f"p p > {w} h, {decay}, h > b b~" for w, decay in _W_DECAYS.items()),
    "wbb": tuple(f"p p > {w} b b~, {decay}" for w, decay in _W_DECAYS.items()),
    "zh": ("p p > z h, z > l+ l-, h > b b~",),
    "zbb": ("p p > z b b~, z > l+ l-",),
    "tth_cpodd": _with_tops(" h", _DILEPTONIC, ", h > b b~ @ higgs"),
    "h4l": _HIGGS_TO_FOUR_LEPTONS,
    "h4l_cpodd": _HIGGS_TO_FOUR_LEPTONS,
    "zz4l": ("p p > l+ l- l+ l-",),
    # One W is far off shell. If the string named it, a cross section would cut on its mass.
    "hww": ("g g > h, h > l+ vl l- vl~ / z a @ higgs",),
    "htautau": ("g g > h, h > ta+ ta- @ higgs",),
    "ztautau": ("p p > ta+ ta- / h",),
    # Without a peak, so that ditau_mass prefers no mass to its neighbours.
    "tautau": ("p p > ta+ ta- / z h",),
    "haa": ("g g > h, h > a a @ higgs",),
    "aa": ("p p > a a",),
    "aajj": ("p p > a a j j",),
    "bbaa": ("p p > b b~ a a",),
    "vbf_haa": ("p p > h j j QCD=0 HIG=0 HIW=0 $$ w+ w- z, h > a a @ higgs",),
    "hh_bbaa": ("g g > h h, h > b b~, h > a a @ higgs",),
    "thq": tuple(
        f"p p > {t} h j QCD=0 HIG=0 HIW=0 $$ w+ w-, {decay}, h > b b~ @ higgs-no_b_mass"
        for t, decay in (("t", _TOP), ("t~", _ANTITOP))
    ),
}
# The couplings of the model higgs that differ from its defaults.
_PRESETS = {
    "tth_cpodd": {"kappa_t": 0.0, "kappa_t_odd": 1.0, "kappa_g": 0.0},
    "thq": {"ymb": 4.7},
    "h4l_cpodd": {"kappa_z": 0.0, "c_zz_odd": 1.0, "kappa_g": 0.0, "kappa_g_odd": 1.0},
}


@dataclass(frozen=True, init=False)
class Hypothesis:
    """A name for the output branches, and processes whose weights are summed.

    An event is weighed with those processes that its leptons fit, so charge conjugates can
    stand side by side.
    """

    name: str
    processes: tuple[Process, ...]

    def __init__(self, name: str, processes: Process | Sequence[Process]) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name)):
            msg = (
                f"the hypothesis name {name!r:.80} starts branch names, so it must begin with a "
                "letter and hold at most 64 letters, digits and underscores"
            )
            raise InputError(msg)
        listed = tuple(processes) if isinstance(processes, Sequence) else (processes,)
        if not listed or not all(isinstance(process, Process) for process in listed):
            msg = f"the hypothesis {name!r} needs one Process or more; Hypothesis.parse takes text"
            raise InputError(msg)
        if any(process.is_interference for process in listed):
            msg = (
                f"the hypothesis {name!r} restricts a squared order, so its |M|² can be negative "
                "and is no probability: restrict the orders of the amplitude instead"
            )
            raise InputError(msg)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "processes", listed)

    @classmethod
    def parse(
        cls,
        text: str,
        parameters: Mapping[str, float] | None = None,
        *,
        plugins: bool = True,
        **keywords: float,
    ) -> "Hypothesis":
        """From a built-in name, ``NAME=BUILT_IN``, or ``NAME=PROCESS`` with ``;`` between several.

        Parameters
        ----------
        parameters, **keywords
            Those of `Process`, given in either way; but `alpha_s` defaults to 0.130.
        plugins
            Whether the ``@ SOURCE`` of a process may be a plug-in, whose code is run. Switch it off
            for a text that the user has not typed, such as one from a stored file.
        """
        given = dict(parameters or {})
        if twice := given.keys() & keywords.keys():
            msg = f"the parameter {min(twice)} is given twice"
            raise InputError(msg)
        name, equals, definition = (part.strip() for part in text.partition("="))
        if ">" in name or "@" in name:
            msg = f"give the process a name for its branches, as in 'sig={text[:200]}'"
            raise InputError(msg)
        definition = definition if equals else name
        if ">" in definition or "@" in definition:
            strings = tuple(part.strip() for part in definition.split(";") if part.strip())
        elif definition.lower() in BUILT_IN:
            strings = BUILT_IN[definition.lower()]
        else:
            msg = (
                f"{definition[:80]!r} is neither a process such as 'NAME=p p > z h, ...' nor one "
                f"of {', '.join(BUILT_IN)}{suggest(definition[:80], BUILT_IN)}"
            )
            raise InputError(msg)
        if len(strings) > 16:
            msg = f"a hypothesis may sum at most 16 processes, and {name[:80]!r} has {len(strings)}"
            raise InputError(msg)
        if len({"".join(string.split()) for string in strings}) < len(strings):
            msg = f"the hypothesis {name[:80]!r} lists a process twice, which would count it twice"
            raise InputError(msg)
        given |= keywords
        if not any(key.lower() in ("alpha_s", "as") for key in given):
            given["alpha_s"] = Preset(DEFAULT_ALPHA_S)
        presets = _PRESETS.get(definition.lower(), {})
        given |= {k: Preset(x) for k, x in presets.items() if k not in map(str.lower, given)}
        loaded = (load_processes(string, given, plugins) for string in strings)
        return cls(name, [each for processes in loaded for each in processes])

    def replace(self, name: str | None = None, **parameters: float) -> "Hypothesis":
        """The same processes under another name, or with other masses, widths or couplings."""
        changed = self.with_parameters(parameters)
        return Hypothesis(self.name if name is None else name, changed.processes)

    def with_parameters(self, parameters: Mapping[str, float]) -> "Hypothesis":
        """As `replace`, for keys that come from a user: "name" is then no more than a key."""
        processes = [p.replace(**parameters) if parameters else p for p in self.processes]
        return Hypothesis(self.name, processes)

    @property
    def notes(self) -> list[str]:
        """For each parameter that was given, what followed from it, or that it has no effect."""
        return list(
            dict.fromkeys(note for each in self.processes for note in parameter_notes(each))
        )

    @property
    def has_invisible(self) -> bool:
        """Whether a neutrino takes part."""
        legs = (leg for process in self.processes for leg in process.legs)
        return any(abs(pdg) in NEUTRINOS for leg in legs for pdg in leg.pdgs)
