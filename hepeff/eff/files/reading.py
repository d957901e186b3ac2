"""How the samples of a fit were read. The model keeps it, so that later commands read alike."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

import pydantic

from hepeff.eff.files.reader import PARENT_MASS, Reader
from hepeff.eff.files.units import ModelUnits
from hepeff.eff.model import Model
from hepeff.errors import InputError
from hepeff.ntuple import Source

Role = Literal["original", "selected"]


class SampleReading(pydantic.BaseModel):
    """How one sample was read. `converted` if it was not in the unit of the model."""

    definitions: dict[str, str] = {}
    prefixes: tuple[str, ...] = ()
    cut: str | None = None
    weight: str | None = None
    converted: bool = False


class Reading(ModelUnits):
    """Stored under "reading" in a model's provenance; a model fitted on arrays has the defaults.

    `labels` are the texts for axes, and `lists` the variables that were lists of objects.
    """

    daughters: tuple[str, ...] = ()
    original: SampleReading = SampleReading()
    selected: SampleReading = SampleReading()
    passed: str | None = None
    event_id: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    labels: dict[str, str] = pydantic.Field(default_factory=dict)

    @classmethod
    def of(cls, model: Model) -> Self:
        try:
            return cls.model_validate(
                model.provenance.get("reading", {"daughters": model.decay or model.daughters})
            )
        except pydantic.ValidationError as error:
            msg = f"provenance.reading of the model is damaged: {error.errors()[0]['msg']}"
            raise InputError(msg) from None

    def naming(
        self, source: Source, texts: Sequence[str], role: Role, prefixes: Sequence[str]
    ) -> Reader:
        """Read a source with one set of names, taken whole: the first whose branches it has.

        The sets are those of the fit's sample `role`, of its other sample, and the model's own.
        The source's definitions, and `prefixes`, override them.
        """
        check_prefixes(self.daughters, prefixes)
        samples = (self.original, self.selected)[:: 1 if role == "original" else -1]
        errors = []
        for sample in (*samples, SampleReading()):
            aliases = {k: v for k, v in sample.definitions.items() if k not in source.definitions}
            reader = Reader(source, prefixes or sample.prefixes or self.daughters, aliases)
            try:
                reader.needs(texts)
            except InputError as error:
                errors.append(error)
            else:
                return reader
        msg = f"{errors[0]}. --branch and --decay say where this sample has what the model needs"
        raise InputError(msg)

    def reader(
        self,
        source: Source,
        texts: Sequence[str],
        role: Role,
        prefixes: Sequence[str],
        dimensions: Mapping[str, float],
    ) -> Reader:
        """With the model's names, and in its unit."""
        reader = self.naming(source, texts, role, prefixes)
        self.declare(dimensions, reader.names(texts))
        self.convert(reader, texts)
        self.find_lists(reader, texts)
        return reader

    def find_lists(self, reader: Reader, texts: Sequence[str]) -> None:
        """What was a list in the fit stays one, even in a file with one object in every entry."""
        reader.find_lists(texts)
        reader.find_lists({*texts} & {*self.lists}, always=True)

    def inherited(
        self, role: Role, reader: Reader, given: Mapping[str, str | None], *, alike: bool = True
    ) -> dict[str, str]:
        """The fit's "cut" and "weight" of a sample, where none is `given`.

        They are refused if they cannot mean the same here: in another unit, or if only one of the
        fit and this use has `passed`, so that the samples are not `alike`.
        """
        fitted, taken = getattr(self, role), {}
        for key in ("cut", "weight"):
            if given[key] is not None or not (text := getattr(fitted, key)):
                continue
            cure = f"the fit had --{role}-{key} {text!r}: give it or another, or 1 for none"
            if not alike or fitted.converted != (reader.momentum_factor != 1):
                how = "in another unit" if alike else "given in another way"
                msg = f"{reader.source} is {how} than the sample for which {cure}"
                raise InputError(msg)
            try:
                reader.needs([text])
            except InputError as error:
                msg = f"{error}; {cure}"
                raise InputError(msg) from None
            taken[key] = text
        return taken

    def agree_on_unit(
        self, texts: Mapping[Reader, Sequence[str]], dimensions: Mapping[str, float]
    ) -> None:
        """Convert each source to the model's unit. New sizes come from one that is in it."""
        names = (name for reader, own in texts.items() for name in reader.names(own))
        self.declare(dimensions, list(dict.fromkeys(names)))
        measured = {
            reader: self.measure(reader, texts[reader])
            for reader in sorted(texts, key=lambda each: each.source.units is None)
            if reader.source.units in (None, self.unit)
        }
        for reader, own in texts.items():
            self.convert(reader, own, measured.get(reader))


def inputs_of(variables: Sequence[str], decay: Sequence[str]) -> list[str]:
    """The expressions that stand for all that a model reads."""
    return [*variables, *[PARENT_MASS] * bool(decay)]


def check_prefixes(daughters: Sequence[str], prefixes: Sequence[str]) -> None:
    if prefixes and len(prefixes) != len(daughters):
        named = f"the daughters are {', '.join(daughters)}" if daughters else "there is no --decay"
        msg = f"got the {len(prefixes)} prefixes {', '.join(prefixes)}, but {named}"
        raise InputError(msg)
