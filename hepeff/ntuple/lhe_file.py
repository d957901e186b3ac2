"""One Les Houches event file, seen as a tree with the branches `Particle_*` and `genWeight`."""

import functools
import gzip
import operator
import re
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import IO, Any
from xml.sax.saxutils import quoteattr

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.ntuple.blocks import BlockCache, concatenate, simplest
from hepeff.ntuple.lhe_index import FORTRAN_EXPONENT, number_lines, scan, visible
from hepeff.ntuple.root_file import reading

# As pylhe's objects, events take ten times the room of their columns.
_EVENTS_AT_A_TIME = 500

_EVENT = re.compile(rb"<event(?:\s[^>]*)?>([^<]*(?:<(?!/event>)[^<]*)*)</event>")
_WEIGHTS = re.compile(rb"<(rwgt|weights)[\s>].*?</\1>", re.DOTALL)
_TEXT = re.compile(rb">[^<]*[dD][^<]*")

# Our names, and pylhe's.
_EVENT_FIELDS = {
    "nParticle": "nparticles",
    "processId": "pid",
    "genWeight": "weight",
    "scale": "scale",
    "alphaQED": "aqed",
    "alphaQCD": "aqcd",
}
_PARTICLE_FIELDS = {"pdgId": "id", "E": "e", "mass": "m"} | {
    name: name for name in ("status", "mother1", "mother2", "px", "py", "pz", "spin")
}
_INTEGERS = {"nParticle", "processId", "pdgId", "status", "mother1", "mother2"}


def is_lhe(path: str) -> bool:
    """By the endings that generators use."""
    return bool(re.search(r"\.(lhef?|events)(\.gz)?$", path, re.IGNORECASE))


class LheFile:
    """Reads by entry range, like RootFile.

    pylhe parses only the blocks of events that are asked for, and their reweighting weights only
    once one of those is. A gzipped file stays open, so ascending ranges unpack it once.
    """

    tree = None
    is_output = False

    def __init__(self, path: str) -> None:
        self.path = path
        self._opened: list[IO[bytes]] = []
        self._reads_weights = False
        try:
            with reading(path):
                self._index = index = scan(self._stream, path)
                self.header, self.identity = index.headers[0], index.identity
                self.entries = index.edges[-1]
                self._weights = _branch_names(self._weight_ids())
        finally:
            self.close()
        particles = (f"Particle_{name}" for name in (*_PARTICLE_FIELDS, "pt", "eta", "phi"))
        self.names = [*_EVENT_FIELDS, *particles, *self._weights]

    def __str__(self) -> str:
        return self.path

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key not in ("_stream", "_cache")}
        return kept | {"_opened": []}

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        for stream in reversed(self._opened):
            stream.close()
        self.__dict__ = self.__getstate__()

    @functools.cached_property
    def _stream(self) -> Any:
        import fsspec

        system, path = fsspec.url_to_fs(self.path)
        stream = system.open(path, "rb")
        self._opened.append(stream)
        is_gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        return gzip.GzipFile(fileobj=stream) if is_gzipped else stream

    @functools.cached_property
    def _cache(self) -> BlockCache:
        return BlockCache(self._index.edges, self._decode)

    def _weight_ids(self) -> Sequence[str]:
        """Those that the header declares, or else those of the first event."""
        if self._index.weight_ids[0] or not self.entries:
            return self._index.weight_ids[0]
        weights = _weights_in(self._texts(0, self._index.edges[1])[0])
        if named := re.findall(rb"""<wgt\s[^>]*?\bid\s*=\s*["'](.*?)["']""", weights):
            return [name.decode("latin-1") for name in named]
        return [str(place) for place, _ in enumerate(re.sub(rb"<.*?>", b" ", weights).split())]

    def has(self, name: str) -> bool:
        return name in self.names

    def read(self, name: str, start: int, stop: int) -> Any:
        """A NumPy array for one number an event, otherwise an awkward array."""
        if name in self._weights and not self._reads_weights:
            if len(set(self._index.weight_ids)) > 1:
                msg = (
                    f"the files that were joined into {self} declare other weights; give each apart"
                )
                raise InputError(msg)
            self.close()
            self._reads_weights = True
        with reading(self.path):
            return simplest(self._cache.read(start, stop)[name])

    def _texts(self, start: int, stop: int) -> list[bytes]:
        """The content of each <event> from one edge to another."""
        begin, end = (self._index.offsets[bisect_left(self._index.edges, e)] for e in (start, stop))
        self._stream.seek(begin)
        texts = _EVENT.findall(visible(self._stream.read(end - begin)))
        if len(texts) != stop - start:
            msg = f"{self} has changed since the run began"
            raise InputError(msg)
        return texts

    def _decode(self, start: int, stop: int) -> ak.Array:
        texts = self._texts(start, stop)
        firsts = range(0, len(texts) or 1, _EVENTS_AT_A_TIME)
        batches = (self._events(texts[i : i + _EVENTS_AT_A_TIME], start + i) for i in firsts)
        return concatenate([self._as_array(events) for events in batches])

    def _events(self, texts: list[bytes], start: int) -> list[Any]:
        ids = list(self._weights.values()) if self._reads_weights else []
        try:
            return _parse(texts, ids)
        except (ValueError, IndexError, KeyError, OverflowError, RuntimeWarning) as error:
            if len(texts) > 1:  # One at a time, to name the culprit.
                return [self._events([text], entry)[0] for entry, text in enumerate(texts, start)]
            msg = f"{self}: event {start} is damaged ({error})"
            raise InputError(msg) from None

    def _as_array(self, events: list[Any]) -> ak.Array:
        columns = _columns([event.eventinfo for event in events], _EVENT_FIELDS)
        fields = _columns([each for event in events for each in event.particles], _PARTICLE_FIELDS)
        fields["pt"] = np.hypot(fields["px"], fields["py"])
        fields["phi"] = np.arctan2(fields["py"], fields["px"])
        with np.errstate(all="ignore"):  # the beams have no pT
            fields["eta"] = np.arcsinh(fields["pz"] / fields["pt"])
        offsets = ak.index.Index64(np.cumsum(np.r_[0, columns["nParticle"]], dtype=np.int64))
        for name, values in fields.items():
            lists = ak.contents.ListOffsetArray(offsets, ak.contents.NumpyArray(values))
            columns[f"Particle_{name}"] = ak.Array(lists)
        for name, key in self._weights.items() if self._reads_weights else ():
            columns[name] = np.array([event.weights.get(key, np.nan) for event in events], float)
        return ak.Array(columns)


def _parse(texts: list[bytes], weight_ids: list[str]) -> list[Any]:
    """pylhe's events, from a well-formed document of only these."""
    import pylhe

    declared = "".join(f"<weight id={quoteattr(each)}/>" for each in weight_ids)
    events = b"".join(
        b"<event>%b\n%b</event>"
        % (
            b"\n".join(number_lines(text.partition(b"<")[0])),
            _weights_in(text) if declared else b"",
        )
        for text in texts
    )
    document = (
        f"<LesHouchesEvents><header><initrwgt>{declared}</initrwgt></header>"
        f"<init>\n{'0 ' * 10}\n</init>{events.decode('latin-1')}</LesHouchesEvents>"
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # pylhe would only warn, and stop early.
        parsed = list(pylhe.LHEFile.fromstring(document, with_attributes=bool(declared)).events)
    for event in parsed:
        if (announced := event.eventinfo.nparticles) != len(event.particles):
            msg = f"it announces {announced} particles and has {len(event.particles)}"
            raise ValueError(msg)
    return parsed


def _weights_in(text: bytes) -> bytes:
    elements = b"".join(found[0] for found in _WEIGHTS.finditer(text))
    return _TEXT.sub(lambda found: found[0].translate(FORTRAN_EXPONENT), elements)


def _branch_names(ids: Sequence[str]) -> dict[str, str]:
    """The id of each weight by its branch, which is named as in NanoAOD."""
    plain = {each: re.sub(r"\W", "_", each, flags=re.ASCII) for each in ids}
    uses = Counter(plain.values())
    return {f"LHEWeight_{name if uses[name] == 1 else each}": each for each, name in plain.items()}


def _columns(rows: list[Any], fields: dict[str, str]) -> dict[str, Any]:
    return {
        name: np.fromiter(
            map(operator.attrgetter(key), rows), "i4" if name in _INTEGERS else "f8", len(rows)
        )
        for name, key in fields.items()
    }
