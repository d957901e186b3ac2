"""A model from a folder in the UFO format (arXiv:1108.2040), in unitary gauge and at tree level."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from hepeff.errors import InputError, suggest
from hepeff.mem.models.cards import Entry, read_card
from hepeff.mem.models.declarations import Declaration, read_declarations
from hepeff.mem.models.expressions import Derived, Expression, Function, Scope
from hepeff.mem.models.model import FERMION, SCALAR, TENSOR, VECTOR, Model, Order, Species, Vertex
from hepeff.mem.models.standard import DEFAULTS

# The MSSM has about 50 particles, and SMEFTsim has vertices of six legs.
MAX_PARTICLES, MAX_VERTEX_LEGS = 500, 10
# The sum over all vertices of 2 to the power of their legs, which is the size of the tables that
# look them up. SMEFTsim's general model has 72,000.
MAX_SUBSETS = 1_000_000
_FILES = ("particles", "parameters", "couplings", "lorentz", "vertices")
_OPTIONAL_FILES = ("coupling_orders", "function_library")
_NO_LIMIT = 99  # an expansion_order from here on, or below one, as in MadGraph
_LARGEST_ORDER = 10_000
_STRONG_COUPLING = "sminputs", (3,)
# In a restriction card these stand for 0 and 1, in a parameter that MadGraph must not remove.
_STAND_INS = {0.000001e-99: 0.0, 9.999999e-1: 1.0}


def is_ufo(folder: Path) -> bool:
    return os.path.isfile(folder / "particles.py")  # noqa: PTH113 (never raises, for any text)


def read_ufo(folder: Path, restriction: str | None, card: Path | None) -> Model:
    """The model with the defaults of its cards. It is read again only if a file has changed."""
    if not is_ufo(folder):
        msg = f"{folder} has no particles.py: it is not a UFO folder"
        raise InputError(msg)
    cards = {path.stem.removeprefix("restrict_"): path for path in folder.glob("restrict_*.dat")}
    if restriction not in (None, "default", *cards):
        hint = suggest(str(restriction), cards) or f"; it has {', '.join(sorted(cards)) or 'none'}"
        msg = f"{folder} has no restriction {restriction!r}{hint}"
        raise InputError(msg)
    chosen = cards.get(restriction or "")
    files = [*(folder / f"{name}.py" for name in _FILES + _OPTIONAL_FILES), chosen, card]
    stamps = tuple((f, f.stat().st_mtime_ns, f.stat().st_size) for f in files if f and f.exists())
    return _with_cards(folder, chosen, card, stamps)


@functools.lru_cache(maxsize=8)
def _with_cards(
    folder: Path, restriction: Path | None, card: Path | None, stamps: tuple[tuple[Path, int, int]]
) -> Model:
    model, entries = _read(folder)
    defaults = dict(model.defaults)
    for path, stand_ins in (restriction, _STAND_INS), (card, {}):
        if path:
            values = read_card(path, {block for block, _ in entries.values()})
            found = {name: values[entry] for name, entry in entries.items() if entry in values}
            if not found:
                msg = f"{path} sets no parameter of {folder}"
                raise InputError(msg)
            defaults |= {name: stand_ins.get(value, value) for name, value in found.items()}
    return dataclasses.replace(model, defaults=defaults, files=tuple(each[0] for each in stamps))


def _read(folder: Path) -> tuple[Model, dict[str, Entry]]:
    """The model, and where each of its parameters stands in a card."""
    defaults: dict[str, complex] = {"alpha_s": DEFAULTS["alpha_s"]}
    derived: dict[str, Derived] = {}
    entries: dict[str, Entry] = {}
    names = {"ZERO": "ZERO"}  # Old models use it without declaring it.
    for each in read_declarations(folder / "parameters.py", "Parameter"):
        name = names[each.variable] = each.get("name", str)
        formula = each.formula(each.fields.get("value"))
        if name in derived or name in entries:
            each.refuse(f"the parameter {name} is declared twice")
        if (nature := each.get("nature", str)) not in ("external", "internal"):
            each.refuse(f"the nature of {name} must be 'external' or 'internal'")
        if nature == "external":
            entry = each.get("lhablock", str).lower(), each.get("lhacode", tuple)
            if name.lower() == "as" or entry == _STRONG_COUPLING:
                derived[name], name = Derived(Expression("alpha_s")), "alpha_s"
            defaults[name] = Scope({}, {}, {})(formula)
            entries[name] = entry
            if not all(isinstance(index, int) for index in entry[1]):
                each.refuse(f"the lhacode of {name} must be a list of integers")
        else:
            derived[name] = Derived(formula, each.get("type", str) == "real")
    particles = _particles(folder, names)
    species = {each.pdg: each for each in particles.values() if each}
    orders = _orders(folder)
    vertices = tuple(_vertices(folder, particles, orders))
    model = Model(str(folder), species, defaults, derived, vertices, orders, _functions(folder))
    return model, entries


def _particles(folder: Path, parameters: Mapping[str, str]) -> dict[str, Species | None]:
    """By their variables. Ghosts and Goldstone bosons, which unitary gauge lacks, are None."""
    found: dict[str, Species | None] = {}
    conjugates: dict[str, Species | None] = {}
    declared: dict[int, Species] = {}
    codes: dict[str, int] = {}
    for each in read_declarations(folder / "particles.py", "Particle", "anti"):
        if each.kind == "anti":
            found[each.variable] = each.look_up(each.fields["of"], conjugates, "particles.py")
            continue
        flags = {key.lower(): value for key, value in each.fields.items()}
        if each.get("spin", int) < 0 or any(
            flags.get(key) for key in ("ghostnumber", "goldstone", "goldstoneboson")
        ):
            found[each.variable] = conjugates[each.variable] = None
            continue
        particle = _species(each, parameters)
        if not particle.pdg or particle.pdg in declared or len(declared) >= MAX_PARTICLES:
            each.refuse(f"each particle needs its own pdg_code, and the limit is {MAX_PARTICLES}")
        conjugate = conjugates[each.variable] = particle.conjugate(each.get("antiname", str))
        # Models that MadGraph has merged declare their antiparticles in full.
        other = declared.get(-particle.pdg, conjugate)
        if other._replace(problem="") != conjugate._replace(problem=""):
            each.refuse(
                f"{particle.name} and {other.name} have opposite codes, but differ otherwise"
            )
        for own in particle, conjugate:
            if codes.setdefault(own.name, own.pdg) != own.pdg:
                each.refuse(f"two particles are called {own.name}")
        declared[particle.pdg] = particle
        found[f"{each.variable}.anti()"], found[each.variable] = conjugate, particle
    return found


def _species(each: Declaration, parameters: Mapping[str, str]) -> Species:
    pdg, name = each.get("pdg_code", int), each.get("name", str)
    spin, colour, charge = (
        each.get("spin", int),
        each.get("color", int),
        each.get("charge", int | float),
    )
    poles = (
        each.look_up(each.fields.get(k), parameters, "parameters.py") for k in ("mass", "width")
    )
    mass, width = ("" if pole == "ZERO" else pole for pole in poles)
    anti = pdg if each.get("antiname", str) == name else -pdg
    if (anti == pdg and (charge or colour not in (1, 8))) or not abs(charge) < _LARGEST_ORDER:
        each.refuse(f"the charge or the colour of {name} does not fit its antiname")
    lacking = {
        f"spin {spin - 1}/2": spin not in (SCALAR, FERMION, VECTOR, TENSOR),
        f"the colour representation {colour}": colour not in (1, 3, -3, 8),
        "a propagator of its own": each.fields.get("propagator") is not None,
        "no propagator": not each.fields.get("propagating", True),
    }
    problems = (f"{each.where}: {name} has {what}" for what, applies in lacking.items() if applies)
    return Species(pdg, name, anti, spin, colour, charge, mass, width, next(problems, ""))


def _orders(folder: Path) -> dict[str, Order]:
    path = folder / "coupling_orders.py"
    orders = {}
    for each in read_declarations(path, "CouplingOrder") if path.exists() else ():
        weight, limit = each.get("hierarchy", int), each.get("expansion_order", int)
        if abs(weight) > _LARGEST_ORDER:
            each.refuse(f"the hierarchy may be at most {_LARGEST_ORDER}")
        orders[each.get("name", str)] = Order(weight, limit if 0 < limit < _NO_LIMIT else None)
    return orders


def _functions(folder: Path) -> dict[str, Function]:
    path = folder / "function_library.py"
    functions = {}
    for each in read_declarations(path, "Function", skip_others=True) if path.exists() else ():
        arguments = each.get("arguments", tuple | str)
        names = (arguments,) if isinstance(arguments, str) else tuple(map(str, arguments))
        functions[each.get("name", str)] = Function(
            names, each.formula(each.get("expression", str))
        )
    return functions


def _vertices(
    folder: Path, particles: Mapping[str, Species | None], orders: dict[str, Order]
) -> Iterator[Vertex]:
    """Adds the orders that only the couplings name to `orders`, with MadGraph's weights."""
    couplings = {}
    for each in read_declarations(folder / "couplings.py", "Coupling"):
        if isinstance(each.fields.get("value"), dict):  # a counterterm, by its poles in ε
            continue
        powers = each.get("order", dict)
        for name, power in powers.items():
            if not (isinstance(name, str) and isinstance(power, int) and abs(power) <= _NO_LIMIT):
                each.refuse(f"the order of {each.variable} must give small integers for names")
            orders.setdefault(name, Order(2 if name == "QED" else 1))
        formula = each.formula(each.fields.get("value"))
        couplings[each.variable] = formula, tuple(sorted(powers.items()))
    structures = {
        each.variable: (each.formula(each.get("structure", str)), each.get("spins", tuple))
        for each in read_declarations(folder / "lorentz.py", "Lorentz")
    }
    subsets = 0
    for each in read_declarations(folder / "vertices.py", "Vertex"):
        listed = [each.look_up(p, particles, "particles.py") for p in each.get("particles", tuple)]
        if not 2 <= len(listed) <= MAX_VERTEX_LEGS:
            each.refuse(f"a vertex has 2 to {MAX_VERTEX_LEGS} particles")
        if (subsets := subsets + 2 ** len(listed)) > MAX_SUBSETS:
            each.refuse(f"the vertices' legs may form at most {MAX_SUBSETS:,} subsets in all")
        legs = [particle for particle in listed if particle]
        if len(legs) < len(listed):
            continue
        colours = dict(enumerate(map(each.formula, each.get("color", tuple))))
        lorentz = dict(enumerate(each.get("lorentz", tuple)))
        for key, coupling in each.get("couplings", dict).items():
            if not (
                type(key) is tuple and len(key) == 2 and key[0] in colours and key[1] in lorentz
            ):
                each.refuse(f"{key!r:.40} is not the place of a colour and a Lorentz structure")
            structure, spins = each.look_up(lorentz[key[1]], structures, "lorentz.py")
            if spins != tuple(leg.spin for leg in legs):
                each.refuse("the spins of a Lorentz structure are not those of the particles")
            for part in coupling if type(coupling) is tuple else [coupling]:
                value, powers = each.look_up(part, couplings, "couplings.py")
                yield Vertex(
                    tuple(leg.pdg for leg in legs), colours[key[0]], structure, value, powers
                )
