"""Which polynomial |M|² is in some couplings, and at which of their values to evaluate it.

Nothing is assumed of the model, so plug-ins work too: the terms are found by evaluating |M|² at a
few momenta, and the result is checked at more values of the couplings than it has terms.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import qr

from hepeff._arrays import Floats, Ints
from hepeff.errors import InputError
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.probing import generic_points

# Six couplings at second order give 28 terms, and four at fourth order 70. Each costs a reweighting
# of every event.
MOST_TERMS = 100
# Before the terms that vanish are known, so many may have to be tried.
_MOST_CANDIDATES = 500
# An amplitude with four insertions of a coupling.
_HIGHEST_DEGREE = 8
# So far beyond any coupling's natural size that the highest power is all that is left of |M|².
_HUGE = 1e7
# Amplitudes are good to about 1e-11. What is smaller than this share of |M|² counts as rounding.
_ROUNDING = 1e-8
_MOMENTA = 8


@dataclass(frozen=True, eq=False)
class Terms:
    """The monomials Π c_i^k_i of which a polynomial is the sum.

    Attributes
    ----------
    couplings
        Their names, as the model spells them.
    powers
        The exponents k, of shape (terms, couplings).
    """

    couplings: tuple[str, ...]
    powers: Ints

    def __call__(self, values: Floats) -> Floats:
        """The monomials, of shape (..., terms), at values of shape (..., couplings)."""
        return np.prod(np.asarray(values)[..., None, :] ** self.powers, axis=-1)

    def derivative(self, values: Floats, *couplings: int) -> Floats:
        """Each monomial's derivative at one point, by the couplings with these indices in turn."""
        factors, powers = np.ones(len(self.powers)), self.powers.copy()
        for i in couplings:
            factors *= powers[:, i]
            powers[:, i] = np.maximum(powers[:, i] - 1, 0)
        return factors * Terms(self.couplings, powers)(values)

    @property
    def names(self) -> list[str]:
        """Such as "1", "ctGRe" and "ctGRe^2"."""
        factors = (zip(self.couplings, row, strict=True) for row in self.powers.tolist())
        return ["*".join(c + f"^{k}" * (k > 1) for c, k in each if k) or "1" for each in factors]


@dataclass(frozen=True, eq=False)
class Expansion:
    """The terms of one hypothesis, and as many values of its couplings, which determine them.

    Attributes
    ----------
    nominal
        The hypothesis's own values, of shape (couplings,).
    nodes
        Of shape (terms, couplings). In the middle one all terms are of a similar size.
    """

    terms: Terms
    nominal: Floats
    nodes: Floats

    @property
    def points(self) -> list[dict[str, float]]:
        """The nodes, as parameters of the hypothesis."""
        return [dict(zip(self.terms.couplings, row, strict=True)) for row in self.nodes.tolist()]

    def record(self) -> dict[str, Any]:
        """For the provenance."""
        nominal = dict(zip(self.terms.couplings, self.nominal.tolist(), strict=True))
        return {"nominal": nominal, "terms": self.terms.names}

    @property
    def inverse(self) -> Floats:
        """The matrix (terms, nodes) that turns the values at the nodes into coefficients."""
        matrix = self.terms(self.nodes)
        sizes = np.abs(matrix).max(axis=0)
        return np.linalg.inv(matrix / sizes) / sizes[:, None]


@lru_cache(maxsize=16)
def expand(hypothesis: Hypothesis, couplings: tuple[str, ...]) -> Expansion | None:
    """The polynomial in those of `couplings` on which the hypothesis depends; None without any."""
    spelt = {key.lower(): key for each in hypothesis.processes for key in each.parameters}
    known = [spelt[name.lower()] for name in couplings if name.lower() in spelt]
    probe = _Probe(hypothesis, known)
    sizes = {name: found for name in known if (found := probe.natural_size(name))}
    if not sizes:
        return None
    names, size = tuple(sizes), np.array(list(sizes.values()))
    rng = np.random.default_rng(0)
    generic = dict(zip(names, size * rng.uniform(0.5, 1.5, len(names)), strict=True))
    degrees = [probe.degree(generic, [name]) for name in names]
    for name, degree in zip(names, degrees, strict=True):  # One at a time, to name the culprit.
        probe.terms_among(np.arange(degree + 1)[:, None], {name: sizes[name]}, generic)
    candidates = _monomials(degrees, probe.degree(generic, names))
    if len(candidates) <= _MOST_CANDIDATES:
        candidates = probe.terms_among(candidates, sizes, {})
    if len(candidates) > MOST_TERMS:
        msg = (
            f"|M|² of {hypothesis.name} has more than {MOST_TERMS} terms in {', '.join(names)}: "
            "take fewer couplings, or limit their order in the process, as with NP<=1"
        )
        raise InputError(msg)
    terms = Terms(names, candidates)
    nodes = size * _nodes(terms, [probe.is_signed[name] for name in names], rng)
    return Expansion(terms, np.array([probe.nominal[name] for name in names]), nodes)


def _monomials(degrees: Sequence[int], total: int) -> Ints:
    """Exponents up to `degrees` whose sum is at most `total`, by rising sum; or too many."""
    indices = range(len(degrees))
    products = (itertools.combinations_with_replacement(indices, n) for n in range(total + 1))
    rows = ([each.count(i) for i in indices] for each in itertools.chain(*products))
    allowed = (row for row in rows if np.less_equal(row, degrees).all())
    return np.array(list(itertools.islice(allowed, _MOST_CANDIDATES + 1)))


def _nodes(terms: Terms, is_signed: Sequence[bool], rng: np.random.Generator) -> Floats:
    """Approximate Fekete points (Sommariva and Vianello, 2009), in units of the natural sizes.

    QR with column pivoting picks those of many candidates whose vectors of monomials are nearest to
    orthogonal. So each square of an amplitude dominates at some node. An integral that is precise
    at all nodes then covers every term, even one that vanishes at the nominal couplings, and by the
    Cauchy-Schwarz inequality every interference. No coupling is zero, which would drop diagrams.
    """
    shape = 100 * len(terms.powers), len(terms.couplings)
    candidates = np.where(is_signed, rng.choice([-1, 1], shape), 1) * 10 ** rng.uniform(
        -1, 1, shape
    )
    candidates[0] = rng.uniform(0.8, 1.2, shape[1])
    vectors = terms(candidates)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[0] *= 2  # The longest is picked first.
    chosen = qr(vectors.T, mode="r", pivoting=True)[1][: len(terms.powers)]
    return candidates[np.roll(chosen, len(chosen) // 2)]


class _Probe:
    """|M|² of a hypothesis at fixed momenta, as a function of its parameters."""

    def __init__(self, hypothesis: Hypothesis, names: Sequence[str]) -> None:
        self._hypothesis, self._name = hypothesis, hypothesis.name
        self._momenta = [generic_points(each, _MOMENTA) for each in hypothesis.processes]
        values = {k: x for each in hypothesis.processes for k, x in each.parameters.items()}
        self.nominal = {name: float(np.real(values[name])) for name in names}
        self.is_signed = {name: self._may_be_negative(name) for name in names}
        if "alpha_s" in names:
            msg = "alpha_s may run with the scale, so it is no coupling; use --grid alpha_s=..."
            raise InputError(msg)

    def _may_be_negative(self, name: str) -> bool:
        try:
            self._hypothesis.with_parameters({name: -1.0})
        except InputError:
            return False
        return True

    def _refuse(self, names: Sequence[str], reason: str) -> InputError:
        return InputError(
            f"|M|² of {self._name} is no polynomial in {' and '.join(names)}: {reason}; "
            f"scan it instead, as in --grid {names[0]}=START:STOP:STEP"
        )

    def channels(self, values: Mapping[str, float], varied: Sequence[str]) -> list[Floats]:
        """For each process, |M|² of shape (channels, momenta). `varied` are named in an error."""
        found = []
        for process, momenta in zip(self._hypothesis.processes, self._momenta, strict=True):
            try:
                other = process.replace(**{k: float(x) for k, x in values.items()})
            except InputError as error:
                raise self._refuse(varied, f"its values are limited ({error})") from None
            inner = {pdg for peaks in other.peaks() for _, pdg in peaks}
            outer = {pdg for leg in other.legs for pdg in leg.pdgs}
            particles = inner | outer | {each.pdg for each in other.resonances}
            if any(process.pole(pdg) != other.pole(pdg) for pdg in particles):
                raise self._refuse(varied, "it changes a mass or a width")
            found.append(other.evaluator()(momenta))
        return found

    def _total(self, values: Mapping[str, float], varied: Sequence[str]) -> Floats:
        return np.concatenate([each.sum(axis=0) for each in self.channels(values, varied)])

    def natural_size(self, name: str) -> float | None:
        """The value at which its highest power is as large as the rest; None if it has no effect.

        A coupling may act only together with another that is nominally zero.
        """
        for base in {name: self.nominal[name]}, {k: x or 1.0 for k, x in self.nominal.items()}:
            rest, moved = (self._total(base | {name: base[name] + x}, [name]) for x in (0, 0.37))
            if degree := self.degree(base | {name: 1.0}, [name]):
                highest = self._total(base | {name: _HUGE}, [name]) / _HUGE**degree
                has_both = (highest > 0) & (rest > 0)
                ratio = np.median(rest[has_both] / highest[has_both]) if has_both.any() else 1.0
                return float(f"{ratio ** (1 / degree):.2g}")
            if not np.allclose(rest, moved, rtol=_ROUNDING, atol=0):
                raise self._refuse([name], "it depends on it, but does not grow with it")
        return None

    def degree(self, base: Mapping[str, float], names: Sequence[str]) -> int:
        """The power with which |M|² grows as these couplings go to infinity together."""
        with np.errstate(all="ignore"):
            near, far = (
                self._total({**base, **{name: base[name] * x for name in names}}, names)
                for x in (_HUGE, 2 * _HUGE)
            )
            degree = np.log2(np.abs(far[near != 0] / near[near != 0])).max(initial=0).round()
        if not degree <= _HIGHEST_DEGREE:
            raise self._refuse(names, f"it grows faster than the power {_HIGHEST_DEGREE}")
        return int(degree)

    def terms_among(
        self, powers: Ints, sizes: Mapping[str, float], others: Mapping[str, float]
    ) -> Ints:
        """Those `powers` of the couplings in `sizes` that occur in any channel of any process."""
        names, size = list(sizes), np.array(list(sizes.values()))
        terms, rng = Terms(tuple(names), powers), np.random.default_rng(1)
        lowest = [-1.5 * self.is_signed[name] for name in names]
        points = rng.uniform(lowest, 1.5, (2 * len(powers) + 2, len(names)))
        values = [{**others, **dict(zip(names, size * x, strict=True))} for x in points]
        found = zip(*(self.channels(each, names) for each in values), strict=True)
        tables = [np.array(each) for each in found]
        norms = [np.abs(each).sum(axis=1).max(axis=0) + 1e-300 for each in tables]
        scaled = [each / norm for each, norm in zip(tables, norms, strict=True)]
        apart = np.hstack([each.reshape(len(points), -1) for each in scaled])
        inverse = np.linalg.pinv(terms(points))
        if not np.abs(terms(points) @ inverse @ apart - apart).max() < _ROUNDING:
            raise self._refuse(names, f"no polynomial of degree {powers.sum(axis=1).max()} fits it")
        nominal = {name: self.nominal[name] for name in names}
        at_nominal = terms(np.array(list(nominal.values())) / size) @ inverse
        expected = at_nominal @ np.hstack([each.sum(axis=1) for each in scaled])
        seen = self._total({**others, **nominal}, names) / np.concatenate(norms)
        if not np.allclose(expected, seen, rtol=1e-6, atol=1e-6):
            msg = (
                f"{self._name} has other diagrams where {' or '.join(names)} is not zero, since "
                "the lowest coupling order is then another: state the orders in the process"
            )
            raise InputError(msg)
        return powers[np.abs(inverse @ apart).max(axis=1) > _ROUNDING]
