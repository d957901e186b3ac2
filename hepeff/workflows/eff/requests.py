"""What a user asks of `eff fit` and `eff closure`. Cuts, weights and variables are expressions."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hepeff.errors import InputError
from hepeff.ntuple import Source

Role = Literal["original", "selected"]

# The bins of q² in GeV² in which arXiv:1602.03758 tests its correction.
PAPER_Q2_EDGES = (0.1, 0.98, *range(2, 20))


@dataclass(frozen=True)
class SampleFiles:
    """One sample. Its cut and weight see its branches in its own unit.

    `prefixes` name the daughters where this sample calls them otherwise than the model.
    """

    source: Source | None = None
    cut: str | None = None
    weight: str | None = None
    prefixes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SamplePair:
    """The original sample, and either a selected one or the cut `passed` that marks it.

    Rows with the same values of `event_id` stay in one fold. By default those are the run and
    event numbers, if the trees have any.
    """

    original: SampleFiles
    selected: SampleFiles = SampleFiles()
    passed: str | None = None
    event_id: tuple[str, ...] = ()

    @property
    def by_role(self) -> dict[Role, SampleFiles]:
        return {"original": self.original, "selected": self.selected}

    @property
    def sources(self) -> dict[str, Source]:
        return {role: files.source for role, files in self.by_role.items() if files.source}

    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = {"passed": self.passed, "event_id": self.event_id}
        for role, files in self.by_role.items():
            config |= {f"{role}_cut": files.cut, f"{role}_weight": files.weight}
            config[f"{role}_decay"] = files.prefixes
        return config


@dataclass(frozen=True)
class Checks:
    """Where closure is tested, in the model's unit. With no slices or regions, each variable is cut
    into slices.

    Attributes
    ----------
    spectators
        Variables that are compared, but not trained on.
    slices
        For a variable, its edges as text such as "0,1,2", or "paper" for the 19 bins of q².
    regions
        A cut for each name.
    labels
        The text on the axis of a variable.
    """

    spectators: tuple[str, ...] = ()
    slices: Mapping[str, str] = field(default_factory=dict)
    regions: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def expressions(self) -> list[str]:
        return [*self.spectators, *self.slices, *self.regions.values()]

    def edges(self, variable: str, unit: str) -> list[float]:
        text = self.slices[variable]
        if text == "paper":
            return [edge * (1e6 if unit == "MeV" else 1.0) for edge in PAPER_Q2_EDGES]
        try:
            edges = [float(edge) for edge in text.split(",")]
        except ValueError:
            edges = [math.nan]
        if len(edges) < 2 or not all(low < high for low, high in itertools.pairwise(edges)):
            msg = f"--slices {variable}={text}: give rising edges such as 0,1,2.5, or 'paper'"
            raise InputError(msg)
        return edges


@dataclass(frozen=True)
class FitRequest:
    """The arguments of `hepeff.eff.fit`, and two more.

    `daughters` are read for the `decay.` variables alone, where `decay` also trains on their
    momenta. Each method of `cross_checks` is fitted too, and shown beside the main one.
    """

    variables: tuple[str, ...] = ()
    decay: tuple[str, ...] = ()
    daughters: tuple[str, ...] = ()
    identical: tuple[tuple[str, ...], ...] = ()
    generated: float | None = None
    method: str = "auto"
    cross_checks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.variables and not self.decay:
            msg = "say what the efficiency depends on, with --vars, --decay or both"
            raise InputError(msg)
        if self.decay and self.daughters:
            msg = "give --decay or --daughters, not both: --decay also names the daughters"
            raise InputError(msg)
