"""Matrix-element weights of events under one or more hypotheses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.mem.beams import beams_of
from hepeff.mem.engine.branches import Columns, blank, fill
from hepeff.mem.engine.cases import Version, in_batches
from hepeff.mem.engine.direct import weigh_directly
from hepeff.mem.engine.observation import Observations
from hepeff.mem.engine.vary import weigh_variations
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.events.objects import jet_cuts_of, usual_energy_of
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.process import Process
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING, Status, has_weight
from hepeff.mem.transfer.detector import Detector
from hepeff.mem.variations import Variation

Hypotheses = Hypothesis | str | Sequence[Hypothesis | str]

# The branches of a variation that is not `detailed`.
_VARIED = ("logw", "logp", "logp_err", "status")
# So many weighers are kept between calls: enough for a hundred PDF members beside a large grid.
_KEPT = 1024


class Weights(Columns):
    """A dict of the branches, which does not flood a notebook."""

    def __repr__(self) -> str:
        rows = len(next(iter(self.values()), ()))
        return f"<Weights of {rows:,} events, in {len(self)} branches: see .keys()>"


def weigh(
    events: ak.Array,
    hypotheses: Hypotheses,
    settings: Settings | None = None,
    *,
    variations: Mapping[str, Variation] | None = None,
    selected: ArrayLike | None = None,
) -> Columns:
    """The output branches, row for row with `events`.

    Parameters
    ----------
    events
        From `generator_events` or `select_objects`.
    hypotheses
        Each a `Hypothesis`, or the text that `Hypothesis.parse` takes. With exactly two, signal
        first, there is also `llr` and, from `maximise`, the paper's `chi`.
    variations
        Each gives further branches, such as ``NAME_llr``. They come from the nominal points, so a
        variation's shift has little noise, and they leave the nominal branches as they are.
    selected
        Which events pass your cuts. The others get the status `NOT_SELECTED`.

    Notes
    -----
    A row depends on its own event and the settings alone. Where ``H_status`` is neither 0 nor 7,
    the other branches of that hypothesis hold -999. `llr` and `chi` have a value only where both
    hypotheses have a weight. Elsewhere they hold -999 and +999, which no cut that selects signal
    lets pass.
    """
    listed, variations = parsed(hypotheses), dict(variations or {})
    nominal = Weighing.of(events, listed, settings or Settings(), selected)
    weighings, prefixes = [nominal], ["", *(f"{name}_" for name in variations)]
    weighings += [nominal.varied(name, variation) for name, variation in variations.items()]
    detailed = [0, *(n for n, each in enumerate(variations.values(), 1) if each.detailed)]
    check_names(list(nominal.weighers), list(variations))
    with np.errstate(all="ignore"):
        found = _branches(weighings, detailed)
    columns = Weights()
    for n, prefix in enumerate(prefixes):
        own = [(f"{name}_{k}", x) for name, each in found.items() for k, x in each[n].items()]
        if len(found) == 2:
            own += _ratios(*(each[n] for each in found.values())).items()
        for key, values in own:
            if columns.setdefault(prefix + key, values) is not values:
                msg = f"the branches of {' and '.join(found)} would share names: rename one of them"
                raise InputError(msg)
    return columns


class Weighing(NamedTuple):
    """Events with all that is needed to weigh them, nominally or under one variation."""

    events: ak.Array
    observations: Observations
    selected: Flags
    hypotheses: list[Hypothesis]
    settings: Settings
    detector: Detector
    weighers: dict[str, Weigher]

    @classmethod
    def of(
        cls,
        events: ak.Array,
        hypotheses: list[Hypothesis],
        settings: Settings,
        selected: ArrayLike | None,
        observations: Observations | None = None,
    ) -> "Weighing":
        _check_events(events)
        passes = np.ones(len(events), dtype=bool) if selected is None else np.asarray(selected)
        if passes.shape != (len(events),) or (passes.dtype != bool and len(passes)):
            msg = f"selected must hold True or False for each of the {len(events):,} events"
            raise InputError(msg)
        settings = settings.with_beams(beams_of(events)).with_usual_energy(usual_energy_of(events))
        filled = settings.with_jet_cuts(jet_cuts_of(events))
        reconstructed = "index" in events["jets"].fields
        filled, transfer = filled.for_events(reconstructed=reconstructed)
        detector = filled.detector(transfer, reconstructed=reconstructed)
        # The transfer function goes with the event, so its variations can share a weigher.
        weighers = prepare(hypotheses, replace(filled, transfer=None))
        observations = Observations(events) if observations is None else observations
        passes = passes.astype(bool)
        return cls(events, observations, passes, hypotheses, settings, detector, weighers)

    def varied(self, name: str, variation: Variation) -> "Weighing":
        if not isinstance(variation, Variation):
            msg = f"the variation {name!r} must be a Variation, as in Variation(events=scaled)"
            raise InputError(msg)
        events = self.events if variation.events is None else variation.events
        if len(events) != len(self.events):
            msg = (
                f"the variation {name!r} has {len(events):,} events, not {len(self.events):,}: "
                "give the same events row for row, and say with `selected` which pass your cuts"
            )
            raise InputError(msg)
        return Weighing.of(
            events,
            [with_parameters(each, variation.parameters) for each in self.hypotheses],
            variation.applied_to(self.settings),
            self.selected if variation.selected is None else variation.selected,
            self.observations if variation.events is None else None,
        )

    @property
    def version(self) -> Version:
        """The events, of which those are wanted that are selected and fit to be weighed."""
        settings = next(iter(self.weighers.values())).settings
        energy = sum(settings.collider.energies)
        is_usable = self.observations.usable(energy, needs_met=settings.recoil == "met")
        return Version(self.observations, self.detector, self.selected & is_usable)


def _branches(weighings: list[Weighing], detailed: list[int]) -> dict[str, list[Columns]]:
    """Each hypothesis's branches, without its name, for the nominal weighing and each variation."""
    versions, results, integrated = [each.version for each in weighings], {}, {}
    for name in weighings[0].weighers:
        weighers, own = [each.weighers[name] for each in weighings], []
        is_direct = all(weigher.is_direct for weigher in weighers)
        for n, (weigher, each) in enumerate(zip(weighers, weighings, strict=True)):
            own.append(
                blank(
                    [k for k in weigher.columns if n in detailed or k in _VARIED], len(each.events)
                )
            )
            own[n]["status"][:] = np.where(each.selected, Status.BAD_INPUT, Status.NOT_SELECTED)
            if is_direct:
                (rows,) = np.nonzero(versions[n].wanted)
                fill(own[n], rows, weigh_directly(weigher, each.observations, each.detector, rows))
        results[name] = own
        if not is_direct:
            integrated[name] = weighers
    for cases in in_batches(versions, [weighers[0] for weighers in integrated.values()]):
        for name, weighers in integrated.items():
            weigh_variations(cases, weighers, detailed, results[name])
    return results


def _ratios(signal: Columns, background: Columns) -> Columns:
    both = has_weight(signal["status"]) & has_weight(background["status"])
    ratios = {"llr": np.where(both, signal["logp"] - background["logp"], MISSING)}
    if "logw" in signal:
        ratios["chi"] = np.where(both, signal["logw"] / background["logw"], -MISSING)
    return ratios


def check_names(hypotheses: Sequence[str], variations: Sequence[str]) -> None:
    """Refuse names of variations that cannot start a branch's name, or that would share one."""
    for name in variations:
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,63}", name, flags=re.ASCII)):
            msg = f"the variation {name!r} starts branch names: use letters, digits and _"
            raise InputError(msg)
    prefixes = [*hypotheses, *(f"{name}_{each}" for name in variations for each in hypotheses)]
    if len(set(prefixes)) < len(prefixes):
        msg = f"two of the prefixes {', '.join(prefixes)} are the same: rename one, as in NAME=tth"
        raise InputError(msg)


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
    listed = parsed(hypotheses)
    settings = settings.with_recoil_for(listed).with_jet_cuts({})
    return {each.name: _weigher(each, settings) for each in listed}


def parsed(hypotheses: Hypotheses) -> list[Hypothesis]:
    listed = [hypotheses] if isinstance(hypotheses, Hypothesis | Process | str) else hypotheses
    if not all(isinstance(each, Hypothesis | str) for each in listed):
        msg = "a hypothesis needs a name for its branches: give Hypothesis('NAME', process)"
        raise InputError(msg)
    found = [_parse(each) if isinstance(each, str) else each for each in listed]
    names = [hypothesis.name for hypothesis in found]
    if not names or len(set(names)) < len(names):
        msg = f"give one or more hypotheses with different names, not [{', '.join(names)}]"
        raise InputError(msg)
    return found


def with_parameters(hypothesis: Hypothesis, parameters: Mapping[str, float]) -> Hypothesis:
    """The same object for the same parameters, so that its weigher is built once."""
    return _with_parameters(hypothesis, tuple(parameters.items())) if parameters else hypothesis


@lru_cache(maxsize=_KEPT)
def _with_parameters(hypothesis: Hypothesis, items: tuple[tuple[str, float], ...]) -> Hypothesis:
    return hypothesis.with_parameters(dict(items))


def _parse(text: str) -> Hypothesis:
    """A plug-in is looked up each time, since its path or its card may have changed."""
    return Hypothesis.parse(text) if "@" in text else _parse_once(text)


_parse_once = lru_cache(maxsize=64)(Hypothesis.parse)
_weigher = lru_cache(maxsize=_KEPT)(Weigher)
