"""What each name in an expression stands for: a definition, a branch or a friend's branch."""

import functools
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from hepeff.errors import InputError, suggest
from hepeff.expressions import Expression, parse
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.ntuple.chain import Chain
from hepeff.ntuple.friends import Friend

ENTRY = "Entry$"

# In NanoAOD, DecayTreeTuple, ATLAS's formats, Belle II's basf2 and Delphes, by preference.
_RUN = (
    *("run", "runNumber", "RunNumber", "Run", "RUNNUMBER"),
    *("EventInfoAuxDyn.runNumber", "__run__"),
)
_LUMINOSITY_BLOCK = "luminosityBlock"
EVENT = (
    *("event", "eventNumber", "EventNumber", "EVENTNUMBER"),
    *("EventInfoAuxDyn.eventNumber", "__event__", "Event.Number", "Event"),
)
# Together these name a collision. Belle II's `__candidate__` does not: it counts within one.
_EVENT_NUMBERS = (("__experiment__",), _RUN, (_LUMINOSITY_BLOCK,), EVENT, ("__production__",))


def plain_name(branch: str) -> str:
    """A name that ROOT accepts for a branch of an output: `Event.Number` as `Event_Number`."""
    return re.sub(r"\W", "_", branch, flags=re.ASCII)


class Namespace:
    """Definitions come first, then the main tree, then the friends in order, as in ROOT."""

    def __init__(
        self, main: Chain, friends: Sequence[Friend], definitions: Mapping[str, str]
    ) -> None:
        self.main, self._friends, self.definitions = main, list(friends), dict(definitions)
        self.chains = [main, *(friend.chain for friend in friends)]
        for name in self.definitions:
            self.branches_of(name)

    def __contains__(self, name: str) -> bool:
        return name in self.definitions or self.find(name) is not None

    @property
    def is_blank(self) -> bool:
        """Without entries or branches, as a job that selected nothing leaves its file."""
        return len(self.main) == 0 and not self.main.model.names

    @property
    def names(self) -> list[str]:
        return self.names_at(range(0))

    def names_at(self, entries: range) -> list[str]:
        """The definitions, and the branches of the files that hold these entries."""
        stored = [name for chain in self.chains for name in chain.file_of(entries).names]
        return list(dict.fromkeys([*self.definitions, *stored]))

    def by_file(self, entries: range) -> list[range]:
        """The entries, cut wherever a file of the main tree or of a friend ends."""
        edges = {entries.start, entries.stop}
        for chain in self.chains:
            first, last = (bisect_left(chain.edges, end) for end in (entries.start, entries.stop))
            edges.update(chain.edges[first:last])
        return [range(start, stop) for start, stop in pairwise(sorted(edges))]

    @functools.cached_property
    def event_numbers(self) -> list[str]:
        found = (
            next((name for name in names if self._is_count(name)), None) for names in _EVENT_NUMBERS
        )
        return [name for name in found if name]

    def _is_count(self, name: str) -> bool:
        """Whether it is a number for each entry, and not some object of that name."""
        if name in self.definitions:
            return True
        if not self.main.model.has(name):
            # Skims of NanoAOD may lack this one in some files, and perhaps in the first.
            is_nanoaod = all(map(self.main.model.has, ("run", "event")))
            return name == _LUMINOSITY_BLOCK and is_nanoaod and self.main.has_anywhere(name)
        try:
            first = self.main.read(name, range(min(1, len(self.main))))
        except InputError:
            return False
        if isinstance(first, np.ndarray):
            return first.dtype.kind in "iuf"
        return name == "Event.Number" and all(len(numbers) == 1 for numbers in first)

    def find(self, name: str, *, anywhere: bool = False) -> tuple[Chain, str] | None:
        """The chain that stores a branch, and its name there.

        A chain has the branches of its first file or, with `anywhere`, of any file.
        """
        places = self._places(name)
        found = next((place for place in places if place[0].model.has(place[1])), None)
        if found is None and (anywhere or name == _LUMINOSITY_BLOCK):
            return next((place for place in places if place[0].has_anywhere(place[1])), None)
        return found

    def _places(self, name: str) -> list[tuple[Chain, str]]:
        places = [(self.main, name)]
        for friend in self._friends:
            spellings = dict.fromkeys((name, name.removeprefix(f"{friend.name}.")))
            places += [(friend.chain, stored) for stored in spellings]
        return places

    def check_unambiguous(self, name: str) -> None:
        """Refuse a name that two friends have, of which ROOT would take the first."""
        if len(self._friends) < 2 or self.main.model.has(name):
            return
        holders = {c.model.identity: c for c, stored in self._places(name) if c.model.has(stored)}
        if len(holders) > 1:
            first, second, *_ = holders.values()
            msg = (
                f"the friends {first} and {second} both have {name!r}; name them, as in "
                f"--friend a=FILE --friend b=FILE, and write a.{name.rpartition('.')[2]}"
            )
            raise InputError(msg)

    def parse(self, text: str, *, stored_only: bool = False) -> Expression:
        """A text that is the name of a branch is that branch, whatever characters it has."""
        text = text.strip()
        is_name = self.find(text) is not None if stored_only else text in self
        return Expression(text, (text,)) if is_name else parse(text)

    def branches_of(self, text: str, *, stored_only: bool = False) -> list[str]:
        """Raises InputError for a name that stands for nothing."""
        branches, expression = [], self.parse(text, stored_only=stored_only)
        needed = expression.needed_names
        for name in expression.names:
            if name in self.definitions and not stored_only:
                branches += self.branches_of(self.definitions[name], stored_only=True)
            elif self.find(name, anywhere=name not in needed and not is_built_in(name)):
                self.check_unambiguous(name)
                branches.append(name)
            elif not is_built_in(name) and not self.is_blank:
                raise self.unknown(name, text, is_needed=name in needed)
        return branches

    def unknown(self, name: str, text: str, *, is_needed: bool = True) -> InputError:
        where = "" if text.strip() == name else f" (in {text[:200]!r})"
        is_defined, name = name in self.definitions, name[:200]
        cure = suggest(name, self.names)
        if is_defined:
            cure = "; a definition can use stored branches only, not other definitions"
        elif not is_needed:
            cure += f" (Alt$ needs it in at least one file; otherwise add --branch {name}=0)"
        elif len(self.main.files) > 1:
            cure += f" (if only later files have it, write Alt$({name}, 0))"
        return InputError(f"{self.main} has no branch {name!r}{where}{cure}")


def is_built_in(name: str) -> bool:
    return name == ENTRY or name in NAMED_CONSTANTS
