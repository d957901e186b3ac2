"""The names `decay.m12`, `decay.q2` and so on: variables computed from the daughters."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats
from hepeff.eff.columns import LARGEST, PREFIX
from hepeff.errors import InputError, suggest
from hepeff.kinematics.decay_variables import daughters_in, named_mass
from hepeff.ntuple import Chunk, Daughters, Source

PARENT_MASS = "decay.mass"
_ANGLES = ("cos_theta_l", "cos_theta_k", "phi")


class DecayColumns:
    """The daughters of one source, and what can be computed from them, in the source's unit.

    `decay.m12`, `decay.m134`, ... are the masses of the daughters with those numbers, and
    `decay.mass` that of all. For a kaon, a pion and two leptons there are also `decay.q2`,
    `decay.cos_theta_l`, `decay.cos_theta_k` and `decay.phi`.
    """

    def __init__(self, source: Source, prefixes: Sequence[str]) -> None:
        self.source, self.prefixes = source, tuple(prefixes)
        self.daughters = Daughters(source, prefixes)

    def needs(self, name: str) -> list[str]:
        """The expressions that a name is computed from. Raises InputError for an unknown one."""
        short = name.removeprefix(PREFIX)
        if not self.prefixes:
            msg = f"{name} is computed from the daughters: name them with --decay or --daughters"
            raise InputError(msg)
        if short in _ANGLES and len(self.prefixes) == 4:
            return [*self.daughters.expressions, *self._identities]
        if daughters_in(short, len(self.prefixes)):
            return self.daughters.expressions
        msg = (
            f"no variable {name!r} for the daughters {', '.join(self.prefixes)}: there are masses "
            "such as decay.m12 and decay.mass, and for a kaon, a pion and two leptons decay.q2, "
            f"decay.cos_theta_l, decay.cos_theta_k and decay.phi{suggest(short, _ANGLES)}"
        )
        raise InputError(msg)

    def momenta(self, chunk: Chunk) -> list[Floats]:
        """NaN where the energy is not positive: tuples fill a missing true particle with zeros."""
        read = self.daughters.read(chunk)
        with np.errstate(all="ignore"):
            momenta = [kinematics.as_array(read[p]) / self.source.to_gev for p in self.prefixes]
        for daughter in momenta:
            daughter[daughter[:, 0] <= 0] = np.nan
        return momenta

    def fault(self, chunk: Chunk) -> tuple[str, float, str] | None:
        """If a daughter is unusable in the chunk's first entry: a branch, its value, and a cut."""
        for prefix, daughter in zip(self.prefixes, self.momenta(chunk), strict=True):
            branches = Daughters(self.source, [prefix]).expressions
            values = {branch: float(chunk.column(branch)[0]) for branch in branches}
            for branch, value in values.items():
                if not abs(value) < LARGEST:
                    return branch, value, f"abs({branch}) < {LARGEST:g}"
            if np.isnan(daughter[0, 0]):
                return branches[-1], values[branches[-1]], f"{branches[-1]} > 0"
        return None

    def compute(self, name: str, momenta: Sequence[Floats], chunk: Chunk) -> Floats:
        short = name.removeprefix(PREFIX)
        with np.errstate(all="ignore"):
            if short not in _ANGLES:
                return named_mass(short, momenta)
            # Tuples differ in whether `muplus` holds the mu- of a conjugate decay; its ID tells.
            kaon_id, lepton_id = map(chunk.column, self._identities)
            kaon, pion, first, second = momenta
            positive = (lepton_id < 0)[:, None]
            plus, minus = np.where(positive, first, second), np.where(positive, second, first)
            return kinematics.angular_variables(kaon, pion, plus, minus, kaon_id < 0)[short]

    @cached_property
    def _identities(self) -> list[str]:
        """The branches with the PDG codes of the kaon and of the first lepton."""
        found = []
        for prefix in self.prefixes[0], self.prefixes[2]:
            stem = re.sub("_TRUEP?$", "", prefix)
            names = [f"{stem}_{ending}" for ending in ("ID", "TRUEID", "pdgId")]
            present = [name for name in names if name in self.source or self.source.is_blank]
            if not present:
                msg = (
                    f"the angles need the charge of {prefix}, but {self.source} has none of "
                    f"{', '.join(names)}; define {names[0]} as its PDG code, such as 321 for a K+ "
                    "or -13 for a mu+"
                )
                raise InputError(msg)
            found.append(present[0])
        return found
