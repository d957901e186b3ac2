"""Where a source keeps each collection: from its layout and its branches to expressions."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from hepeff.errors import InputError, suggest
from hepeff.ntuple import coordinates, nanoaod
from hepeff.ntuple.source import Source

# The expression of each field, for the objects under one prefix.
Fields = dict[str, str]

PREFIX = "prefix"
_EACH_PREFIX = "{}"


class Kind(NamedTuple):
    prefixes: tuple[str, ...]  # in NanoAOD and Delphes
    needs: tuple[str, ...] = ()
    may_have: tuple[str, ...] = ("where",)
    mass: float | None = None  # in GeV, where the layout stores none


KINDS = {
    "jets": Kind(("Jet",), may_have=("where", "btag")),
    "electrons": Kind(("Electron",), ("charge",), mass=0.000510999),
    "muons": Kind(("Muon",), ("charge",), mass=0.105658376),
    "photons": Kind(("Photon",), mass=0.0),
    "taus": Kind(("Tau",), ("charge",)),
    "met": Kind((*nanoaod.MET_PREFIXES["CHS"], "MissingET"), may_have=()),
    "partons": Kind(("LHEPart",), ("pdgId",)),
    "particles": Kind((), ("pdgId",)),
}
_SYNONYMS = {"e": "energy", "m": "mass", "": PREFIX, "pdgid": "pdgId"}


def by_collection(layout: Mapping[str, str]) -> dict[str, Fields]:
    """A layout's values by collection and field. Unknown and repeated keys are refused."""
    mapped: dict[str, Fields] = {}
    for key, text in layout.items():
        name, _, spelt = key.partition(".")
        if name not in KINDS:
            hint = suggest(name, KINDS) or f"; there are {', '.join(KINDS)}"
            msg = f"layout: {key}: no collection is called {name!r}{hint}"
            raise InputError(msg)
        axes = dict.fromkeys(axis for system in _systems(name) for axis in system)
        known = [PREFIX, *axes, *KINDS[name].needs, *KINDS[name].may_have]
        field = _SYNONYMS.get(spelt.lower(), spelt.lower())
        if field not in known:
            hint = suggest(spelt, known) or f"; there are {', '.join(known)}"
            msg = f"layout: {key}: no field of the {name} is called {spelt!r}{hint}"
            raise InputError(msg)
        if mapped.setdefault(name, {}).setdefault(field, text) != text:
            msg = f"layout: {name}.{field} is both {mapped[name][field]!r} and {text!r}; keep one"
            raise InputError(msg)
    return mapped


def prefixes_of(source: Source, name: str, mapped: Fields) -> list[str]:
    """Those of the layout, or else the usual one; none if the source lacks the collection."""
    if PREFIX in mapped:
        given = [prefix.strip() for prefix in mapped[PREFIX].split(",") if prefix.strip()]
        if not given or len(set(given)) < len(given):
            msg = f"layout: {name}={mapped[PREFIX]} must name one prefix or more, each once"
            raise InputError(msg)
        return given
    if source.lhe is not None and name in ("partons", "particles"):
        return ["Particle"]
    stored = [prefix for prefix in KINDS[name].prefixes if coordinates.with_prefix(source, prefix)]
    if name == "met" and "PuppiMET" in stored and len(stored) > 1:
        is_mapped = coordinates.complete(mapped, coordinates.SYSTEMS_2D) is not None
        stored = [] if is_mapped else _met_of_the_jets(source, stored)
    return stored[:1] or ([""] if mapped else [])


def _met_of_the_jets(source: Source, stored: list[str]) -> list[str]:
    kind = nanoaod.kind_of_jets(source)
    if kind is None:
        msg = (
            f"{source} has {' and '.join(stored)}, and no branch tells whether its jets are PUPPI "
            f"jets, as in Run 3: choose --layout met=PuppiMET if so, else --layout met={stored[0]}"
        )
        raise InputError(msg)
    return [prefix for prefix in nanoaod.MET_PREFIXES[kind] if prefix in stored]


def for_prefix(text: str, prefix: str, prefixes: list[str]) -> str:
    """An expression with `{}` replaced by one of a collection's prefixes."""
    if len(prefixes) > 1 and _EACH_PREFIX not in text:
        for each in prefixes:
            if (general := re.sub(rf"\b{re.escape(each)}(?=[_.:]\D)", _EACH_PREFIX, text)) != text:
                msg = (
                    f"{text!r} would give the value of {each} to all of {', '.join(prefixes)}; "
                    f"write {general!r}, in which {_EACH_PREFIX} stands for each prefix"
                )
                raise InputError(msg)
    return text.replace(_EACH_PREFIX, prefix)


def fields_of(source: Source, name: str, prefix: str, given: Fields) -> Fields:
    """The user's fields, filled up with the branches under `prefix` and the known mass."""
    kind = KINDS[name]
    stored = coordinates.with_prefix(source, prefix) if prefix else {}
    fields = stored | given
    if kind.mass is not None:
        fields.setdefault("mass", repr(kind.mass / source.to_gev))
    system = _system(source, name, fields, given)
    if lacking := [key for key in (*system, *kind.needs) if key not in fields]:
        msg = (
            f"the {name} of {source} lack {', '.join(lacking)}"
            f"{f' under the prefix {prefix!r}' if prefix else ''}; "
            f"say where they are, as in --layout {name}.{lacking[0]}=EXPRESSION"
        )
        raise InputError(msg)
    found = {key: fields[key] for key in (*system, *kind.needs, *kind.may_have) if key in fields}
    if prefix == "Particle" and source.lhe is not None:
        found["identified"] = "Particle_status == 1"
    if prefix == "LHEPart" and "LHEPart_status" in source:
        found["status"] = "LHEPart_status"  # No cut, which would shift the indices into the list.
    if "btag" in found and re.fullmatch(r"[\w/]+\.BTag(Algo|Phys)?", found["btag"]):
        # Each tagger of a Delphes card sets one bit. The first is the default b tagger's.
        found["btag"] = f"({found['btag'].rpartition('/')[2]} & 1) != 0"
    return found


def _systems(name: str) -> list[tuple[str, ...]]:
    return coordinates.SYSTEMS_2D if name == "met" else coordinates.SYSTEMS_4D


def _system(source: Source, name: str, fields: Fields, given: Fields) -> tuple[str, ...]:
    """The coordinates to read. They include all that the user has mapped."""
    axes = {axis for system in _systems(name) for axis in system}
    fitting = [system for system in _systems(name) if given.keys() & axes <= set(system)]
    if not fitting:
        msg = (
            f"layout: the {name} cannot have all of {', '.join(sorted(given.keys() & axes))}; "
            "give pt, eta, phi or px, py, pz, and a mass or an energy"
        )
        raise InputError(msg)

    def merit(system: tuple[str, ...]) -> tuple[Any, ...]:
        texts = [fields[axis] for axis in system if axis in fields]
        return len(texts), sum(text in source.definitions for text in texts)

    return max(fitting, key=merit)
