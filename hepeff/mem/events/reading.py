"""From a source to the events that hypotheses are tested on.

This is the one module of `hepeff.mem` that knows of files.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.mem.beams import Beams, beam_particles, with_beams
from hepeff.mem.events.objects import (
    Selection,
    generator_events,
    reconstructed_events,
    select_objects,
    with_usual_energy,
)
from hepeff.mem.events.options import EventChoices, EventOptions, cuts_in, ids_in
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.particles import JETS, LEPTONS, PHOTON, TAU
from hepeff.ntuple import Chunk, Objects, Source, nanoaod
from hepeff.ntuple.collision_energy import collision_energy

_NO_CUTS = Selection(0.0, np.inf, 0.0, np.inf, 0.0, np.inf, 0.0)


def read_events(
    source: Source | ak.Array,
    hypotheses: Sequence[Hypothesis | str],
    *,
    seed: int = 0,
    **options: Any,
) -> ak.Array:
    """The events that `hepeff mem run` would weigh, with the same objects, ready for `weigh`.

    Parameters
    ----------
    source
        Files, or an awkward array with NanoAOD's names: flat as uproot gives them (`Jet_pt`), or
        in collections as coffea does (`Jet.pt`).
    hypotheses
        They decide which collections are needed.
    seed
        For the smearing of generator events.
    options
        The fields of `EventOptions`, such as `btag="Jet_btagDeepFlavB > 0.3"`.

    Returns
    -------
    The events that pass the cuts. The field `entry` is the place of each in the source.
    """
    source = source if isinstance(source, Source) else Source(source)
    hypotheses = [hypotheses] if isinstance(hypotheses, str) else hypotheses
    parsed = [Hypothesis.parse(each) if isinstance(each, str) else each for each in hypotheses]
    reader = EventReader(source, EventOptions(**options), parsed, seed=seed)
    pieces = []
    for chunk in source.chunks():
        events, passes = next(reader.read(chunk))
        pieces.append(ak.with_field(events, np.arange(chunk.start, chunk.stop), "entry")[passes])
    events = with_beams(ak.concatenate(pieces), generated_beams(source))
    return with_usual_energy(events, reader.energy.sqrt_s) if reader.energy else events


def generated_beams(source: Source) -> Beams | None:
    """The beams in the header of an LHE file, and None for any other input."""
    if source.lhe is None:
        return None
    try:
        return Beams(beam_particles(source.lhe.beams), source.lhe.beam_energies)
    except InputError as error:
        msg = f"the <init> block of {source}: {error}"
        raise InputError(msg) from None


class EventReader:
    """Reads the selected objects of each entry, also under variations of the jet energies.

    `variations` are expressions for the factor on each jet's four-momentum. The first entries are
    read at once, so that a mistake in the options shows in a dry run, not an hour into the job.

    Attributes
    ----------
    selection
        The cuts on objects, with the defaults for this kind of input filled in.
    expressions
        All that it reads.
    energy
        The collision energy that a NanoAOD file shows, if any.
    passing_share
        Of the first entries, the share that passes the cuts on events; never zero.
    """

    def __init__(
        self,
        source: Source,
        options: EventChoices,
        hypotheses: Sequence[Hypothesis],
        *,
        seed: int = 0,
        variations: Sequence[str] = (),
        needs_met: bool = True,
    ) -> None:
        self._source, self._seed, self._variations = source, seed, list(variations)
        self._options = EventOptions.of(options)
        self.is_generated = source.lhe is not None
        defaults = _NO_CUTS if self.is_generated else Selection()
        self.selection = dataclasses.replace(defaults, **cuts_in(options))
        legs = [leg for each in hypotheses for process in each.processes for leg in process.legs]
        self._kinds = {abs(pdg) for leg in legs for pdg in leg.pdgs}
        if self.is_generated:
            self._objects = _generator_objects(source, self._options)
        else:
            self._objects = self._detector_objects(needs_met)
        self.expressions = [*self._objects.expressions, self._options.cut]
        self.expressions += self._variations if self.is_generated else []
        source.branches_of(self.expressions)
        self.has_btag = self.is_generated or self._objects.has_btag
        if self._options.min_btags and not (self.has_btag or source.is_blank):
            unfilled = self._objects.unfilled_tagger
            lack = f"does not fill {unfilled}" if unfilled else "has no Jet_btag"
            msg = f"--min-btags needs b tags, and {source} {lack}: give --btag EXPR"
            raise InputError(msg)
        sample = source.sample()
        self.energy, self._checked = collision_energy(sample), {sample.file}
        events, passes = next(self.read(sample))
        self.passing_share = (passes.sum() + 1) / (len(passes) + 1)
        self._tags = ak.to_numpy(ak.flatten(events.jets.btag)) if self.has_btag else np.zeros(0)
        for text, factors in zip(variations, self._measured(sample)[1], strict=True):
            _check_factor(text, factors)

    def _detector_objects(self, needs_met: bool) -> Objects:
        source, ids, kinds = self._source, ids_in(self._options), self._kinds
        if self._options.smear:
            msg = f"--smear is for the quarks of an LHE file; the jets of {source} are measured"
            raise InputError(msg)
        needed = {"jets": bool(kinds & {*JETS}), "met": needs_met}
        needed |= {"electrons": False, "muons": False}
        needed |= {"photons": True} if PHOTON in kinds else {}
        needed |= {"taus": False} if TAU in kinds else {}
        extra = {f"factor{i}": text for i, text in enumerate(self._variations)}
        extra |= {"btag_score": self._options.btag_score} if self._options.btag_score else {}
        objects = Objects(
            source,
            [name for name, is_needed in needed.items() if is_needed],
            optional=[name for name, is_needed in needed.items() if not is_needed],
            btag=self._options.btag,
            extra={"jets": extra},
            ids={name: condition for name, condition in ids.items() if name in needed},
        )
        has_leptons = source.is_blank or {"electrons", "muons"} & {*objects.found}
        if kinds & {*LEPTONS} and not has_leptons:
            msg = (
                f"{source} has neither electrons nor muons under the names of NanoAOD or Delphes; "
                "say where they are, as in --layout muons=PREFIX"
            )
            raise InputError(msg)
        return objects

    def record(self) -> dict[str, Any]:
        """The options as they apply to this source, for the provenance."""
        stated = ("btag", "btag_score", "smear", "cut", "min_jets", "min_btags")
        return {name: getattr(self._options, name) for name in stated} | {
            # JSON has no infinity.
            "cuts": {name: x if x < np.inf else "inf" for name, x in vars(self.selection).items()},
            "ids": {name: rule.condition for name, rule in sorted(self._objects.ids.items())},
            "met": self._objects.expressions_of("met"),
            "has_btag": self.has_btag,
            "reconstructed": not self.is_generated,
        }

    def summary(self) -> list[str]:
        """Lines on the objects, their identification, the missing momentum and the b tags."""
        if self.is_generated:
            return []
        lines, objects, cuts = [], self._objects, vars(self.selection)
        kinds = {"jets": "jet", "electrons": "lepton", "muons": "lepton", "photons": "photon"}
        kinds["taus"] = "jet"
        if TAU in self._kinds and "taus" not in objects.found:
            lines.append("Hadronic taus: none in this input; say where they are with --layout")
        for name in filter(objects.found.__contains__, kinds):
            rule, kind = objects.ids.get(name), kinds[name]
            lines.append(
                f"{name.capitalize()}: pT > {cuts[f'{kind}_pt_min']:g} GeV, "
                f"|eta| < {cuts[f'{kind}_eta_max']:g}; identification: "
                + (f"{rule.name} ({rule.condition})" if rule else "none")
            )
        if met := objects.expressions_of("met"):
            jets = nanoaod.kind_of_jets(self._source)
            lines.append(
                f"Missing momentum: {', '.join(met)}" + f" (the jets are {jets} jets)" * bool(jets)
            )
        if score := self._options.btag_score:
            return [*lines, f"B tags: the score {score}"]
        if self.has_btag:
            tag = ", ".join(objects.expressions_of("jets", "btag"))
            counted = f"{self._tags.sum():,} of the first {len(self._tags):,} jets"
            return [*lines, f"B tags: {counted} ({tag})"]
        unfilled = objects.unfilled_tagger
        cause = f" ({unfilled} is not filled in this file)" if unfilled else ""
        return [
            *lines,
            f"B tags: none{cause}, so every jet may be a b jet; give --btag EXPR to use them",
        ]

    def read(self, chunk: Chunk) -> Iterator[tuple[ak.Array, Flags]]:
        """The events and whether each passes the cuts: as measured, then for each variation."""
        self._check_energy(chunk)
        events, factors = self._measured(chunk)
        passes_cut = chunk.passes(self._options.cut)
        for factor in (1.0, *factors):
            selected = select_objects(events, self.selection, jet_scale=factor)
            passes = passes_cut & ak.to_numpy(ak.num(selected.jets) >= self._options.min_jets)
            if "btag" in selected.jets.fields:
                passes &= ak.to_numpy(ak.sum(selected.jets.btag, axis=1) >= self._options.min_btags)
            yield selected, passes

    def _check_energy(self, chunk: Chunk) -> None:
        for sample in self._source.samples(chunk):
            own = None if sample.file in self._checked else collision_energy(sample)
            first = self.energy.sqrt_s if self.energy else Beams().sqrt_s
            if own and own.sqrt_s != first:
                msg = (
                    f"{sample.file} is at {own.sqrt_s:g} GeV, going by {own.evidence}, "
                    f"and the first file at {first:g} GeV; run on each energy by itself"
                )
                raise InputError(msg)
            self._checked.add(sample.file)

    def _measured(self, chunk: Chunk) -> tuple[ak.Array, list[Any]]:
        """The events before the cuts, and the factors of each variation."""
        stored = self._objects.read(chunk)
        if self.is_generated:
            smear = self._options.smear
            events = generator_events(
                stored.particles,
                smear=smear,
                seed=self._seed,
                units="GeV",
                decay_taus=TAU in self._kinds,
            )
            return events, [chunk.column(text) for text in self._variations]
        no_met = ak.zip({"px": np.zeros(len(chunk)), "py": np.zeros(len(chunk))})
        collections = {"met": no_met} | {name: stored[name] for name in stored.fields}
        events = reconstructed_events(**collections, units="GeV")
        if "jets" not in self._objects.found:
            return events, [1.0] * len(self._variations)
        jets = stored.jets
        # Jets that fail their identification are gone, and the numbers must fit the input.
        events = ak.with_field(events, ak.with_field(events.jets, jets["index"], "index"), "jets")
        return events, [jets[f"factor{i}"] for i in range(len(self._variations))]


def _check_factor(expression: str, factors: Any) -> None:
    values = np.zeros(0) if np.isscalar(factors) else ak.to_numpy(ak.ravel(factors))
    values = values[np.isfinite(values)]
    if len(values) and not 0.5 <= np.median(values) <= 2:
        msg = (
            f"the jet variation {expression!r} is about {np.median(values):.3g}, but it must be a "
            "factor near 1: write 1.03 for +3%, or a ratio such as Jet_pt_up/Jet_pt"
        )
        raise InputError(msg)


def _generator_objects(source: Source, options: EventOptions) -> Objects:
    mapped = [key for key in source.layout if not key.startswith("particles")]
    if options.btag or options.btag_score or ids_in(options) or mapped:
        msg = (
            f"{source} is an LHE file, whose particles are the objects: every b quark is tagged "
            "and every object is identified; drop --btag, --btag-score, --layout and the "
            "--...-id options"
        )
        raise InputError(msg)
    return Objects(source, ["particles"])
