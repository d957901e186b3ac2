"""The two decays: how the parent is produced, how it decays, and the variables of that decay."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats
from hepeff.kinematics import breakup_momentum

KAON, PION, MUON = 0.493677, 0.139570, 0.105658


class Decay(ABC):
    """A four-body decay of a meson produced inside LHCb's range of rapidity."""

    mass: float
    mean_pt: float
    daughters: tuple[str, ...]
    variables: tuple[str, ...]
    # At how many quantiles `at_points` must be called to cover what the variables leave open.
    quantiles = 1

    def parents(self, size: int, rng: np.random.Generator) -> Floats:
        """Four-momenta with dN/dpT ∝ pT / (1 + (pT/p0)²)³ and 2 < y < 4.5.

        This is a smooth imitation of the spectra at 7 TeV, not the measured tables. The density
        in rapidity falls linearly to a third.
        """
        uniform = rng.random((3, size))
        pt = 4 / np.pi * self.mean_pt * np.sqrt(1 / np.sqrt(1 - uniform[0]) - 1)
        rapidity = 2 + 2.5 * 1.5 * (1 - np.sqrt(1 - 8 / 9 * uniform[1]))
        azimuth, transverse_mass = 2 * np.pi * uniform[2], np.hypot(pt, self.mass)
        energy, pz = transverse_mass * np.cosh(rapidity), transverse_mass * np.sinh(rapidity)
        return np.stack([energy, pt * np.cos(azimuth), pt * np.sin(azimuth), pz], axis=-1)

    @abstractmethod
    def at_rest(self, size: int, rng: np.random.Generator) -> Floats:
        """The daughters (size, 4, 4) of decays at rest, in no particular orientation."""

    @abstractmethod
    def at_points(self, points: Mapping[str, Floats], quantile: float) -> tuple[Floats, Floats]:
        """Like `at_rest`, at given values of the variables; NaN outside the phase space.

        `quantile`, in (0, 1), fixes what the variables leave open. The second array is the
        weight of each decay in an average over evenly spaced quantiles.
        """

    @abstractmethod
    def describe(self, lab: Floats, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The columns of a sample: the variables, and each daughter as an array (size, 4)."""

    def survives(self, at_rest: Floats) -> np.ndarray:
        """The cuts that do not depend on the laboratory frame."""
        return np.ones(len(at_rest), dtype=bool)


class D0ToK3Pi(Decay):
    """D0 → K− π+ π+ π−, flat in phase space. The daughters are numbered in this order."""

    mass, mean_pt = 1.86484, 2.0
    daughters = ("K", "pi1", "pi2", "pi3")
    variables = ("m12", "m23", "m34", "m123", "m234")
    masses = (KAON, PION, PION, PION)

    def at_rest(self, size: int, rng: np.random.Generator) -> Floats:
        return kinematics.phase_space(self.mass, self.masses, size, rng)

    def at_points(self, points: Mapping[str, Floats], quantile: float) -> tuple[Floats, Floats]:
        # The masses give every product p_i·p_j. They leave a reflection open, but the selection
        # is mirror symmetric.
        s12, s23, s34, s123, s234 = (points[name] ** 2 for name in self.variables)
        own = np.square(self.masses)
        s13, s24 = s123 - s12 - s23 + own[:3].sum(), s234 - s23 - s34 + own[1:].sum()
        s14 = self.mass**2 + 2 * own.sum() - (s12 + s13 + s23 + s24 + s34)
        products = np.tile(np.diag(own), (len(s12), 1, 1))
        pairs = zip(combinations(range(4), 2), (s12, s13, s14, s23, s24, s34), strict=True)
        for (i, j), pair in pairs:
            products[:, i, j] = products[:, j, i] = (pair - own[i] - own[j]) / 2
        energy = products.sum(axis=2, keepdims=True) / self.mass
        lengths, axes = np.linalg.eigh(energy * energy.swapaxes(1, 2) - products)
        spatial = axes[:, :, 1:] * np.sqrt(np.maximum(lengths[:, None, 1:], 0))
        physical = (lengths[:, 0] > -1e-5) & (energy > 0).all(axis=(1, 2))
        spatial[~physical] = np.nan
        return np.concatenate([energy, spatial], axis=2), np.ones(len(energy))

    def describe(self, lab: Floats, rng: np.random.Generator) -> dict[str, np.ndarray]:
        tracks = lab.swapaxes(0, 1)
        return kinematics.four_body_masses(*tracks) | dict(zip(self.daughters, tracks, strict=True))


class B0ToKstarMuMu(Decay):
    """B0 → K*0(K+ π−) μ+ μ− and its conjugate, flat in phase space for 0.1 < q² < 19 GeV².

    m(Kπ) follows a Breit-Wigner within 100 MeV of the K*(892)0.
    """

    mass, mean_pt = 5.27966, 5.4
    daughters = ("K", "pi", "mup", "mum")
    variables = ("q2", "cos_theta_l", "cos_theta_k", "phi")
    quantiles = 200
    q2_range = (0.1, 19.0)
    k_star_mass, k_star_width, k_star_window = 0.89555, 0.0473, 0.1

    def at_rest(self, size: int, rng: np.random.Generator) -> Floats:
        trials = 3 * size + 200  # more than half are kept
        q2, m_kpi = rng.uniform(*self.q2_range, trials), self._line_shape(rng.random(trials))
        density = breakup_momentum(self.mass, m_kpi, np.sqrt(q2)) * np.sqrt(1 - 4 * MUON**2 / q2)
        kept = np.flatnonzero(density > self.mass / 2 * rng.random(trials))[:size]
        cos_l, cos_k, phi = rng.uniform(-1, 1, (3, size))
        return self._daughters(m_kpi[kept], q2[kept], cos_l, cos_k, np.pi * phi)

    def at_points(self, points: Mapping[str, Floats], quantile: float) -> tuple[Floats, Floats]:
        # Given q², m(Kπ) has its line shape times the momentum of the K*.
        q2, cos_l, cos_k, phi = (points[name] for name in self.variables)
        with np.errstate(invalid="ignore"):
            heaviest = self.mass - np.sqrt(q2)
            physical = (q2 > 4 * MUON**2) & (heaviest > self.k_star_mass - self.k_star_window)
            m_kpi = np.where(physical, self._line_shape(quantile, heaviest), np.nan)
            weight = breakup_momentum(self.mass, m_kpi, np.sqrt(q2))
            return self._daughters(m_kpi, q2, cos_l, cos_k, phi), weight

    def survives(self, at_rest: Floats) -> np.ndarray:
        """The paper's cut, |m(Kπ) − 892 MeV| > 9 MeV × sin²φ × q² / 19 GeV²."""
        kaon, pion, plus, minus = at_rest.swapaxes(0, 1)
        # `_daughters` puts the kaon in the xz plane, so the muon's azimuth is π − φ.
        sin2_phi = np.sin(np.arctan2(plus[:, 2], plus[:, 1])) ** 2
        limit = 0.009 * kinematics.mass_squared(plus + minus) / 19 * sin2_phi
        return np.abs(kinematics.mass(kaon + pion) - 0.892) > limit

    def describe(self, lab: Floats, rng: np.random.Generator) -> dict[str, np.ndarray]:
        # The selection is blind to charge and mirror symmetric, so any decay may be turned into
        # its CP image afterwards.
        conjugate = rng.random(len(lab)) < 0.5
        image = lab[:, [0, 1, 3, 2]] * np.array([1, 1, -1, 1])
        tracks = np.where(conjugate[:, None, None], image, lab).swapaxes(0, 1)
        kaon, pion, plus, minus = tracks
        return {
            **kinematics.angular_variables(kaon, pion, plus, minus, conjugate),
            "m_kpi": kinematics.invariant_mass(kaon, pion),
            "B_ID": np.where(conjugate, -511, 511).astype(np.int32),
            "K_ID": np.where(conjugate, -321, 321).astype(np.int32),
            "mup_ID": np.full(len(lab), -13, np.int32),
            **dict(zip(self.daughters, tracks, strict=True)),
        }

    def _line_shape(self, uniform: Floats | float, heaviest: Floats | float = np.inf) -> Floats:
        half_width = self.k_star_width / 2
        low = np.arctan(-self.k_star_window / half_width)
        high = np.arctan(np.minimum(self.k_star_window, heaviest - self.k_star_mass) / half_width)
        return self.k_star_mass + half_width * np.tan(low + (high - low) * uniform)

    def _daughters(
        self, m_kpi: Floats, q2: Floats, cos_l: Floats, cos_k: Floats, phi: Floats
    ) -> Floats:
        """The inverse of `kinematics.angular_variables` for a B0, with the K* along +z."""
        m_mumu = np.sqrt(q2)
        flight = breakup_momentum(self.mass, m_kpi, m_mumu)
        hadrons = _two_body(m_kpi, flight, (KAON, PION), cos_k, np.zeros_like(phi))
        muons = _two_body(m_mumu, -flight, (MUON, MUON), -cos_l, np.pi - phi)
        return np.stack([*hadrons, *muons], axis=1)


def _two_body(
    mass: Floats, pz: Floats, masses: tuple[float, float], cosine: Floats, azimuth: Floats
) -> tuple[Floats, Floats]:
    """The daughters of a mother flying along z, given the first one's angles in its rest frame."""
    zero, momentum = np.zeros_like(mass), breakup_momentum(mass, *masses)
    mother = np.stack([np.hypot(mass, pz), zero, zero, pz], axis=-1)
    pt = momentum * np.sqrt(1 - cosine**2)
    energy = np.sqrt(momentum**2 + masses[0] ** 2)
    first = np.stack([energy, pt * np.cos(azimuth), pt * np.sin(azimuth), momentum * cosine], -1)
    first = kinematics.from_rest_frame(first, mother)
    return first, mother - first
