"""Jets, leptons and missing momentum, from NanoAOD, Delphes, LHE or any mapped layout."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from hepeff.errors import InputError, suggest
from hepeff.expressions import Value
from hepeff.kinematics.records import LARGEST_MEDIAN_PT
from hepeff.ntuple import coordinates
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.source import Source


class _Kind(NamedTuple):
    prefixes: tuple[str, ...]  # in NanoAOD and Delphes
    needs: tuple[str, ...] = ()
    mass: float | None = None  # in GeV, where the layout stores none


_KINDS = {
    "jets": _Kind(("Jet",)),
    "electrons": _Kind(("Electron",), ("charge",), 0.000510999),
    "muons": _Kind(("Muon",), ("charge",), 0.105658376),
    "photons": _Kind(("Photon",), (), 0.0),
    "met": _Kind(("MET", "PuppiMET", "PFMET", "MissingET")),
    "partons": _Kind(("LHEPart",), ("pdgId",)),
    "particles": _Kind((), ("pdgId",)),
}
_DEFAULT_TAGS = ("Jet_btag", "Jet.BTag")
_SYNONYMS = {"e": "energy", "m": "mass"} | {key.lower(): key for key in coordinates.FIELDS}

# No collider sample has its median object below this, in GeV.
_LOWEST_MEDIAN_PT = 0.2
_ENTRIES_FOR_UNITS = 200


class Objects:
    """Reads collections as `vector` momenta in GeV.

    Parameters
    ----------
    source
        Its `layout` overrides the usual names. For each collection it may give a prefix
        (`jets`), expressions for coordinates and other fields (`jets.pt`, `jets.btag`,
        `muons.charge`), and a condition that objects must meet (`jets.where`).
    collections
        Of "jets", "electrons", "muons", "photons", "met", "partons" (the generator's final
        state) and, for LHE, "particles" (its final state). Leptons have a `charge`, partons and
        particles a `pdgId`.
    optional
        Collections that are empty where the source lacks them; "met" is then left out.
    btag
        An expression for each jet's field `btag`. By default `Jet_btag` or `Jet.BTag`, if stored.
    extra
        More fields, as `{"jets": {"parton": "Jet_partonIdx"}}`.

    Attributes
    ----------
    found
        The collections that the source has.
    """

    def __init__(
        self,
        source: Source,
        collections: Iterable[str],
        *,
        optional: Iterable[str] = (),
        btag: str | None = None,
        extra: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        self._to_gev, self._is_blank = source.to_gev, source.is_blank
        mapped, required = _mapped(source.layout), list(collections)
        self._fields: dict[str, dict[str, str]] = {}
        for name in [*required, *optional]:
            fields = _find(source, name, mapped.get(name, {}))
            if not fields and name in required and not source.is_blank:
                raise _absent(source, name)
            self._fields[name] = fields and fields | dict((extra or {}).get(name, {}))
        self.found = [name for name, fields in self._fields.items() if fields]
        if jets := self._fields.get("jets"):
            is_usual = "jets" not in mapped or "" not in mapped["jets"]
            usual = next((tag for tag in _DEFAULT_TAGS if is_usual and tag in source), None)
            if tag := btag or jets.get("btag") or usual:
                jets["btag"] = tag
        source.branches_of(self.expressions)
        self._check_units(source)

    @property
    def has_btag(self) -> bool:
        """Whether the jets have the field `btag`."""
        return "btag" in self._fields.get("jets", {})

    @property
    def expressions(self) -> list[str]:
        """What it reads."""
        return [text for fields in self._fields.values() for text in fields.values()]

    def read(self, chunk: Chunk) -> ak.Array:
        """A record for each entry, with a list for each collection and one momentum as `met`."""
        parts = {}
        for name, fields in self._fields.items():
            if name != "met":
                parts[name] = (
                    self._lists(chunk, name, fields) if fields else _none(name, len(chunk))
                )
            elif fields or self._is_blank:
                fields = fields or {"pt": "0", "phi": "0"}
                columns = {key: chunk.column(text) for key, text in fields.items()}
                parts[name] = coordinates.momenta(columns, self._to_gev)
        return ak.zip(parts, depth_limit=1)

    def _lists(self, chunk: Chunk, name: str, fields: dict[str, str]) -> ak.Array:
        values = {key: chunk.value(text) for key, text in fields.items()}
        counts = next(iter(values.values())).counts
        if counts is None:  # one object an entry, as in a flat tree
            counts = np.ones(len(chunk), np.int64)
        columns = {}
        for key, value in values.items():
            if value.counts is not None and not np.array_equal(value.counts, counts):
                msg = (
                    f"{name}.{key}: {fields[key]!r} does not have one value for each of the {name}"
                )
                raise InputError(msg)
            columns[key] = _for_each_object(value, counts, 0 if key == "where" else np.nan)
        if "btag" in columns:
            columns["btag"] = columns["btag"].astype(float)
        if "where" in columns:
            kept = columns.pop("where") != 0
            owner = np.repeat(np.arange(len(counts)), counts)
            counts = np.bincount(owner[kept], minlength=len(counts))
            columns = {key: column[kept] for key, column in columns.items()}
        return coordinates.momenta(columns, self._to_gev, counts)

    def _check_units(self, source: Source) -> None:
        """Judged once, on the first entries, so that no single event decides."""
        if source.lhe is not None:
            return
        first = source.chunk(0, _ENTRIES_FOR_UNITS)
        pts = [np.zeros(0)]
        for name in set(self.found) - {"met"}:
            fields = self._fields[name]
            transverse = fields.get("pt") or f"hypot({fields['px']}, {fields['py']})"
            pts.append(np.ravel(first.value(transverse).data))
        pt = np.concatenate(pts) * self._to_gev
        pt = pt[pt > 0]
        median = float(np.median(pt)) if len(pt) else 1.0
        if median > LARGEST_MEDIAN_PT and source.units is None:
            msg = f"{source} seems to be in MeV (median pT {median:,.0f}); declare --units MeV"
            raise InputError(msg)
        if median < _LOWEST_MEDIAN_PT and source.units == "MeV":
            msg = f"{source} seems to be in GeV (median pT {median * 1e3:.3g}); drop --units MeV"
            raise InputError(msg)


def _for_each_object(value: Value, counts: Any, filler: float) -> Any:
    data = value.filled(filler)
    if value.counts is not None:
        return data
    return np.repeat(data, counts if data.ndim else counts.sum())


def _none(name: str, entries: int) -> ak.Array:
    columns = dict.fromkeys(("pt", "eta", "phi", "mass"), np.zeros(0))
    columns |= dict.fromkeys(_KINDS[name].needs, np.zeros(0, np.int64))
    return coordinates.momenta(columns, 1, np.zeros(entries, np.int64))


def _mapped(layout: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """The layout by collection and field. The field "" is the prefix."""
    mapped: dict[str, dict[str, str]] = {}
    known = _SYNONYMS | {"btag": "btag", "where": "where", "prefix": "", "": ""}
    for key, text in layout.items():
        name, _, field = key.partition(".")
        if name not in _KINDS:
            hint = suggest(name, _KINDS) or f"; there are {', '.join(_KINDS)}"
            msg = f"layout: {key}: no collection is called {name!r}{hint}"
            raise InputError(msg)
        if field.lower() not in known:
            msg = f"layout: {key}: no field is called {field!r}{suggest(field, known)}"
            raise InputError(msg)
        mapped.setdefault(name, {})[known[field.lower()]] = text
    return mapped


def _find(source: Source, name: str, mapped: dict[str, str]) -> dict[str, str]:
    """The expression of each field of a collection; none if the source lacks it."""
    kind, given = _KINDS[name], {key: text for key, text in mapped.items() if key}
    prefixes = [mapped[""]] if "" in mapped else kind.prefixes
    if source.lhe is not None and name in ("partons", "particles"):
        prefixes, given = ["Particle"], {"where": "Particle_status == 1"} | given
    stored = next(filter(None, (coordinates.with_prefix(source, p) for p in prefixes)), {})
    if name == "partons" and not mapped and "LHEPart_status" in source:
        given["status"] = "LHEPart_status"  # no cut, which would shift the indices into the list
    if source.is_blank or not (stored or mapped):
        return {}
    systems = coordinates.SYSTEMS_2D if name == "met" else coordinates.SYSTEMS_4D
    # The user's own coordinates decide the system; stored ones and the known mass fill it up.
    systems = sorted(systems, key=lambda system: -len(given.keys() & system))
    fields = stored | given
    if kind.mass is not None:
        fields.setdefault("mass", repr(kind.mass / source.to_gev))
    system = coordinates.complete(fields, systems)
    closest = max(systems, key=lambda system: len(fields.keys() & system))
    lacking = [key for key in (*(() if system else closest), *kind.needs) if key not in fields]
    if system is None or lacking:
        msg = (
            f"the {name} of {source} lack {', '.join(lacking)}; "
            f"say where they are, as in --layout {name}.{lacking[0]}=EXPRESSION"
        )
        raise InputError(msg)
    others = (*kind.needs, "btag", "where", "status")
    return system | {key: fields[key] for key in others if key in fields}


def _absent(source: Source, name: str) -> InputError:
    usual = " or ".join(f"{prefix}_*" for prefix in _KINDS[name].prefixes[:1]) or "an LHE record"
    return InputError(
        f"{source} has no {name} under the names of NanoAOD ({usual}) or Delphes; "
        f"say where they are, as in --layout {name}=PREFIX or --layout {name}.pt=EXPRESSION"
    )
