"""The words that a process string may use: a model's particles and coupling orders."""

from collections.abc import Mapping
from typing import NamedTuple

from hepeff.mem.models.model import PARTICLES, Model
from hepeff.mem.models.standard import STANDARD

WEIGHTED = "WEIGHTED"


class Vocabulary(NamedTuple):
    """The words of a model. `orders` is None for a plug-in, whose orders are unknown."""

    particles: Mapping[str, tuple[int, ...]]
    charges: Mapping[int, float]
    orders: tuple[str, ...] | None

    @classmethod
    def of(cls, model: Model, partons: tuple[int, ...] = PARTICLES["p"]) -> "Vocabulary":
        """The model's own names, in any case, and MadGraph's for the particles that it knows."""
        own: dict[str, tuple[int, ...]] = {each.name: (pdg,) for pdg, each in model.species.items()}
        names = {name.lower(): pdgs for name, pdgs in own.items()}
        for name, pdgs in (PARTICLES | {"p": partons, "j": partons}).items():
            if present := tuple(pdg for pdg in pdgs if pdg in model.species):
                names[name] = present
        charges = {pdg: each.charge for pdg, each in model.species.items()}
        return cls(names | own, charges, (*model.orders, WEIGHTED))

    @classmethod
    def of_plugin(cls, further: Mapping[str, tuple[int, ...]]) -> "Vocabulary":
        """Any order is accepted, and any polarisation: they are the plug-in's to observe."""
        return cls({**PARTICLES, **further}, cls.of(STANDARD).charges, None)
