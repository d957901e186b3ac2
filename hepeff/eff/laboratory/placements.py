"""Decays that are turned at random and given another event's parent.

A *placement* is a rotation of a decay at rest, followed by the boost of a parent. All parents are
turned about the beam, which is the z axis, until they fly in the xz plane.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import kernel

# All events draw from one stock of placements, whose fluctuations they share. It is at least this
# large, and at least twice as large as the sample.
FEWEST_PLACEMENTS = 1 << 16
# A smaller pT over the mass is the rounding of single precision.
ALONG_BEAM = 1e-6


@dataclass(frozen=True)
class Tracks:
    """Decays in the laboratory.

    Attributes
    ----------
    momenta
        The daughters' px, py and pz, shape (3, daughters, rows).
    velocity
        The parents' px and pz over their mass, shape (2, rows).
    """

    momenta: Singles
    velocity: Singles

    @classmethod
    def of(cls, decays: Floats) -> Self:
        """From four-momenta of shape (events, daughters, 4)."""
        parent = decays.sum(axis=1)
        azimuth = np.arctan2(parent[:, 2], parent[:, 1])
        cos, sin, (_, x, y, z) = np.cos(azimuth), np.sin(azimuth), decays.T
        momenta = np.array([cos * x + sin * y, cos * y - sin * x, z])
        velocity = np.array([np.hypot(*parent.T[1:3]), parent[:, 3]]) / kinematics.mass(parent)
        velocity[0, velocity[0] < ALONG_BEAM] = 0.0
        return cls(momenta.astype(np.float32, order="C"), velocity.astype(np.float32, order="C"))

    def __len__(self) -> int:
        return self.velocity.shape[1]

    def take(self, rows: Any) -> "Tracks":
        return Tracks(self.momenta.take(rows, axis=-1), self.velocity.take(rows, axis=-1))


def at_rest(decays: Floats) -> Singles:
    """Boost four-momenta of shape (events, daughters, 4) to the frame of their sum."""
    return kinematics.to_rest_frame(decays, decays.sum(axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class Placements:
    """A Sobol sequence of placements, whose parents are those of a sample.

    Any aligned stretch of 2^k of them covers the orientations and the parents' pT evenly, so a
    mean over it converges faster than one over random placements (quasi-Monte Carlo).

    Attributes
    ----------
    matrices
        The rows x, y and z of each Lorentz transformation, shape (3, 4, placements).
    velocity
        As in `Tracks`.
    """

    matrices: Singles
    velocity: Singles

    @classmethod
    def draw(cls, velocity: Singles, weights: Floats, rng: np.random.Generator) -> Self:
        """Make the placements, with the parents in proportion to the size of their weights.

        `velocity` holds the sample's parents, as in `Tracks`. Of the four Sobol coordinates, one
        picks the parent by its rank in pT, and three are the Euler angles of the rotation.
        """
        from scipy.stats import qmc  # Slow to import, and not needed to apply a model.

        power = (max(2 * len(weights), FEWEST_PLACEMENTS) - 1).bit_length()
        rank, polar, azimuth, roll = qmc.Sobol(4, rng=rng).random_base2(power).T
        order = np.argsort(velocity[0])
        cumulative = np.cumsum(np.abs(weights[order]))
        velocity = velocity.take(order[np.searchsorted(cumulative, rank * cumulative[-1])], axis=1)

        # Three axes in the decay's rest frame, of which the parent flies along the last.
        cos, sin = 2 * polar - 1, 2 * np.sqrt(polar * (1 - polar))
        azimuth, roll = (2 * np.pi * angle.astype(np.float32) for angle in (azimuth, roll))
        x, y, zero = np.cos(azimuth), np.sin(azimuth), np.zeros_like(cos)
        north, east = np.array([zero, cos * x, cos * y, -sin]), np.array([zero, -y, x, zero])
        across = np.cos(roll) * north + np.sin(roll) * east
        normal = np.cos(roll) * east - np.sin(roll) * north
        speed = np.hypot(*velocity)
        along = np.array([speed, *(np.hypot(1, speed) * np.array([sin * x, sin * y, cos]))])

        tilt = np.arctan2(*velocity)
        cos, sin = np.cos(tilt), np.sin(tilt)
        matrices = [cos * across + sin * along, normal, cos * along - sin * across]
        return cls(np.array(matrices, np.float32), velocity)

    def shuffled(self, rng: np.random.Generator) -> "Placements":
        """The same placements in random order, so that those of a stretch are independent."""
        order = rng.permutation(self.velocity.shape[1])
        return Placements(self.matrices.take(order, axis=-1), self.velocity.take(order, axis=-1))

    def place(self, decays: Singles, count: int, rng: np.random.Generator) -> Tracks:
        """Place each decay at rest `count` times, a power of two. Its rows follow each other."""
        starts = count * rng.integers(self.velocity.shape[1] // count, size=len(decays))
        momenta = np.empty((3, decays.shape[1], len(decays) * count), np.float32)
        _transform(self.matrices, decays, starts, count, momenta)
        stretches = self.velocity.reshape(2, -1, count)
        return Tracks(momenta, stretches.take(starts // count, axis=1).reshape(2, -1))


@kernel
def _transform(matrices: Singles, decays: Singles, starts: Ints, count: int, out: Singles) -> None:
    """Multiply each decay's four-momenta by the `count` matrices from its start onwards."""
    for event in range(len(decays)):
        start, stop = starts[event], starts[event] + count
        for axis in range(3):
            a, b = matrices[axis, 0, start:stop], matrices[axis, 1, start:stop]
            c, d = matrices[axis, 2, start:stop], matrices[axis, 3, start:stop]
            for daughter in range(decays.shape[1]):
                e, x, y, z = decays[event, daughter]
                row = out[axis, daughter, event * count : (event + 1) * count]
                for k in range(count):
                    row[k] = a[k] * e + b[k] * x + c[k] * y + d[k] * z
