"""From a source to the events that hypotheses are tested on."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.mem.events.objects import (
    Selection,
    generator_events,
    reconstructed_events,
    select_objects,
)
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.particles import JETS, LEPTONS, PHOTON
from hepeff.ntuple import Chunk, Objects, Source

# NanoAOD also stores fakes and leptons inside jets. Taken as leptons they would remove those jets.
_NANOAOD_IDS = {
    "jets": "Jet_jetId >= 2",
    "electrons": "Electron_cutBased >= 2",
    "muons": "Muon_pfRelIso04_all < 0.25",
    "photons": "Photon_cutBased >= 1",
}
_NO_CUTS = Selection(0.0, np.inf, 0.0, np.inf, 0.0, np.inf, 0.0)
_ENTRIES_TO_CHECK = 200


@dataclass(frozen=True)
class EventOptions:
    """Which objects and events count.

    Attributes
    ----------
    cuts
        The fields of `Selection` that differ from its defaults. Generator events have no others.
    ids
        For "jets", "electrons" and "muons", the condition that each must meet.
    cut, min_jets, min_btags
        An event that fails one is not weighed. The counts are of the selected jets.
    """

    btag: str | None = None
    smear: float | None = None
    cuts: Mapping[str, float] = field(default_factory=dict)
    ids: Mapping[str, str] = field(default_factory=dict)
    cut: str | None = None
    min_jets: int = 0
    min_btags: int = 0


class EventReader:
    """Reads the selected objects of each entry, also under variations of the jet energies.

    `variations` are expressions for the factor on each jet's four-momentum. From the first
    entries it notes `passing_share`, of events that pass the cuts, and their jets' `first_tags`.
    """

    def __init__(
        self,
        source: Source,
        options: EventOptions,
        hypotheses: Sequence[Hypothesis],
        *,
        seed: int = 0,
        variations: Sequence[str] = (),
        needs_met: bool = True,
    ) -> None:
        self._options, self._seed, self._variations = options, seed, variations
        self.is_generated = source.lhe is not None
        self.ids: dict[str, str] = {}
        self.selection = dataclasses.replace(
            _NO_CUTS if self.is_generated else Selection(), **options.cuts
        )
        if self.is_generated:
            self._objects = _generator_objects(source, options)
        else:
            self._objects = self._detector_objects(source, hypotheses, needs_met)
        self.has_btag = self.is_generated or self._objects.has_btag
        if options.min_btags and not (self.has_btag or source.is_blank):
            msg = f"--min-btags needs b tags, and {source} has no Jet_btag: give --btag EXPR"
            raise InputError(msg)
        self.expressions = [*self._objects.expressions, *variations, options.cut]
        source.branches_of(self.expressions)
        # A mistake in the options should show now, and in a dry run, not an hour into the job.
        first = source.chunk(0, _ENTRIES_TO_CHECK)
        events, passes = next(self.read(first))
        self.passing_share = (passes.sum() + 1) / (len(passes) + 1)
        has_tags = "btag" in events.jets.fields
        self.first_tags = ak.to_numpy(ak.flatten(events.jets.btag)) if has_tags else None
        for text in variations:
            _check_factor(text, ak.to_numpy(ak.ravel(first.array(text))))

    def _detector_objects(
        self, source: Source, hypotheses: Sequence[Hypothesis], needs_met: bool
    ) -> Objects:
        if self._options.smear:
            msg = f"--smear is for the quarks of an LHE file; the jets of {source} are measured"
            raise InputError(msg)
        legs = [leg for each in hypotheses for process in each.processes for leg in process.legs]
        kinds = {abs(pdg) for leg in legs for pdg in leg.pdgs}
        needed = {"jets": bool(kinds & {*JETS}), "met": needs_met}
        needed |= {"electrons": False, "muons": False} | (
            {"photons": True} if PHOTON in kinds else {}
        )
        for name in needed.keys() & _NANOAOD_IDS.keys():
            usual = _NANOAOD_IDS[name]
            is_usual = usual.split()[0] in source and not (name in source.layout or source.is_blank)
            default = source.layout.get(f"{name}.where", usual if is_usual else None)
            if condition := self._options.ids.get(name, default):
                self.ids[name] = condition
        self.ids = dict(sorted(self.ids.items()))
        extra = {name: {"where": condition} for name, condition in self.ids.items()}
        # Jets that fail stay in the list until they are numbered, so that numbers fit the input.
        extra["jets"] = {"where": "1", "good": self.ids.get("jets", "1")}
        extra["jets"] |= {f"factor{i}": text for i, text in enumerate(self._variations)}
        objects = Objects(
            source,
            [name for name, is_needed in needed.items() if is_needed],
            optional=[name for name, is_needed in needed.items() if not is_needed],
            btag=self._options.btag,
            extra=extra,
        )
        if kinds & {*LEPTONS} and not (
            source.is_blank or {"electrons", "muons"} & {*objects.found}
        ):
            msg = (
                f"{source} has neither electrons nor muons under the names of NanoAOD or Delphes; "
                "say where they are, as in --layout muons=PREFIX"
            )
            raise InputError(msg)
        return objects

    def record(self) -> dict[str, Any]:
        """The options as they apply to this source, for the provenance."""
        # JSON has no infinity.
        cuts = {name: x if x < np.inf else "inf" for name, x in vars(self.selection).items()}
        return vars(self._options) | {"cuts": cuts, "ids": self.ids, "has_btag": self.has_btag}

    def read(self, chunk: Chunk) -> Iterator[tuple[ak.Array, Flags]]:
        """The events and whether each passes the cuts: as measured, then for each variation."""
        stored = self._objects.read(chunk)
        good = None
        factors: list[Any] = [1.0] * (1 + len(self._variations))
        if self.is_generated:
            smear = self._options.smear
            events = generator_events(stored.particles, smear=smear, seed=self._seed, units="GeV")
            factors[1:] = [chunk.column(text) for text in self._variations]
        else:
            collections = {name: stored[name] for name in stored.fields}
            no_met = ak.zip({"px": np.zeros(len(chunk)), "py": np.zeros(len(chunk))})
            events = reconstructed_events(**({"met": no_met} | collections), units="GeV")
            if "good" in stored.jets.fields:
                good = stored.jets.good != 0
                factors[1:] = [stored.jets[f"factor{i}"] for i in range(len(self._variations))]
        passes_cut = chunk.passes(self._options.cut)
        for factor in factors:
            selected = select_objects(events, self.selection, good_jets=good, jet_scale=factor)
            passes = passes_cut & ak.to_numpy(ak.num(selected.jets) >= self._options.min_jets)
            if "btag" in selected.jets.fields:
                passes &= ak.to_numpy(ak.sum(selected.jets.btag, axis=1) >= self._options.min_btags)
            yield selected, passes


def _check_factor(expression: str, values: NDArray[np.float64]) -> None:
    values = values[np.isfinite(values)]
    if len(values) and not 0.5 <= np.median(values) <= 2:
        msg = (
            f"the jet variation {expression!r} is about {np.median(values):.3g}, but it must be a "
            "factor near 1: write 1.03 for +3%, or a ratio such as Jet_pt_up/Jet_pt"
        )
        raise InputError(msg)


def _generator_objects(source: Source, options: EventOptions) -> Objects:
    if source.lhe is not None and tuple(source.lhe.beams) != (2212, 2212):
        beams = " and ".join(map(str, source.lhe.beams))
        msg = f"the beams of {source} have the PDG codes {beams}; hypotheses are for two protons"
        raise InputError(msg)
    if options.btag or options.ids:
        msg = (
            f"{source} is an LHE file, in which every b quark is tagged and every object is "
            "identified; drop --btag and the --...-id options"
        )
        raise InputError(msg)
    return Objects(source, ["particles"])
