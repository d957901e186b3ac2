"""What the first entries of a file show about the way in which it was filled.

Each judgement is of a `Source.sample`, so that it is the same however a job is split.
"""

from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.expressions import Value, parse
from hepeff.kinematics.records import LARGEST_MEDIAN_PT
from hepeff.ntuple import nanoaod
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.source import Source

# With fewer, one odd event could pass for a wrong unit, or for a flag that is never set.
ENOUGH_OBJECTS = 20


def refuse_mev(pt: Floats, file: str, least: int) -> None:
    """Refuse an undeclared unit if there are `least` objects and they cannot be in GeV."""
    if (pt > 0).sum() >= least and (median := np.median(pt[pt > 0])) > LARGEST_MEDIAN_PT:
        msg = (
            f"{file} seems to be in MeV (median pT {median:,.0f}); "
            "declare --units MeV, or --units GeV if it is not"
        )
        raise InputError(msg)


def refuse_unset_muon_flag(sample: Chunk) -> None:
    """Most stored muons are loose ones, so a file without any has not filled the flag."""
    is_loose = sample.value(nanoaod.LOOSE_MUON_FLAG).data
    if is_loose.size >= ENOUGH_OBJECTS and not is_loose.any():
        msg = (
            f"{nanoaod.LOOSE_MUON_FLAG} is false for all of the first {is_loose.size} muons of "
            f"{sample.file}, so it is not filled; choose the muons with --muon-id"
        )
        raise InputError(msg)


class Tagger:
    """The branch behind the expressions for the b tag, if they read only one.

    Attributes
    ----------
    unfilled
        Its name, if CMSSW did not run that tagger. The jets are then not untagged, which would
        count against b quarks: their tags are unknown.
    """

    def __init__(self, source: Source, expressions: Sequence[str]) -> None:
        names = {name for text in expressions for name in source.names_in(text)}
        self._name = names.pop() if len(names) == 1 else ""
        sample = source.sample()
        self.unfilled = self._name if self._is_unfilled(sample) else None
        if self._name and expressions[0].strip() != self._name:
            self._check_working_point(expressions[0], sample)

    def _scores(self, sample: Chunk) -> Floats:
        return sample.value(self._name).data if self._name and self._name in sample else np.zeros(0)

    def _is_unfilled(self, sample: Chunk) -> bool | None:
        """None if there are no jets to tell."""
        if not self._name.startswith("Jet_btag") or not (scores := self._scores(sample)).size:
            return None
        return bool((scores <= nanoaod.TAGGER_NOT_RUN).all())

    def _check_working_point(self, text: str, sample: Chunk) -> None:
        """No tag among the first jets may be chance. None even at the highest score is a slip."""
        scores = self._scores(sample)
        if not ((scores > 0) & (scores < 1)).any() or (scores > 1).any():
            return
        best = Value(np.ones(1), np.ones(1, np.int64))
        if not (sample.value(text).data.any() or parse(text).evaluate(lambda _: best).data.any()):
            msg = (
                f"the b tag {text!r} can tag no jet, since {self._name} is a score of at most 1; "
                f"give a working point below that, as in --btag '{self._name}>0.3'"
            )
            raise InputError(msg)

    def check_file(self, sample: Chunk) -> None:
        """Refuse a file of a chain that differs in this from the first."""
        if self._is_unfilled(sample) not in (None, bool(self.unfilled)):
            msg = (
                f"{self._name} is filled in only one of {sample.file} and the first file; "
                "run on each kind of file by itself"
            )
            raise InputError(msg)
