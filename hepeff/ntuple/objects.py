"""Jets, leptons and missing momentum, from NanoAOD, Delphes, LHE or any mapped layout."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.ntuple import coordinates, layouts, nanoaod, plausibility
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.layouts import KINDS, PREFIX, Fields
from hepeff.ntuple.object_columns import read_collection
from hepeff.ntuple.source import Source

_ENTRIES_FOR_UNITS = 200


class Objects:
    """Reads collections as `vector` momenta in GeV.

    Jets also have an `index`: their place in the stored list, or among the layout's prefixes.

    Parameters
    ----------
    source
        Its `layout` overrides the usual names. For each collection it may give one prefix or
        several (`jets`), expressions for coordinates and other fields (`jets.pt`, `jets.btag`,
        `muons.charge`), and a condition that objects must meet (`jets.where`). In an expression
        for the objects, `{}` stands for each prefix.
    collections
        Of "jets", "electrons", "muons", "photons", "taus", "met", "partons" (the generator's
        final state) and, for LHE, "particles" (its final state). Leptons have a `charge`, partons
        and particles a `pdgId`.
    optional
        Collections that are empty where the source lacks them; "met" is then left out.
    btag
        An expression for each jet's field `btag`. By default the branch `btag` or `BTag` under the
        jets' prefix, if stored.
    extra
        More fields, as `{"jets": {"parton": "Jet_partonIdx"}}`.
    identify
        Whether to keep only the objects of NanoAOD that pass CMS's recommended identification.
    ids
        Conditions to apply in its place, as `{"muons": "Muon_tightId"}`.

    Attributes
    ----------
    found
        The collections that the source has.
    ids
        The identification of each collection that has one, with its `name` and `condition`.
    unfilled_tagger
        The branch of the b tag, if this NanoAOD does not fill it. The jets then have no `btag`.
    """

    def __init__(
        self,
        source: Source,
        collections: Iterable[str],
        *,
        optional: Iterable[str] = (),
        btag: str | None = None,
        extra: Mapping[str, Mapping[str, str]] | None = None,
        identify: bool = True,
        ids: Mapping[str, str] | None = None,
    ) -> None:
        self._source, self.ids = source, dict[str, nanoaod.Rule]()
        self._parts: dict[str, list[Fields]] = {}
        self._recommended: dict[str, nanoaod.Rule | None] = {}
        mapped, required = layouts.by_collection(source.layout), list(collections)
        ids, extra = dict(ids or {}), dict(extra or {})
        if btag and mapped.setdefault("jets", {}).setdefault("btag", btag) != btag:
            msg = f"--btag is {btag!r}, but the layout has {mapped['jets']['btag']!r}; keep one"
            raise InputError(msg)
        for name in dict.fromkeys([*required, *optional]):
            given = mapped.get(name, {})
            self._parts[name] = self._find(
                name, given, extra.get(name, {}), ids.get(name), identify
            )
            if not self._parts[name] and (name in required or name in ids) and not source.is_blank:
                raise _absent(source, name)
        self.found = [name for name, parts in self._parts.items() if parts]
        if unread := [name for name in (*ids, *extra) if name not in self._parts]:
            msg = f"the {unread[0]} are not read, so a condition or field for them has no effect"
            raise InputError(msg)
        self._mapped = set(mapped)
        self._checked: set[str] = set()
        source.branches_of(self.expressions)
        self._check_distinct()
        self._refuse_mev(source.chunk(0, _ENTRIES_FOR_UNITS), least=1)
        self._tagger = plausibility.Tagger(source, self.expressions_of("jets", "btag"))
        self.unfilled_tagger = self._tagger.unfilled
        for fields in self._parts["jets"] if self.unfilled_tagger else ():
            del fields["btag"]

    def _find(
        self, name: str, given: Fields, extra: Mapping[str, str], own: str | None, identify: bool
    ) -> list[Fields]:
        if name not in KINDS:
            msg = f"no collection is called {name!r}; there are {', '.join(KINDS)}"
            raise InputError(msg)
        source, parts = self._source, []
        prefixes = [] if source.is_blank else layouts.prefixes_of(source, name, given)
        if name == "met" and len(prefixes) > 1:
            msg = f"layout: an event has one missing momentum; choose one of {given[PREFIX]}"
            raise InputError(msg)
        for prefix in prefixes:
            stated = {key: text for key, text in given.items() if key != PREFIX}
            stated = {key: layouts.for_prefix(x, prefix, prefixes) for key, x in stated.items()}
            fields = layouts.fields_of(source, name, prefix, stated)
            rule = nanoaod.Rule("as given", own) if own else None
            usual = f"{nanoaod.PREFIXES.get(name)}_"
            direction = fields.get("phi") or fields["px"]
            if (
                identify
                and not own
                and any(n.startswith(usual) for n in source.names_in(direction))
            ):
                rule = self._recommended[name] = nanoaod.identification(name, source)
            more = dict(extra)
            if taken := more.keys() & {*fields, "identified", "index", "owner"}:
                msg = f"the {name} have their own field {min(taken)!r}; rename the extra one"
                raise InputError(msg)
            if rule:
                self.ids[name], more["identified"] = rule, rule.condition
            parts.append(
                fields | {key: layouts.for_prefix(x, prefix, prefixes) for key, x in more.items()}
            )
        if len({"btag" in fields for fields in parts}) > 1:
            msg = (
                f"only some of {', '.join(prefixes)} have a b tag in {source}; "
                "give one for all, as in --btag '{}_btag>0.5'"
            )
            raise InputError(msg)
        return parts

    @property
    def has_btag(self) -> bool:
        """Whether the jets have the field `btag`."""
        return bool(self.expressions_of("jets", "btag"))

    @property
    def expressions(self) -> list[str]:
        """What it reads."""
        return [text for name in self._parts for text in self.expressions_of(name)]

    def expressions_of(self, collection: str, field: str | None = None) -> list[str]:
        """What it reads for one collection, or for one field of it."""
        parts = self._parts.get(collection, [])
        return [text for fields in parts for key, text in fields.items() if field in (None, key)]

    def read(self, chunk: Chunk) -> ak.Array:
        """A record for each entry, with a list for each collection and one momentum as `met`."""
        for sample in self._source.samples(chunk):
            self._check_file(sample)
        to_gev, found = self._source.to_gev, {}
        for name, parts in self._parts.items():
            if name != "met":
                columns, counts = read_collection(chunk, name, parts)
                found[name] = coordinates.momenta(columns, to_gev, counts)
            elif parts or self._source.is_blank:
                fields = parts[0] if parts else {"pt": "0", "phi": "0"}
                columns = {key: chunk.column(text) for key, text in fields.items()}
                found[name] = coordinates.momenta(columns, to_gev)
        return ak.zip(found, depth_limit=1)

    def _check_file(self, sample: Chunk) -> None:
        """The first file has decided what is read. Refuse a file for which that would be wrong."""
        if sample.file in self._checked:
            return
        if differing := next(self._differences(sample), None):
            msg = (
                f"{sample.file} has other branches than the first file, and needs {differing}; "
                "run on each kind of file by itself"
            )
            raise InputError(msg)
        muons = self._recommended.get("muons")
        if muons and nanoaod.LOOSE_MUON_FLAG in muons.condition:
            plausibility.refuse_unset_muon_flag(sample)
        self._tagger.check_file(sample)
        self._refuse_mev(sample, least=plausibility.ENOUGH_OBJECTS)
        self._checked.add(sample.file)

    def _differences(self, sample: Chunk) -> Iterator[str]:
        for name, rule in self._recommended.items():
            if nanoaod.identification(name, sample) != rule:
                yield f"another identification of the {name}"
        has_choice = "met" in {*self.found} - self._mapped and "PuppiMET_pt" in sample
        if has_choice and nanoaod.kind_of_jets(sample) != nanoaod.kind_of_jets(self._source):
            yield "another missing momentum"
        for name in self._parts.keys() - self.found:
            if any(coordinates.with_prefix(sample, prefix) for prefix in KINDS[name].prefixes):
                yield f"its {name} to be read"
        lacks_tags = "jets" in {*self.found} - self._mapped and not self.has_btag
        if (
            lacks_tags
            and not self.unfilled_tagger
            and "btag" in coordinates.with_prefix(sample, "Jet")
        ):
            yield "its b tags to be read"

    def _check_distinct(self) -> None:
        for first, second in itertools.combinations(nanoaod.PREFIXES.keys() & self.found, 2):
            ours, theirs = (
                {
                    tuple(map(part.get, ("pt", "px", "where", "identified")))
                    for part in self._parts[name]
                }
                for name in (first, second)
            )
            if ours & theirs:
                first, second = sorted((first, second))
                msg = (
                    f"layout: the same objects would be both {first} and {second}; "
                    f"tell them apart with {first}.where and {second}.where"
                )
                raise InputError(msg)

    def _refuse_mev(self, sample: Chunk, least: int) -> None:
        """A declared unit is believed. Otherwise `least` objects or more must look like GeV."""
        if self._source.units is not None or self._source.lhe is not None:
            return
        pts = [np.zeros(0)]
        for name in set(self.found) - {"met"}:
            columns, _ = read_collection(sample, name, self._parts[name])
            pts.append(columns["pt"] if "pt" in columns else np.hypot(columns["px"], columns["py"]))
        plausibility.refuse_mev(np.concatenate(pts), sample.file, least)


def _absent(source: Source, name: str) -> InputError:
    usual = " or ".join(f"{prefix}_*" for prefix in KINDS[name].prefixes[:1]) or "an LHE record"
    return InputError(
        f"{source} has no {name} under the names of NanoAOD ({usual}) or Delphes; "
        f"say where they are, as in --layout {name}=PREFIX or --layout {name}.pt=EXPRESSION"
    )
