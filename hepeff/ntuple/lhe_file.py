"""One Les Houches event file, seen as a tree with the branches `Particle_*` and `genWeight`."""

import functools
import gzip
import hashlib
import math
import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import IO, Any

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.ntuple.blocks import BlockCache, concatenate
from hepeff.ntuple.root_file import reading

_BLOCK_BYTES = 1 << 18
_EVENTS_AT_A_TIME = 2000
_MAX_BYTES_BETWEEN_EVENTS = 1 << 26

_EVENT_START = re.compile(rb"<event[\s>]")
_EVENT = re.compile(rb"<event(?:\s[^>]*)?>([^<]*)")
_INIT = re.compile(rb"<init(?:\s[^>]*)?>\s*([-+\d][^<]*)(?=<)")
_FORTRAN_EXPONENT = bytes.maketrans(b"dD", b"eE")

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


@dataclass(frozen=True)
class LheHeader:
    """The file's <init> block. The cross section is in pb, summed over its processes."""

    beams: tuple[int, int]
    beam_energies: tuple[float, float]
    cross_section: float


class LheFile:
    """Reads by entry range, like RootFile.

    One quick pass notes where blocks of events start, and pylhe parses only the blocks asked
    for. A gzipped file stays open, so ascending ranges unpack it once.
    """

    tree = None
    is_output = False
    names = (*_EVENT_FIELDS, *(f"Particle_{k}" for k in (*_PARTICLE_FIELDS, "pt", "eta", "phi")))

    def __init__(self, path: str) -> None:
        self.path = path
        self._opened: list[IO[bytes]] = []
        self._edges = [0]
        self._offsets: list[int] = []
        try:
            with reading(path):
                self._scan()
        finally:
            self.close()
        self.entries = self._edges[-1]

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
        return BlockCache(self._edges, self._decode)

    def _scan(self) -> None:
        """Find the header, the blocks, the end and the identity of the content."""
        digest, pending, offset = hashlib.sha256(), b"", 0
        while piece := self._stream.read(_BLOCK_BYTES):
            digest.update(piece)
            searched = max(len(pending) - 20, 0)
            pending += piece
            if not self._offsets:
                if b"<LesHouchesEvents" not in pending[:_BLOCK_BYTES]:
                    break
                if pending.find(b"</init>", searched) >= 0 and (found := _INIT.search(pending)):
                    self.header = _header(found[1])
                    offset, pending, searched = found.end(), pending[found.end() :], 0
                    self._offsets.append(offset)
            if self._offsets and (last := pending.rfind(b"</event>", searched)) >= 0:
                end = last + len(b"</event>")
                self._edges.append(self._edges[-1] + len(_EVENT_START.findall(pending, 0, end)))
                offset, pending = offset + end, pending[end:]
                self._offsets.append(offset)
            if len(pending) > _MAX_BYTES_BETWEEN_EVENTS:
                msg = f"{self} has a header or an event of over {_MAX_BYTES_BETWEEN_EVENTS:,} bytes"
                raise InputError(msg)
        if not self._offsets:
            msg = f"{self} is not an LHE file: it lacks <LesHouchesEvents> or its <init> block"
            raise InputError(msg)
        if b"</LesHouchesEvents>" not in pending or _EVENT_START.search(pending):
            msg = (
                f"{self} is truncated: it ends after {self._edges[-1]:,} whole events, "
                "without </LesHouchesEvents>"
            )
            raise InputError(msg)
        self.identity = digest.hexdigest()

    def has(self, name: str) -> bool:
        return name in self.names

    def read(self, name: str, start: int, stop: int) -> Any:
        """A NumPy array for one number an event, otherwise an awkward array."""
        with reading(self.path):
            array = self._cache.read(start, stop)[name]
        return ak.to_numpy(array) if name in _EVENT_FIELDS else array

    def _decode(self, start: int, stop: int) -> ak.Array:
        begin, end = (self._offsets[bisect_left(self._edges, edge)] for edge in (start, stop))
        self._stream.seek(begin)
        texts = _EVENT.findall(self._stream.read(end - begin))
        if len(texts) != stop - start:
            msg = f"{self} has changed since the run began"
            raise InputError(msg)
        # A few at a time: as pylhe's objects they take ten times the room.
        firsts = range(0, len(texts) or 1, _EVENTS_AT_A_TIME)
        return concatenate(
            [self._parse(texts[i : i + _EVENTS_AT_A_TIME], start + i) for i in firsts]
        )

    def _parse(self, texts: list[bytes], start: int) -> ak.Array:
        events, particles = [], []
        for entry, text in enumerate(texts, start):
            try:
                event, its_particles = _parse_event(text)
            except (ValueError, IndexError, OverflowError) as error:
                msg = f"{self}: event {entry} is damaged ({error})"
                raise InputError(msg) from None
            events.append(event)
            particles += its_particles
        columns, fields = _columns(events, _EVENT_FIELDS), _columns(particles, _PARTICLE_FIELDS)
        fields["pt"] = np.hypot(fields["px"], fields["py"])
        fields["phi"] = np.arctan2(fields["py"], fields["px"])
        with np.errstate(all="ignore"):  # the beams have no pT
            fields["eta"] = np.arcsinh(fields["pz"] / fields["pt"])
        for name, values in fields.items():
            columns[f"Particle_{name}"] = ak.unflatten(values, columns["nParticle"])
        return ak.Array(columns)


def _lines(text: bytes) -> list[str]:
    lines = text.translate(_FORTRAN_EXPONENT).decode("latin-1").splitlines()
    return [line for line in lines if line.strip()[:1] not in ("", "#")]


def _header(text: bytes) -> LheHeader:
    import pylhe

    first, *rest = _lines(text)
    run = pylhe.LHEInitInfo.fromstring(first)
    processes = [pylhe.LHEProcInfo.fromstring(line) for line in rest[: abs(run.numProcesses)]]
    return LheHeader(
        beams=(run.beamA, run.beamB),
        beam_energies=(run.energyA, run.energyB),
        cross_section=math.fsum(process.xSection for process in processes),
    )


def _parse_event(text: bytes) -> tuple[Any, list[Any]]:
    import pylhe

    first, *rest = _lines(text)
    event = pylhe.LHEEventInfo.fromstring(first)
    if not 0 <= event.nparticles <= len(rest):
        msg = f"it announces {event.nparticles} particles and has {len(rest)}"
        raise ValueError(msg)
    return event, [pylhe.LHEParticle.fromstring(line) for line in rest[: event.nparticles]]


def _columns(rows: list[Any], fields: dict[str, str]) -> dict[str, Any]:
    return {
        name: np.array([getattr(row, key) for row in rows], "i4" if name in _INTEGERS else "f8")
        for name, key in fields.items()
    }
