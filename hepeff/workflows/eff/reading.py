"""How the samples of a fit were read. The model keeps it, so that later commands read alike."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self, TypeVar

import pydantic

from hepeff.eff import Model
from hepeff.errors import InputError
from hepeff.ntuple import Daughters, Source
from hepeff.workflows.eff import units
from hepeff.workflows.eff.reader import Reader
from hepeff.workflows.eff.requests import Role, SampleFiles

T = TypeVar("T")


class SampleReading(pydantic.BaseModel):
    """How one sample was read. `converted` if it was not in the unit of the model."""

    definitions: dict[str, str] = {}
    prefixes: tuple[str, ...] = ()
    cut: str | None = None
    weight: str | None = None
    converted: bool = False


class Reading(pydantic.BaseModel):
    """Stored under "reading" in a model's provenance; a model fitted on arrays has the defaults.

    `sizes` are those of the branches in `unit`, and `labels` the texts for axes.
    """

    unit: Literal["GeV", "MeV"] = "GeV"
    sizes: dict[str, units.Size] = {}
    daughters: tuple[str, ...] = ()
    original: SampleReading = SampleReading()
    selected: SampleReading = SampleReading()
    passed: str | None = None
    event_id: tuple[str, ...] = ()
    labels: dict[str, str] = {}

    @classmethod
    def of(cls, model: Model) -> Self:
        try:
            return cls.model_validate(model.provenance.get("reading", {"daughters": model.decay}))
        except pydantic.ValidationError as error:
            msg = f"provenance.reading of the model is damaged: {error.errors()[0]['msg']}"
            raise InputError(msg) from None

    def reader(
        self, source: Source, texts: Iterable[str], role: Role, prefixes: Sequence[str] = ()
    ) -> Reader:
        """Read a source as the fit read its sample `role`, or else as it read the other one.

        The source's own definitions, and `prefixes`, come before both.
        """
        samples = (self.original, self.selected)[:: 1 if role == "original" else -1]
        candidates = [*(sample.prefixes for sample in samples if sample.prefixes), self.daughters]
        prefixes = prefixes or _first_that_works(candidates, lambda p: Daughters(source, p))
        daughters = pair_up(self.daughters, prefixes)
        own, plain = source.definitions, Reader(source, daughters)
        aliases = {}
        for name in sorted((self.original.definitions | self.selected.definitions).keys() - own):
            meanings = [sample.definitions.get(name, name) for sample in samples]
            meaning = _first_that_works([*meanings, name], lambda text: plain.needs([text]))
            if meaning != name:
                aliases[name] = meaning
        reader = Reader(source, daughters, aliases)
        reader.needs(texts)
        units.convert(reader, texts, self.unit, self.sizes)
        return reader

    def completed(self, files: SampleFiles, role: Role, reader: Reader) -> SampleFiles:
        """With the fit's cut and weight for that sample, unless others are given."""
        fitted, taken = getattr(self, role), {}
        for key in ("cut", "weight"):
            if getattr(files, key) is None and (text := getattr(fitted, key)):
                cure = f"the fit had --{role}-{key} {text!r}: give another, or 1 for none"
                if fitted.converted != bool(reader.factors):
                    msg = f"{reader.source} is in another unit than the sample in which {cure}"
                    raise InputError(msg)
                try:
                    reader.needs([text])
                except InputError as error:
                    msg = f"{error}; {cure}"
                    raise InputError(msg) from None
                taken[key] = text
        return dataclasses.replace(files, **taken)


def pair_up(daughters: Sequence[str], prefixes: Sequence[str]) -> dict[str, str]:
    """Each daughter's prefix in one source; its own name if no prefixes are given."""
    if prefixes and len(prefixes) != len(daughters):
        named = f"the daughters are {', '.join(daughters)}" if daughters else "there is no --decay"
        msg = f"got the {len(prefixes)} prefixes {', '.join(prefixes)}, but {named}"
        raise InputError(msg)
    return dict(zip(daughters, prefixes or daughters, strict=True))


def _first_that_works(candidates: Sequence[T], check: Callable[[T], object]) -> T:
    """If none does, the last, whose fault is then reported where it is used."""
    for candidate in candidates:
        try:
            check(candidate)
        except InputError:
            continue
        break
    return candidate
