"""The parser of MadGraph-style process strings.

chain := step ("," (step | "(" chain ")"))*
step  := names ">" [names ("|" names)* ">"] names ("/" names | "$$" names | order)*
name  := particle ["{" ("0" | "T" | "L" | "R" | "+" | "-")+ "}" | "{U}"]
order := name ["^2"] ("=" | "<=" | "==" | ">") integer
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from hepeff.errors import InputError, suggest
from hepeff.mem.amplitudes.vocabulary import Vocabulary
from hepeff.mem.models.model import NAME

# The legs after all decays: four top quarks need 14. The work on one scattering or decay grows as
# 3 to the power of its own legs, which have a lower limit.
MAX_LEGS, MAX_STEP_LEGS = 16, 10
MAX_LENGTH = 1000
_MAX_DEPTH = MAX_LEGS


_HELICITIES = {"0": (0,), "t": (-1, 1), "l": (-1,), "-": (-1,), "r": (1,), "+": (1,)}

# Before ">" only a known name is an order, for "h > 22 22" is a decay.
_TOKEN = (
    r"(?P<order>(?P<coupling>%s|[a-z]\w*(?=\s*(<?=|\^)))\s*(?P<squared>\^\s*2)?"
    r"\s*(?P<relation><=|==|=|>)\s*(?P<bound>[0-9]+))"
    r"|(?P<name>[a-z0-9_+~-]+)|\{[a-z0-9+, -]+\}|\$\$|\S"
)
_UNSUPPORTED = {
    "[": "loop corrections are not supported",
    "{": "a polarisation follows its particle, as in z{0}, z{T}, t{L}, t{R} or t{U}",
    "^": "a squared order is written as in QED^2==2",
    "$": "vetoes on on-shell particles are not supported ($$ removes their diagrams)",
    "=": "an order is written as its name, then =, <=, == or >, then a number",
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
    helicities: frozenset[int] = frozenset()  # their signs, if it is polarised
    is_uncorrelated: bool = False  # whether its decay is averaged over its spin


@dataclass(eq=False)
class Step:
    """The hard scattering or one decay, with the restrictions on its diagrams."""

    initial: list[Particle]
    final: list[Particle]
    place: Place
    orders: list[tuple[str, str, int]] = field(default_factory=list)
    squared_orders: list[tuple[str, str, int]] = field(default_factory=list)
    forbidden: set[int] = field(default_factory=set)
    forbidden_s_channels: set[int] = field(default_factory=set)
    required_s_channels: list[list[int]] = field(default_factory=list)  # alternatives

    def leaves(self) -> Iterator[Particle]:
        """The final state after all decays, in MadGraph's order."""
        for particle in self.final:
            yield from particle.decay.leaves() if particle.decay else [particle]


def parse(string: str, vocabulary: Vocabulary) -> Step:
    """The hard scattering with its decays attached. Raises an InputError that shows the place."""
    if not isinstance(string, str) or len(string) > MAX_LENGTH:
        msg = f"a process is a string of at most {MAX_LENGTH} characters, such as 'p p > t t~'"
        raise InputError(msg)
    parser = _Parser(string, vocabulary)
    parser.accept("generate")
    core = parser.chain(depth=0)
    if parser.text:
        parser.unexpected("a comma or the end")
    return core


class _Parser:
    def __init__(self, string: str, vocabulary: Vocabulary) -> None:
        self._string = string
        self._known, self._charges, self._orders = vocabulary
        orders = {"qed", "qcd", "ew", "weighted", *(name.lower() for name in self._orders or ())}
        words = "|".join(re.escape(name) for name in orders - self._known.keys() if name)
        self._tokens = re.finditer(_TOKEN % words, string, re.IGNORECASE)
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
            step.required_s_channels = [[_single(_plain(p)) for p in group] for group in groups]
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
        _check_charge(step, self._charges)
        if step.squared_orders and beams == 1 and self._orders is not None:
            step.place.refuse("squared orders are supported in the scattering, not in a decay")
        return step

    def _restrictions(self, step: Step) -> None:
        while self._token:
            if self._token["order"]:
                orders = step.squared_orders if self._token["squared"] else step.orders
                name = self._order(self._token["coupling"])
                orders.append((name, self._token["relation"], int(self._token["bound"])))
                self._advance()
            elif self.accept("/"):
                step.forbidden |= {abs(pdg) for p in self._particles() for pdg in _plain(p).pdgs}
            elif self.accept("$$"):
                step.forbidden_s_channels |= {
                    pdg for p in self._particles() for pdg in _plain(p).pdgs
                }
            else:
                return

    def _order(self, typed: str) -> str:
        if self._orders is None or typed in self._orders:
            return typed
        spellings = {"ew": "QED"} | {name.lower(): name for name in self._orders}
        if spellings.get(typed.lower()) not in self._orders:
            hint = suggest(typed, self._orders) or f"; there are {' '.join(self._orders[:20])}"
            self.place.refuse(f"the model has no coupling order {typed}{hint}")
        return spellings[typed.lower()]

    def _particles(self) -> list[Particle]:
        particles = []
        while self._token and self._token["name"]:
            typed, place = self._token[0], self.place
            name = (
                typed
                if self._known.get(typed, ()) not in ((), self._known.get(self.text))
                else self.text
            )
            self._advance()
            if re.fullmatch(r"-?[0-9]+", name):
                own = (key for key, pdgs in self._known.items() if pdgs == (int(typed),))
                name = min(own, key=lambda key: key != NAME.get(int(typed)), default=name)
            if name not in self._known:
                if self.text in ("^", "="):
                    place.refuse(_UNSUPPORTED[self.text])
                hint = suggest(name, self._known) or f"; there are {' '.join(self._known)}"
                place.refuse(f"unknown particle {name!r}{hint}")
            particles.append(Particle(name, self._known[name], place))
            if re.fullmatch(r"\{.+\}", self.text):
                if self._orders is not None:
                    self._polarise(particles[-1])
                self._advance()
        if not particles:
            self.unexpected("a particle")
        return particles

    def _polarise(self, particle: Particle) -> None:
        _single(particle)
        letters = set(self.text[1:-1]) - {" ", ","}
        if letters == {"u"}:
            particle.is_uncorrelated = True
            return
        if not letters or not letters <= _HELICITIES.keys():
            self.place.refuse(_UNSUPPORTED["{"])
        particle.helicities = frozenset(h for letter in letters for h in _HELICITIES[letter])


def _plain(particle: Particle) -> Particle:
    if particle.helicities or particle.is_uncorrelated:
        particle.place.refuse("give the polarisation where the particle is a beam or a product")
    return particle


def _single(particle: Particle) -> int:
    if len(particle.pdgs) > 1:
        particle.place.refuse(f"name a single particle here, not {particle.name!r}")
    return particle.pdgs[0]


def _attach(step: Step, decays: list[Step]) -> None:
    """One decay serves every particle of its kind; several go to them in order."""
    for pdg in dict.fromkeys(_single(_plain(decay.initial[0])) for decay in decays):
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
    if (own := len(step.initial) + len(step.final)) > MAX_STEP_LEGS:
        step.place.refuse(
            f"this has {own} particles in one step; the limit is {MAX_STEP_LEGS}, so name the "
            "resonances in decay chains"
        )
    legs = 2 + sum(1 for _ in step.leaves())
    if legs > MAX_LEGS:
        step.place.refuse(
            f"this needs {legs} external legs with the beams; the limit is {MAX_LEGS}"
        )


def _check_charge(step: Step, charges: Mapping[int, float]) -> None:
    def totals(particles: list[Particle]) -> set[int]:
        sums = {0}
        for particle in particles:
            sums = {total + round(3 * charges[pdg]) for total in sums for pdg in particle.pdgs}
        return sums

    def show(sums: set[int]) -> str:
        ends = [f"{q}/3" if q % 3 else str(q // 3) for q in sorted({min(sums), max(sums)})]
        return " to ".join(ends)

    thirds = [3 * charges.get(pdg, 0.5) for each in step.initial + step.final for pdg in each.pdgs]
    if any(abs(third - round(third)) > 1e-6 for third in thirds):  # unknown or exotic
        return
    before, after = totals(step.initial), totals(step.final)
    if not before & after:
        step.place.refuse(f"charge is not conserved: {show(before)} before, {show(after)} after")
