"""One quick pass over a Les Houches event file, which finds its header and its blocks of events.

pylhe can only read a file from its start, and only if all of it is well-formed XML, which the
headers of many generators are not. With this index it is given just the events that are wanted.
The standard is hep-ph/0609017, and arXiv:1405.1067 for version 3.
"""

import hashlib
import math
import re
from dataclasses import dataclass, field
from typing import IO

from hepeff.errors import InputError

_BLOCK_BYTES = 1 << 18
_MAX_BYTES_BETWEEN_EVENTS = 1 << 26

# Each may still be open at the end of what has been read.
_COMMENT = re.compile(rb"<!(?:--.*?(?:-->|\Z)|\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_HEADER = re.compile(rb"<header[\s>].*?(?:</header\s*>|\Z)", re.DOTALL)
_INIT = re.compile(rb"<init(?:\s[^>]*)?>(.*?)</init\s*>", re.DOTALL)
_EVENT_START = re.compile(rb"<event[\s>]")
_EVENT_END = b"</event>"
_WEIGHT_ID = re.compile(
    rb"""<(?:weight\s[^>]*?\bid|weightinfo\s[^>]*?\bname)\s*=\s*(["'])(.*?)\1"""
)
_NUMBER_FIRST = re.compile(rb"^[ \t]*[-+\d][^\r\n]*", re.MULTILINE)
FORTRAN_EXPONENT = bytes.maketrans(b"dD", b"eE")


@dataclass(frozen=True)
class LheHeader:
    """The file's first <init> block. The cross section is in pb, summed over its processes."""

    beams: tuple[int, int]
    beam_energies: tuple[float, float]
    cross_section: float

    def check_same_beams(self, other: "LheHeader", whose: str) -> None:
        """One run weighs all events with one kind of beams."""
        energies = zip(self.beam_energies, other.beam_energies, strict=True)
        is_equal = all(math.isclose(ours, theirs, rel_tol=1e-6) for ours, theirs in energies)
        if self.beams != other.beams or not is_equal:
            both = " and ".join(
                f"{each.beams} at {each.beam_energies} GeV" for each in (self, other)
            )
            msg = f"{whose} have different beams, {both}; run on each kind by itself"
            raise InputError(msg)


@dataclass
class LheIndex:
    """What the pass has found. Files that were joined with `cat` have several headers.

    Attributes
    ----------
    edges, offsets
        The first event and the first byte of each block, and the ends of the last.
    weight_ids
        For each header that declares reweighting weights, their ids in order.
    identity
        A hash of the content, after unpacking.
    """

    headers: list[LheHeader] = field(default_factory=list)
    edges: list[int] = field(default_factory=lambda: [0])
    offsets: list[int] = field(default_factory=lambda: [0])
    weight_ids: list[tuple[str, ...]] = field(default_factory=list)
    identity: str = ""


def scan(stream: IO[bytes], name: str) -> LheIndex:
    """Raises InputError for a file that is not whole, or that joins different beams."""
    index, digest, pending = LheIndex(), hashlib.sha256(), b""
    while piece := stream.read(max(_BLOCK_BYTES, len(pending))):
        digest.update(piece)
        pending += piece
        if len(index.edges) == 1 and b"<LesHouchesEvents" not in pending:
            break
        if (last := visible(pending).rfind(_EVENT_END)) >= 0:
            end = last + len(_EVENT_END)
            index.edges.append(index.edges[-1] + _take_note(pending[:end], index, name))
            index.offsets.append(index.offsets[-1] + end)
            pending = pending[end:]
        if len(pending) > _MAX_BYTES_BETWEEN_EVENTS:
            msg = f"{name} has a header or an event of over {_MAX_BYTES_BETWEEN_EVENTS:,} bytes"
            raise InputError(msg)
    rest = visible(pending)
    is_whole = b"</LesHouchesEvents>" in rest.rpartition(b"<LesHouchesEvents")[2]
    if is_whole:
        _take_note(pending, index, name)
    if not index.headers and (is_whole or b"<LesHouchesEvents" not in rest):
        msg = f"{name} is not an LHE file: it lacks <LesHouchesEvents> or its <init> block"
        raise InputError(msg)
    if not is_whole:
        msg = (
            f"{name} is truncated: it ends after {index.edges[-1]:,} whole events, "
            "without </LesHouchesEvents>"
        )
        raise InputError(msg)
    index.identity = digest.hexdigest()
    return index


def visible(text: bytes) -> bytes:
    """With blanks in place of comments and of the <header>, whose text may look like anything."""
    return _blanked(_HEADER, _blanked(_COMMENT, text))


def number_lines(text: bytes) -> list[bytes]:
    """The lines that start with a number. Generators put remarks and empty lines between them."""
    return _NUMBER_FIRST.findall(text.translate(FORTRAN_EXPONENT).replace(b"\r", b"\n"))


def _blanked(pattern: re.Pattern[bytes], text: bytes) -> bytes:
    return pattern.sub(lambda found: b" " * len(found[0]), text)


def _take_note(text: bytes, index: LheIndex, name: str) -> int:
    """Add the headers in a block to the index, and return the number of its events."""
    shown = visible(text)
    start = 0
    for found in _INIT.finditer(shown):
        header = _header(found[1], name)
        if index.headers:
            index.headers[0].check_same_beams(header, f"the files that were joined into {name}")
        index.headers.append(header)
        declared = _WEIGHT_ID.findall(_blanked(_COMMENT, text[start : found.end()]))
        index.weight_ids.append(
            tuple(dict.fromkeys(each.decode("latin-1") for _, each in declared))
        )
        start = found.end()
    events = len(_EVENT_START.findall(shown))
    if events != shown.count(_EVENT_END):
        msg = f"{name} is damaged: an event after the first {index.edges[-1]:,} is cut off"
        raise InputError(msg)
    return events


def _header(text: bytes, name: str) -> LheHeader:
    import pylhe

    try:
        first, *rest = (line.decode("latin-1") for line in number_lines(text))
        run = pylhe.LHEInitInfo.fromstring(first)
        processes = [pylhe.LHEProcInfo.fromstring(line) for line in rest[: abs(run.numProcesses)]]
    except (ValueError, IndexError):
        msg = f"{name}: its <init> block needs a line of ten numbers, then four for each process"
        raise InputError(msg) from None
    return LheHeader(
        beams=(run.beamA, run.beamB),
        beam_energies=(run.energyA, run.energyB),
        cross_section=math.fsum(process.xSection for process in processes),
    )
