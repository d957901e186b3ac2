"""Matrix-element weights of events under one or more hypotheses."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff.errors import InputError
from hepeff.mem.engine.observation import observations
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.events.objects import jet_cuts_of
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.process import Process
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING, Status

Columns = dict[str, NDArray[Any]]
Hypotheses = Hypothesis | str | Sequence[Hypothesis | str]


class Weights(Columns):
    """A dict of the branches, which does not flood a notebook."""

    def __repr__(self) -> str:
        rows = len(next(iter(self.values()), ()))
        return f"<Weights of {rows:,} events, in {len(self)} branches: see .keys()>"


def weigh(events: ak.Array, hypotheses: Hypotheses, settings: Settings | None = None) -> Columns:
    """The output branches, row for row with `events`.

    Parameters
    ----------
    events
        From `generator_events` or `select_objects`.
    hypotheses
        Each a `Hypothesis`, or the text that `Hypothesis.parse` takes. With exactly two, signal
        first, there is also `llr` and, from `maximise`, the paper's `chi`.

    Notes
    -----
    A row depends on its own event and the settings alone. Where ``H_status`` is not 0, the other
    branches of that hypothesis hold -999. `llr` and `chi` have a value only where both hypotheses
    have a weight. Elsewhere they hold -999 and +999, which no cut that selects signal lets pass.
    """
    _check_events(events)
    settings = (settings or Settings()).with_jet_cuts(jet_cuts_of(events))
    settings, transfer = settings.for_events(reconstructed="index" in events["jets"].fields)
    weighers = prepare(hypotheses, settings)
    columns = {
        f"{name}_{column}": _blank(column, len(events))
        for name, weigher in weighers.items()
        for column in weigher.columns
    }
    if len(columns) < sum(len(weigher.columns) for weigher in weighers.values()):
        msg = f"the branches of {' and '.join(weighers)} would share names: rename one of them"
        raise InputError(msg)
    for i, event in enumerate(observations(events, transfer)):
        for name, weigher in weighers.items():
            row = weigher(event)
            for column in row.keys() & weigher.columns:
                columns[f"{name}_{column}"][i] = row[column]
    if len(weighers) == 2:
        signal, background = weighers
        both = np.logical_and(*(columns[f"{name}_status"] == Status.GOOD for name in weighers))
        llr = columns[f"{signal}_logp"] - columns[f"{background}_logp"]
        columns["llr"] = np.where(both, llr, MISSING)
        if settings.method == "maximise":
            chi = columns[f"{signal}_logw"] / columns[f"{background}_logw"]
            columns["chi"] = np.where(both, chi, -MISSING)
    return Weights(columns)


def _check_events(events: ak.Array) -> None:
    if isinstance(events, ak.Record):
        msg = "give an array of events: for one event, events[i : i + 1]"
        raise InputError(msg)
    if missing := {"leptons", "jets", "met"} - set(events.fields):
        msg = (
            f"the events lack {', '.join(sorted(missing))}: build them with generator_events or "
            "reconstructed_events"
        )
        raise InputError(msg)


def prepare(hypotheses: Hypotheses, settings: Settings) -> dict[str, Weigher]:
    """A weigher for each name."""
    listed = [hypotheses] if isinstance(hypotheses, Hypothesis | Process | str) else hypotheses
    if not all(isinstance(each, Hypothesis | str) for each in listed):
        msg = "a hypothesis needs a name for its branches: give Hypothesis('NAME', process)"
        raise InputError(msg)
    parsed = [_parse(each) if isinstance(each, str) else each for each in listed]
    names = [hypothesis.name for hypothesis in parsed]
    if not names or len(set(names)) < len(names):
        msg = f"give one or more hypotheses with different names, not [{', '.join(names)}]"
        raise InputError(msg)
    settings = settings.with_recoil_for(parsed).with_jet_cuts({})
    return {each.name: _weigher(each, settings) for each in parsed}


def _parse(text: str) -> Hypothesis:
    """A plug-in is looked up each time, since its path or its card may have changed."""
    return Hypothesis.parse(text) if "@" in text else _parse_once(text)


_parse_once = lru_cache(maxsize=64)(Hypothesis.parse)
_weigher = lru_cache(maxsize=256)(Weigher)


def _blank(column: str, length: int) -> NDArray[Any]:
    if column == "status" or column.endswith("_jet"):
        return np.full(length, -1, dtype=np.int32)
    return np.full(length, MISSING)
