"""What each name in an expression stands for: a definition, a branch or a friend's branch."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from hepeff.errors import InputError, suggest
from hepeff.expressions import Expression, parse
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.ntuple.chain import Chain

ENTRY = "Entry$"

# NanoAOD, DecayTreeTuple, ATLAS's formats and Delphes, in the order of preference.
_RUN = ("run", "runNumber", "RunNumber", "Run", "RUNNUMBER", "EventInfoAuxDyn.runNumber")
_LUMINOSITY_BLOCK = ("luminosityBlock",)
_EVENT = (
    *("event", "eventNumber", "EventNumber", "EVENTNUMBER"),
    *("EventInfoAuxDyn.eventNumber", "Event.Number", "Event"),
)


def plain_name(branch: str) -> str:
    """A name that ROOT accepts for a branch of an output: `Event.Number` as `Event_Number`."""
    return re.sub(r"\W", "_", branch, flags=re.ASCII)


class Namespace:
    """Definitions come first, then the main tree, then the friends in order, as in ROOT."""

    def __init__(
        self, main: Chain, friends: Sequence[tuple[str, Chain]], definitions: Mapping[str, str]
    ) -> None:
        self.main, self._friends, self.definitions = main, list(friends), dict(definitions)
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
        chains = [self.main, *(chain for _, chain in self._friends)]
        stored = [name for chain in chains for name in chain.model.names]
        return list(dict.fromkeys([*self.definitions, *stored]))

    @functools.cached_property
    def event_numbers(self) -> list[str]:
        found = (
            next((name for name in names if self._is_count(name)), None)
            for names in (_RUN, _LUMINOSITY_BLOCK, _EVENT)
        )
        return [name for name in found if name]

    def _is_count(self, name: str) -> bool:
        """Whether it is a number for each entry, and not some object of that name."""
        if name in self.definitions or not self.main.model.has(name):
            return name in self.definitions
        try:
            first = self.main.read(name, 0, min(1, len(self.main)))
        except InputError:
            return False
        if isinstance(first, np.ndarray):
            return first.dtype.kind in "iuf"
        return name == "Event.Number" and all(len(numbers) == 1 for numbers in first)

    def find(self, name: str) -> tuple[Chain, str] | None:
        """The chain that stores a branch, and its name there."""
        if self.main.model.has(name):
            return self.main, name
        for alias, chain in self._friends:
            for stored in (name, name.removeprefix(f"{alias}.")):
                if chain.model.has(stored):
                    return chain, stored
        return None

    def parse(self, text: str, *, stored_only: bool = False) -> Expression:
        """A text that is the name of a branch is that branch, whatever characters it has."""
        text = text.strip()
        is_name = self.find(text) is not None if stored_only else text in self
        return Expression(text, (text,)) if is_name else parse(text)

    def branches_of(self, text: str, *, stored_only: bool = False) -> list[str]:
        """Raises InputError for a name that stands for nothing."""
        branches = []
        for name in self.parse(text, stored_only=stored_only).names:
            if name in self.definitions and not stored_only:
                branches += self.branches_of(self.definitions[name], stored_only=True)
            elif self.find(name) is not None:
                branches.append(name)
            elif name not in NAMED_CONSTANTS and name != ENTRY and not self.is_blank:
                raise self.unknown(name, text)
        return branches

    def unknown(self, name: str, text: str) -> InputError:
        where = "" if text.strip() == name else f" (in {text[:200]!r})"
        if name in self.definitions:
            cure = "; a definition can use stored branches only, not other definitions"
        else:
            cure = suggest(name[:200], self.names)
        return InputError(f"{self.main} has no branch {name[:200]!r}{where}{cure}")
