"""How the samples of a fit were read. The model keeps it, so that later commands read alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self, TypeVar

import pydantic

from hepeff.eff import Model
from hepeff.errors import InputError
from hepeff.ntuple import Daughters, Source
from hepeff.workflows.eff import units
from hepeff.workflows.eff.reader import Reader
from hepeff.workflows.eff.requests import Role

T = TypeVar("T")


class Naming(pydantic.BaseModel):
    """The definitions of one sample, and the prefixes of its daughters."""

    definitions: dict[str, str] = {}
    prefixes: tuple[str, ...] = ()


class Reading(pydantic.BaseModel):
    """Stored under "reading" in a model's provenance; a model fitted on arrays has the defaults.

    `sizes` are the typical sizes of the branches in `unit`, and `labels` the texts for axes.
    """

    unit: Literal["GeV", "MeV"] = "GeV"
    sizes: dict[str, pydantic.PositiveFloat] = {}
    daughters: tuple[str, ...] = ()
    original: Naming = Naming()
    selected: Naming = Naming()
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
        namings = (self.original, self.selected)[:: 1 if role == "original" else -1]
        candidates = [*(naming.prefixes for naming in namings if naming.prefixes), self.daughters]
        prefixes = prefixes or _first_that_works(candidates, lambda p: Daughters(source, p))
        own = source.definitions
        aliases = {}
        for name in sorted((self.original.definitions | self.selected.definitions).keys() - own):
            meanings = [naming.definitions.get(name, name) for naming in namings]
            meaning = _first_that_works([*meanings, name], lambda text: source.branches_of([text]))
            if meaning != name:
                aliases[name] = meaning
        reader = Reader(source, pair_up(self.daughters, prefixes), aliases)
        reader.needs(texts)
        units.convert(reader, texts, self.unit, self.sizes)
        return reader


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
