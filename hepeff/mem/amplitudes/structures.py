"""A Lorentz structure in a normal form: a sum of products of dots, epsilons and fermion chains."""

import ast
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hepeff.mem.models.expressions import Expression, Scope, summands
from hepeff.mem.models.model import FERMION, TENSOR, VECTOR

# The largest structures of public models have some hundred terms, of up to eight factors.
MAX_MONOMIALS, MAX_FACTORS = 2000, 16
# Their numbers are small fractions; the size of a vertex lies in its coupling.
_LARGEST_NUMBER = 1e6

Atom = tuple[str, tuple[int, ...]]  # such as Gamma(3,2,1)
Monomial = tuple[complex, tuple[Atom, ...]]

# What a Lorentz index is contracted with. FIELD: (slot, which index of it). MOMENTUM: the multiple
# of each slot's momentum. SUMMED: (an index that joins two epsilons or chains, which end of it).
FIELD, MOMENTUM, SUMMED = range(3)
Argument = tuple[int, tuple[float, ...]]
DOT, EPSILON, CHAIN = range(3)

# The numbers of Lorentz indices and of all arguments.
_SHAPES = {"Metric": (2, 2), "P": (1, 2), "Epsilon": (4, 4), "Gamma": (1, 3), "Sigma": (2, 4)}
# The eigenvalues of a diagonal matrix on the left- and the right-handed spinor.
_DIAGONAL = {"Identity": (1, 1), "ProjM": (1, 0), "ProjP": (0, 1), "Gamma5": (-1, 1)}
_SHAPES |= dict.fromkeys(_DIAGONAL, (0, 2))


class Factor(NamedTuple):
    """A chain is the spinor of the slot `bar`, its slashed arguments, and one half of `ket`."""

    kind: int
    arguments: tuple[Argument, ...]
    bar: int = -1
    ket: int = -1
    chirality: int = 0  # 0 is left


Product = tuple[Factor, ...]


def expand(formula: Expression) -> list[Monomial]:
    """Multiply out a formula in numbers and in functions of integers, whose names are kept."""

    def times(left: list[Monomial], right: list[Monomial]) -> list[Monomial]:
        checked(len(left) * len(right), sum(max(len(m[1]) for m in side) for side in (left, right)))
        products = [(x * y, a + b) for x, a in left for y, b in right]
        if not all(abs(x) <= _LARGEST_NUMBER for x, _ in products):
            formula.refuse(f"a number above {_LARGEST_NUMBER:g} belongs in the coupling")
        return products

    def checked(monomials: int, factors: int = 0) -> None:
        if monomials > MAX_MONOMIALS or factors > MAX_FACTORS:
            formula.refuse(f"the limits are {MAX_MONOMIALS} terms of {MAX_FACTORS} factors")

    def number(node: ast.expr) -> complex:
        return Scope({}, {}, {})(Expression(ast.unparse(node), formula.where))

    def visit(node: ast.expr) -> list[Monomial]:
        match node:
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                total: list[Monomial] = []
                for sign, part in summands(node):
                    total += times([(sign, ())], visit(part))
                    checked(len(total))
                return total
            case ast.BinOp(left, ast.Mult(), right):
                return times(visit(left), visit(right))
            case ast.BinOp(left, ast.Div(), right):
                return times(visit(left), [(1 / number(right), ())])
            case ast.BinOp(left, ast.Pow(), ast.Constant(2)):
                base = visit(left)
                if len(base) > 1 and any(atoms for _, atoms in base):
                    formula.refuse("the square of a sum of tensors is not supported")
                return times(base, base)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                return times([(-1 if isinstance(op, ast.USub) else 1, ())], visit(operand))
            case ast.Call(ast.Name(name), arguments, []) if name not in ("complex", "sqrt"):
                texts = [ast.unparse(each) for each in arguments]
                if not all(text.removeprefix("-").isdecimal() for text in texts):
                    formula.refuse(f"{name}, a form factor or the like, is not supported")
                return [(1, ((name, tuple(map(int, texts))),))]
            case ast.Name(name):
                formula.refuse(f"{name}, a form factor or the like, is not supported")
        return [(number(node), ())]

    try:
        return times([(1, ())], visit(formula.tree))
    except (RecursionError, ZeroDivisionError):
        formula.refuse("this divides by zero, or is nested too deeply")


def normal_form(formula: Expression, spins: Sequence[int]) -> list[tuple[complex, Product]]:
    """Each product with its number, which is real or imaginary."""
    sums: dict[tuple[complex, Product], float] = {}
    monomials = expand(formula)
    sigmas = (sum(name == "Sigma" for name, _ in atoms) for _, atoms in monomials)
    if sum(2**count for count in sigmas) > MAX_MONOMIALS:
        formula.refuse(f"the limit is {MAX_MONOMIALS} terms, and each Sigma gives two")
    for number, atoms in monomials:
        for name, indices in atoms:
            if name not in _SHAPES or len(indices) != _SHAPES[name][1]:
                formula.refuse(f"{name} with {len(indices)} indices is not supported")
        for share, plain in _without_sigma(atoms):
            for sign, product in _contract(plain, spins, formula):
                value = complex(number * share * sign)
                for key, part in ((1.0, product), value.real), ((1j, product), value.imag):
                    sums[key] = sums.get(key, 0.0) + part
    sums = {key: value for key, value in sums.items() if abs(value) > 1e-13}
    while _merge_momenta(sums):
        pass
    return [(phase * value, product) for (phase, product), value in sums.items()]


def _without_sigma(atoms: tuple[Atom, ...]) -> Iterator[Monomial]:
    """MadGraph's Sigma is i/4 [γ, γ], half of the textbooks' σ."""
    lowest = min([0, *(index for _, indices in atoms for index in indices)])
    options = []
    for inner, (name, indices) in enumerate(atoms, 1 - lowest):
        own: list[Monomial] = [(1, ((name, indices),))]
        if name == "Sigma":
            mu, nu, row, column = indices
            own = [
                (sign * 0.25j, (("Gamma", (a, row, -inner)), ("Gamma", (b, -inner, column))))
                for sign, a, b in ((1, mu, nu), (-1, nu, mu))
            ]
        options.append(own)
    for choice in itertools.product(*options):
        yield math.prod(x for x, _ in choice), tuple(atom for _, part in choice for atom in part)


def _contract(
    atoms: tuple[Atom, ...], spins: Sequence[int], formula: Expression
) -> Iterator[tuple[int, Product]]:
    """One monomial, for each chirality of its chains."""
    ends: list[tuple[int, Argument | None]] = []  # None is an index of an epsilon or a γ matrix.
    for slot, spin in enumerate(spins):
        offsets = {VECTOR: (0,), TENSOR: (1000, 2000)}.get(spin, ())
        ends += [(slot + 1 + offset, (FIELD, (slot, k))) for k, offset in enumerate(offsets)]
    metrics = [indices for name, indices in atoms if name == "Metric"]
    for name, indices in atoms:
        if name == "P":
            if not 1 <= indices[1] <= len(spins):
                formula.refuse(f"there is no particle {indices[1]}")
            unit = tuple(float(slot + 1 == indices[1]) for slot in range(len(spins)))
            ends.append((indices[0], (MOMENTUM, unit)))
        elif name != "Metric":
            ends += [(index, None) for index in indices[: _SHAPES[name][0]]]
    if set(Counter([*(index for index, _ in ends), *itertools.chain(*metrics)]).values()) - {2}:
        formula.refuse("the Lorentz indices do not pair up")
    number, labels = 1, [index for index, _ in ends]
    while metrics:
        old, new = metrics.pop()
        number *= 4 if old == new else 1
        labels = [new if index == old else index for index in labels]
        metrics = [tuple(new if index == old else index for index in pair) for pair in metrics]
    factors, open_ends = [], []
    for place, (label, (_, own)) in enumerate(zip(labels, ends, strict=True)):
        other = next(k for k, each in enumerate(labels) if each == label and k != place)
        partner = ends[other][1]
        if own is None:
            open_ends.append(partner or (SUMMED, (min(place, other), place < other)))
        elif partner and place < other:
            factors.append(Factor(DOT, tuple(sorted([own, partner]))))
    arguments = iter(open_ends)
    matrices: list[tuple[int, int, Argument | str]] = []
    for name, indices in atoms:
        if name == "Epsilon":
            factors.append(Factor(EPSILON, tuple(itertools.islice(arguments, 4))))
        elif name not in ("Metric", "P"):
            matrices.append(
                (indices[-2], indices[-1], next(arguments) if name == "Gamma" else name)
            )
    for choice in itertools.product(*_chains(matrices, spins, formula)):
        sign = math.prod(x for x, _ in choice)
        yield number * sign, tuple(sorted([*factors, *(chain for _, chain in choice)]))


def _chains(
    matrices: Sequence[tuple[int, int, Argument | str]], spins: Sequence[int], formula: Expression
) -> list[list[tuple[int, Factor]]]:
    """Each chain as a sum over chiralities. A matrix is its row, its column and what it is."""
    by_column = {column: (row, what) for row, column, what in matrices}
    chains, seen, used = [], [], 0
    for ket in [column for column in by_column if column > 0]:
        index, signs = ket, [1, 1]
        slashed: list[Argument] = []
        while index in by_column and (index == ket or index < 0):
            (index, what), used = by_column.pop(index), used + 1
            if isinstance(what, str):
                signs = [x * _DIAGONAL[what][(h + len(slashed)) % 2] for h, x in enumerate(signs)]
            else:
                slashed.append(what)
        seen += [index, ket]
        arguments = tuple(reversed(slashed))
        halves = (Factor(CHAIN, arguments, index - 1, ket - 1, h) for h in (0, 1))
        chains.append([(sign, half) for sign, half in zip(signs, halves, strict=True) if sign])
    fermions = [slot + 1 for slot, spin in enumerate(spins) if spin == FERMION]
    if used != len(matrices) or sorted(seen) != fermions:
        formula.refuse("the spinor indices do not form chains from one fermion to another")
    return chains


def _merge_momenta(sums: dict[tuple[complex, Product], float]) -> bool:
    """Join products that differ in one momentum only, as in (p - q)·A. Returns if any did."""
    hole: Argument = MOMENTUM, ()
    groups: dict[tuple[complex, Product], dict[Product, tuple[float, ...]]] = {}
    for phase, product in sums:
        for at, factor in enumerate(product):
            for place, (kind, momentum) in enumerate(factor.arguments):
                if kind == MOMENTUM:
                    gap = _replaced(product, at, place, hole)
                    groups.setdefault((phase, gap), {})[product] = momentum
    before = len(sums)
    for (phase, gap), members in sorted(groups.items(), key=lambda item: -len(item[1])):
        left = [product for product in members if (phase, product) in sums]
        if len(left) > 1:
            weights = [sums.pop((phase, product)) for product in left]
            columns = zip(*(members[product] for product in left), strict=True)
            mixed = tuple(math.fsum(map(math.prod, zip(weights, c, strict=True))) for c in columns)
            at = next(k for k, factor in enumerate(gap) if hole in factor.arguments)
            key = phase, _replaced(gap, at, gap[at].arguments.index(hole), (MOMENTUM, mixed))
            sums[key] = sums.get(key, 0.0) + 1.0
    return len(sums) < before


def _replaced(product: Product, at: int, place: int, new: Argument) -> Product:
    arguments = [new if k == place else old for k, old in enumerate(product[at].arguments)]
    ordered = sorted(arguments) if product[at].kind == DOT else arguments
    factor = product[at]._replace(arguments=tuple(ordered))
    return tuple(sorted([*product[:at], factor, *product[at + 1 :]]))
