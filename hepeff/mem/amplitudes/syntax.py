"""The parser of MadGraph-style process strings.

chain := step ("," (step | "(" chain ")"))*
step  := names ">" [names ("|" names)* ">"] names ("/" names | "$$" names | order)*
order := ("QED" | "QCD" | "WEIGHTED") ("=" | "<=" | "==" | ">") integer
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from hepeff.errors import InputError, suggest
from hepeff.mem.amplitudes.model import NAME, PARTICLES, three_charges

MAX_LEGS = 10
MAX_LENGTH = 1000
_MAX_DEPTH = MAX_LEGS

_TOKEN = re.compile(
    r"(?P<order>(?P<coupling>qed|ew|qcd|weighted|[a-z]\w*(?=\s*<?=))"
    r"\s*(?P<relation><=|==|=|>)\s*(?P<bound>[0-9]+))"
    r"|(?P<name>[a-z0-9_+~-]+)|\{[a-z0-9+, -]+\}|\$\$|\S",
    re.IGNORECASE,
)
_UNSUPPORTED = {
    "[": "loop corrections are not supported",
    "{": "polarised particles are not supported, except in a MadGraph folder or another plug-in",
    "^": "constraints on squared orders are not supported",
    "$": "vetoes on on-shell particles are not supported ($$ removes their diagrams)",
    "=": "an order is written as QED, QCD or WEIGHTED, then =, <=, == or >, then a number",
}


class Place(NamedTuple):
    """A stretch of the process string."""

    string: str
    start: int
    end: int

    def refuse(self, reason: str) -> NoReturn:
        shown = "".join(c if c.isprintable() else " " for c in self.string)
        marker = " " * self.start + "^" * max(self.end - self.start, 1)
        msg = f"process string, column {self.start + 1}: {reason}\n  {shown}\n  {marker}"
        raise InputError(msg)


@dataclass(eq=False)
class Particle:
    """A particle or multiparticle, and the step in which it decays."""

    name: str
    pdgs: tuple[int, ...]
    place: Place
    decay: "Step | None" = None


@dataclass(eq=False)
class Step:
    """The hard scattering or one decay, with the restrictions on its diagrams."""

    initial: list[Particle]
    final: list[Particle]
    place: Place
    orders: list[tuple[str, str, int]] = field(default_factory=list)
    forbidden: set[int] = field(default_factory=set)
    forbidden_s_channels: set[int] = field(default_factory=set)
    required_s_channels: list[list[int]] = field(default_factory=list)  # alternatives

    def leaves(self) -> Iterator[Particle]:
        """The final state after all decays, in MadGraph's order."""
        for particle in self.final:
            yield from particle.decay.leaves() if particle.decay else [particle]


def parse(string: str, other_model: Mapping[str, tuple[int, ...]] | None = None) -> Step:
    """The hard scattering with its decays attached. Raises an InputError that shows the place.

    `other_model` holds the PDG codes of further names; with it any coupling order is accepted,
    and polarisations such as ``z{0}``. Both are then the plug-in's to observe.
    """
    if not isinstance(string, str) or len(string) > MAX_LENGTH:
        msg = f"a process is a string of at most {MAX_LENGTH} characters, such as 'p p > t t~'"
        raise InputError(msg)
    parser = _Parser(string, other_model)
    parser.accept("generate")
    core = parser.chain(depth=0)
    if parser.text:
        parser.unexpected("a comma or the end")
    return core


class _Parser:
    def __init__(self, string: str, other_model: Mapping[str, tuple[int, ...]] | None) -> None:
        self._string = string
        self._known = {**PARTICLES, **(other_model or {})}
        self._is_standard = other_model is None
        self._tokens = _TOKEN.finditer(string)
        self.place = Place(string, 0, 0)
        self._advance()

    def _advance(self) -> None:
        self._previous_end = self.place.end
        self._token = next(self._tokens, None)
        end = len(self._string)
        self.place = Place(self._string, *(self._token.span() if self._token else (end, end)))
        self.text = self._token[0].lower() if self._token else ""

    def accept(self, text: str) -> bool:
        found = self.text == text
        if found:
            self._advance()
        return found

    def unexpected(self, expected: str) -> NoReturn:
        found = repr(self.text) if self.text else "the end"
        symbol = "{" if self.text.startswith("{") else self.text
        self.place.refuse(_UNSUPPORTED.get(symbol, f"expected {expected}, found {found}"))

    def chain(self, depth: int) -> Step:
        if depth > _MAX_DEPTH:
            self.place.refuse(f"decays may be nested at most {_MAX_DEPTH} deep")
        step = self._step(beams=1 if depth else 2)
        decays = []
        while self.accept(","):
            if self.accept("("):
                decays.append(self.chain(depth + 1))
                if not self.accept(")"):
                    self.unexpected("')'")
            else:
                decays.append(self._step(beams=1))
        _attach(step, decays)
        _check_size(step)
        return step

    def _step(self, beams: int) -> Step:
        start = self.place.start
        initial = self._particles()
        if not self.accept(">"):
            self.unexpected("'>'")
        groups = [self._particles()]
        while self.accept("|"):
            groups.append(self._particles())
        if self.accept(">"):
            step = Step(initial, self._particles(), self.place)
            step.required_s_channels = [[_single(p) for p in group] for group in groups]
        elif len(groups) == 1:
            step = Step(initial, groups[0], self.place)
        else:
            self.unexpected("'>' after the required particles")
        self._restrictions(step)
        if self.text not in ("", ",", ")"):
            self.unexpected("a comma or the end")
        step.place = Place(self._string, start, self._previous_end)
        if len(initial) != beams or len(step.final) < 3 - beams:
            shape = "two beams" if beams == 2 else "one mother and two daughters or more"
            step.place.refuse(f"{'the scattering' if beams == 2 else 'a decay'} needs {shape}")
        _check_size(step)
        _check_charge(step)
        return step

    def _restrictions(self, step: Step) -> None:
        while self._token:
            if self._token["order"]:
                coupling = self._token["coupling"].upper().replace("EW", "QED")
                if self._is_standard and coupling not in ("QED", "QCD", "WEIGHTED"):
                    self.place.refuse(_UNSUPPORTED["="])
                step.orders.append((coupling, self._token["relation"], int(self._token["bound"])))
                self._advance()
            elif self.accept("/"):
                step.forbidden |= {abs(pdg) for p in self._particles() for pdg in p.pdgs}
            elif self.accept("$$"):
                step.forbidden_s_channels |= {pdg for p in self._particles() for pdg in p.pdgs}
            else:
                return

    def _particles(self) -> list[Particle]:
        particles = []
        while self._token and self._token["name"]:
            name, place = self.text, self.place
            self._advance()
            if re.fullmatch(r"-?[0-9]+", name):
                name = NAME.get(int(name), name)
            if name not in self._known:
                if self.text in ("^", "="):
                    place.refuse(_UNSUPPORTED[self.text])
                hint = suggest(name, self._known) or f"; there are {' '.join(self._known)}"
                place.refuse(f"unknown particle {name!r}{hint}")
            particles.append(Particle(name, self._known[name], place))
            if not self._is_standard and re.fullmatch(r"\{.+\}", self.text):
                self._advance()
        if not particles:
            self.unexpected("a particle")
        return particles


def _single(particle: Particle) -> int:
    if len(particle.pdgs) > 1:
        particle.place.refuse(f"name a single particle here, not {particle.name!r}")
    return particle.pdgs[0]


def _attach(step: Step, decays: list[Step]) -> None:
    """One decay serves every particle of its kind; several go to them in order."""
    for pdg in dict.fromkeys(_single(decay.initial[0]) for decay in decays):
        own = [decay for decay in decays if decay.initial[0].pdgs == (pdg,)]
        mothers = [particle for particle in step.final if particle.pdgs == (pdg,)]
        name = own[0].initial[0].name
        if not mothers:
            own[0].initial[0].place.refuse(
                f"there is no {name} to decay among '{' '.join(p.name for p in step.final)}'; "
                "a daughter's decay goes in parentheses with its mother's: (t > w+ b, w+ > l+ vl)"
            )
        if len(own) not in (1, len(mothers)):
            own[-1].place.refuse(
                f"{len(own)} decays for {len(mothers)} {name}: give one for all, or one each"
            )
        for index, mother in enumerate(mothers):
            mother.decay = own[index % len(own)]


def _check_size(step: Step) -> None:
    legs = 2 + sum(1 for _ in step.leaves())
    if legs > MAX_LEGS:
        step.place.refuse(
            f"this needs {legs} external legs with the beams; the limit is {MAX_LEGS}"
        )


def _check_charge(step: Step) -> None:
    def totals(particles: list[Particle]) -> set[int]:
        sums = {0}
        for particle in particles:
            sums = {total + three_charges(pdg) for total in sums for pdg in particle.pdgs}
        return sums

    def show(sums: set[int]) -> str:
        ends = [f"{q}/3" if q % 3 else str(q // 3) for q in sorted({min(sums), max(sums)})]
        return " to ".join(ends)

    if any(pdg not in NAME for particle in step.initial + step.final for pdg in particle.pdgs):
        return
    before, after = totals(step.initial), totals(step.final)
    if not before & after:
        step.place.refuse(f"charge is not conserved: {show(before)} before, {show(after)} after")
