"""Samples whose true efficiency is known at every point, for efficiency.py.

The defaults of `hepeff.eff.fit` were tuned with nearly all of these cases in view, on other seeds.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from scipy.spatial.transform import Rotation
from scipy.special import expit, ndtr

from hepeff import kinematics, samples

Columns = dict[str, np.ndarray]
PROBES = 2000
PION, KAON = 0.13957, 0.493677


@dataclass(frozen=True)
class Case:
    """Two samples, and probes: points drawn like the original, with the true efficiency."""

    original: Columns
    selected: Columns
    probes: Columns
    truth: np.ndarray
    truth_err: np.ndarray
    variables: list[str]
    options: dict[str, Any] = field(default_factory=dict)


def _take(columns: Columns, rows: Any) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _collect(draw: Callable[[], Columns], size: int) -> Columns:
    parts = [draw()]
    while sum(len(next(iter(part.values()))) for part in parts) < size:
        parts.append(draw())
    return {name: np.concatenate([part[name] for part in parts])[:size] for name in parts[0]}


def analytic(draw: Callable, efficiency: Callable, size: int, seed: int = 0) -> Case:
    """Independent samples of `size` events, from `draw(rng, n)` and `efficiency(**columns)`."""
    rng = np.random.default_rng(seed)

    def select() -> Columns:
        events = draw(rng, size)
        return _take(events, rng.random(size) < efficiency(**events))

    probes = draw(rng, PROBES)
    truth = efficiency(**probes) * np.ones(PROBES)
    return Case(draw(rng, size), _collect(select, size), probes, truth, 0 * truth, list(probes))


def angles(rng, n):
    x = rng.uniform([0.1, -1, -1, -np.pi], [19, 1, 1, np.pi], (n, 4))
    return dict(zip(("q2", "cos_l", "cos_k", "phi"), x.T, strict=True))


def constant(**_):
    return 0.5


def odd_terms(q2, cos_l, cos_k, phi):
    even = (1 - 0.6 * cos_l**2 * np.exp(-q2 / 6)) * (1 - 0.35 * ((1 + cos_k) / 2) ** 3)
    return 0.8 * even * (1 - 0.008 * q2 * np.sin(phi) ** 2) * (1 + 0.03 * (cos_l + np.sin(phi)))


def dalitz(rng, n):
    k, pi1, pi2 = kinematics.phase_space(5.28, [KAON, PION, PION], n, rng).transpose(1, 0, 2)
    return {"s_kpi": kinematics.mass_squared(k + pi1), "s_pipi": kinematics.mass_squared(pi1 + pi2)}


def charm_vetoes(s_kpi, s_pipi):
    third = 5.28**2 + KAON**2 + 2 * PION**2 - s_kpi - s_pipi
    corners = np.prod([1 - 0.6 * np.exp(-(28 - s) / 4) for s in (s_kpi, s_pipi, third)], axis=0)
    return corners * (np.abs(np.sqrt(s_kpi) - 1.865) > 0.06) * (np.abs(s_pipi - 9.6) > 0.5)


def leptons(rng, n):
    return {
        "pt": 15 + rng.gamma(1.5, 18, n),
        "eta": np.clip(rng.normal(0, 1.4, n), -2.5, 2.5),
        "phi": rng.uniform(-np.pi, np.pi, n),
        "vertices": rng.poisson(25, n).astype(float),
    }


def trigger(pt, eta, phi, vertices):
    turn_on = 0.05 + 0.95 * ndtr((pt - 24 - 2 * np.abs(eta)) / (3 + 0.05 * vertices))
    crack = 1 - 0.45 * (np.abs(np.abs(eta) - 1.5) < 0.08)
    dead_sector = 1 - 0.5 * ((eta < -1.3) & (phi > -1.6) & (phi < -0.9))
    return 0.95 * turn_on * crack * dead_sector * (1 - 0.003 * vertices)


def decay_time(rng, n):
    return {"t": rng.exponential(1.5, n)}


def acceptance(t):
    return (0.04 + 0.96 * (1.6 * t) ** 2 / (1 + (1.6 * t) ** 2)) * np.exp(-0.03 * t)


def correlated(rng, n, size):
    x = rng.normal(size=(size, n))
    x[1:] += 0.6 * x[:-1]
    return {f"x{i}": values for i, values in enumerate(x)}


def three_matter(x0, x3, x7, **_):
    return expit(1 + 0.8 * x0 - 0.3 * x3**2) * (0.75 + 0.25 * np.tanh(x3 * x7))


def all_matter(**x):
    values = list(x.values())
    cuts = [expit(2.2 + a - 0.5 * b) for a, b in zip(values, values[1:] + values[:1], strict=True)]
    return np.prod(cuts, axis=0)


def cube(rng, n, size):
    return {f"x{i}": values for i, values in enumerate(rng.random((size, n)))}


def ripples(x0, x1, x2):
    bump = np.exp(-((x0 - 0.3) ** 2 + (x1 - 0.6) ** 2 + (x2 - 0.5) ** 2) / 0.05)
    return 0.6 * (1 + 0.25 * np.sin(7 * x0 + 4 * x1) * x2) * (1 - 0.5 * bump)


def slanted_cut(x0, x1, x2, x3, x4):
    return (0.4 + 0.5 * x2 * (1 - 0.5 * x3)) * (x0 + x1 < 1.55) * (1 - 0.3 * (x4 > 0.7))


def tracked_decay(mass, daughters, identical, pt_cuts, size, seed=0) -> Case:
    """A flat decay, boosted forward, whose daughters must each pass a cut on pT."""
    rng = np.random.default_rng(seed)
    names = list(daughters)

    def passes(rest: np.ndarray) -> np.ndarray:
        pt, eta = 2 + rng.exponential(mass, len(rest)), rng.uniform(2, 4.5, len(rest))
        parent = kinematics.from_pt_eta_phi_mass(pt, eta, 0.0, mass)
        lab = kinematics.from_rest_frame(rest, parent[:, None])
        track_pt = np.hypot(lab[..., 1], lab[..., 2])
        return (track_pt > pt_cuts).all(axis=1) & (track_pt.max(axis=1) > 0.7 * mass)

    def describe(rest: np.ndarray) -> Columns:
        chains = [
            (i, i + k) for k in (2, 3, 4) for i in range(len(names) - k + 1) if k < len(names)
        ]
        masses = {f"m{i + 1}to{j}": kinematics.mass(rest[:, i:j].sum(axis=1)) for i, j in chains}
        return masses | dict(zip(names, rest.transpose(1, 0, 2), strict=True))

    def draw(n: int) -> np.ndarray:
        return kinematics.phase_space(mass, list(daughters.values()), n, rng)

    def select() -> Columns:
        rest = draw(size)
        return describe(rest[passes(rest)])

    points, trials = draw(PROBES), 10_000
    truth = np.zeros(PROBES)
    for _ in range(trials):
        turned = points.copy()
        turned[..., 1:] = points[..., 1:] @ Rotation.random(rng=rng).as_matrix()
        truth += passes(turned) / trials
    probes = describe(points)
    return Case(
        describe(draw(size)),
        _collect(select, size),
        probes,
        truth,
        np.sqrt(truth * (1 - truth) / trials),
        [name for name in probes if name not in names],
        {"decay": names, "identical": identical},
    )


D0_DECAY = {"decay": ["K", "pi1", "pi2", "pi3"], "identical": [("pi1", "pi2")]}


def paper_decay(name: str, size: int, options: dict[str, Any], seed: int = 0) -> Case:
    made = samples.generate(name, size + PROBES, seed=1 + seed)
    original, selected = (
        {name: np.asarray(events[name]) for name in made.variables}
        | {name: kinematics.as_array(events[name]) for name in options.get("decay", ())}
        for events in (made.original, made.selected)
    )
    probes = _take(original, slice(size, None))
    truth = samples.true_efficiency(name, probes, trials=300_000)
    first = slice(size)
    both = _take(original, first), _take(selected, first)
    return Case(*both, probes, truth.eff, truth.eff_err, list(made.variables), options)


def from_folder(folder: Path, decay: list[str], identical: list[list[str]]) -> Case:
    """Read original.root, selected.root and probe.root, each with a tree `events`.

    The probes hold `true_eff` and `true_eff_err`. Branches that end in _PE, _PX, _PY or _PZ are
    four-momenta, and all others are the variables.
    """
    parts = ("PE", "PX", "PY", "PZ")
    trees = []
    for name in ("original", "selected", "probe"):
        with uproot.open(folder / f"{name}.root") as file:
            trees.append(file["events"].arrays(library="np"))
    variables = [name for name in trees[0] if name.rpartition("_")[2] not in parts]
    for tree in trees:
        tree.update({d: np.stack([tree[f"{d}_{part}"] for part in parts], axis=1) for d in decay})
    truth = trees[2]["true_eff"], trees[2]["true_eff_err"]
    return Case(*trees, *truth, variables, {"decay": decay, "identical": identical})


PAPER = {
    "d0": partial(paper_decay, "d0", 230_000, D0_DECAY),
    "d0_masses": partial(paper_decay, "d0", 230_000, {}),
    "d0_tight": partial(paper_decay, "d0_tight", 230_000, D0_DECAY),
    "d0_small": partial(paper_decay, "d0_tight", 20_000, D0_DECAY),
    "b0": partial(paper_decay, "b0", 600_000, {}),
}
OTHERS = {
    "flat": partial(analytic, angles, constant, 100_000),
    "odd_terms": partial(analytic, angles, odd_terms, 200_000),
    "vetoes": partial(analytic, dalitz, charm_vetoes, 100_000),
    "trigger": partial(analytic, leptons, trigger, 100_000),
    "3_of_10": partial(analytic, partial(correlated, size=10), three_matter, 50_000),
    "tiny": partial(analytic, angles, odd_terms, 5_000),
    "decay_time": partial(analytic, decay_time, acceptance, 30_000),
    "8_of_8": partial(analytic, partial(correlated, size=8), all_matter, 100_000),
    "ripples": partial(analytic, partial(cube, size=3), ripples, 50_000),
    "slanted_cut": partial(analytic, partial(cube, size=5), slanted_cut, 100_000),
    "three_body": partial(
        tracked_decay, 5.28, {"K": KAON, "pi1": PION, "pi2": PION}, [], [1.0, 0.7, 0.7], 50_000
    ),
    "kkpipi": partial(
        tracked_decay,
        5.37,
        {"K1": KAON, "K2": KAON, "pi1": PION, "pi2": PION},
        [],
        [0.9, 0.9, 0.5, 0.8],
        100_000,
    ),
    "huge": partial(analytic, angles, odd_terms, 5_000_000),
}
CASES = PAPER | OTHERS
