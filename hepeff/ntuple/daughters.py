"""The four-momenta of a decay's daughters, in a tree with one candidate an entry."""

import re
from collections.abc import Sequence

import awkward as ak

from hepeff.errors import InputError, suggest
from hepeff.ntuple import coordinates
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.source import Source


class Daughters:
    """Finds each daughter by the prefix of its branches.

    For the prefix `K`: `K_PX/PY/PZ/PE` (DecayTreeTuple), `K_px/py/pz/E`, `K_pt/eta/phi/mass`,
    a Lorentz vector `K`, or else `K_TRUEP_X/Y/Z/E` (MCDecayTreeTuple). Where a tree has both
    reconstructed and true momenta the reconstructed ones are taken, as they are in data; the
    prefix `K_TRUEP` takes the true ones.
    """

    def __init__(self, source: Source, prefixes: Sequence[str]) -> None:
        if len(set(prefixes)) < len(prefixes):
            msg = f"the daughters {', '.join(prefixes)} name one particle twice"
            raise InputError(msg)
        self._to_gev = source.to_gev
        self._coordinates = {prefix: _find(source, prefix) for prefix in prefixes}

    @property
    def expressions(self) -> list[str]:
        """What it reads."""
        return [text for found in self._coordinates.values() for text in found.values()]

    def read(self, chunk: Chunk) -> dict[str, ak.Array]:
        """`vector` momenta by prefix, converted to GeV if the source is declared to be in MeV."""
        return {
            prefix: coordinates.momenta(
                {key: chunk.column(text) for key, text in found.items()}, self._to_gev
            )
            for prefix, found in self._coordinates.items()
        }


def pdg_code_branch(source: Source, prefix: str) -> str:
    """The branch with a daughter's signed PDG code, in LHCb's, Belle II's or NanoAOD's spelling.

    It is the code assigned in the reconstruction, as in data, unless the tree has only the true
    one or the prefix asks for the true momentum, as `K_TRUEP` does.
    """
    particle = _particle(prefix)
    assigned, true = ("ID", "PDG", "pdgId"), ("TRUEID", "mcPDG")
    endings = (*assigned, *true) if particle == prefix else (*true, *assigned)
    names = [f"{particle.rstrip('_')}_{ending}" for ending in endings]
    if found := [name for name in names if name in source or source.is_blank]:
        return found[0]
    msg = (
        f"the charge of {prefix} is needed, but {source} has none of {', '.join(names)}; "
        f"define {names[0]} as its PDG code, such as 321 for a K+ or -13 for a mu+"
    )
    raise InputError(msg)


def _particle(prefix: str) -> str:
    return re.sub(r"_TRUEP?_?$", "", prefix)


def _find(source: Source, prefix: str) -> dict[str, str]:
    if source.is_blank:
        return dict.fromkeys(coordinates.SYSTEMS_4D[0], "0")
    particle = _particle(prefix)
    candidates = coordinates.with_prefix(source, prefix), coordinates.generated(source, particle)
    measured, true = candidates
    # With measured coordinates that are only incomplete, the true ones would be the wrong ones.
    is_measured = coordinates.complete(measured, [axes[:3] for axes in coordinates.SYSTEMS_4D])
    if system := coordinates.complete(measured if is_measured else true, coordinates.SYSTEMS_4D):
        return system
    if is_measured:
        msg = (
            f"{source} has the momentum of {prefix!r} but neither its energy nor its mass; define "
            f"the mass, as in --branch {particle}_M=VALUE"
        )
        raise InputError(
            msg + f", or take the true one with the prefix {particle}_TRUEP" * bool(true)
        )
    matches = (re.fullmatch(r"(.+)_(?i:px|pt|truep_?x)", name) for name in source.names)
    known = list(dict.fromkeys(match[1] for match in matches if match))
    if partial := [name for found in candidates for name in found.values()]:
        hint = f"; it has only {', '.join(partial)}"
    else:
        listed = f"; its prefixes are {', '.join(known[:20])}" if known else ""
        hint = suggest(particle, set(known) - {particle}) or listed
    msg = (
        f"{source} has no four-momentum for {prefix!r}, which needs {particle}_PX/PY/PZ/PE, "
        f"_TRUEP_X/Y/Z/E, _px/py/pz/E or _pt/eta/phi/mass{hint}"
    )
    raise InputError(msg)
