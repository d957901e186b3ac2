"""Four-vectors as plain arrays whose last axis is (E, px, py, pz). All functions broadcast."""

from typing import Any

import awkward as ak
import numpy as np
import vector
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.kinematics.records import with_vector_methods


def as_array(momenta: Any) -> Floats:
    """Return `vector` four-momenta, of any backend and coordinates, as an array (..., 4).

    A plain array of that shape passes through. The result is in double precision.
    """
    if isinstance(momenta, vector.Vector4D):
        parts = (momenta.t, momenta.x, momenta.y, momenta.z)
        return np.stack([np.asarray(part, dtype=np.float64) for part in parts], axis=-1)
    plain = np.asarray(momenta)
    if plain.dtype.names or plain.shape[-1:] != (4,):
        msg = (
            "expected four-momenta: a `vector` array, such as vector.zip({'px': ..., 'py': ..., "
            "'pz': ..., 'E': ...}), or a plain array whose last axis is (E, px, py, pz)"
        )
        raise InputError(msg)
    return plain.astype(np.float64, copy=False)


def as_vectors(momenta: Floats) -> ak.Array:
    """Return an array (..., 4) as an awkward array of `vector` four-momenta."""
    parts = {name: momenta[..., i] for i, name in enumerate(("E", "px", "py", "pz"))}
    return with_vector_methods(vector.zip(parts).layout)


def from_pt_eta_phi_mass(pt: ArrayLike, eta: ArrayLike, phi: ArrayLike, m: ArrayLike) -> Floats:
    """Build four-momenta from collider coordinates."""
    pt, eta, phi, m = np.broadcast_arrays(*(np.asarray(x, np.float64) for x in (pt, eta, phi, m)))
    energy = np.hypot(pt * np.cosh(eta), m)
    return np.stack([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)], axis=-1)


def dot3(a: Floats, b: Floats) -> Floats:
    """Scalar product of three-vectors."""
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def mass_squared(momenta: Floats) -> Floats:
    """E² − p², which rounding can leave slightly negative."""
    return momenta[..., 0] ** 2 - dot3(momenta[..., 1:], momenta[..., 1:])


def mass(momenta: Floats) -> Floats:
    """Invariant mass; zero where E² − p² is negative."""
    return np.sqrt(np.maximum(mass_squared(momenta), 0.0))


def to_rest_frame(momenta: Floats, frame: Floats) -> Floats:
    """Boost, without a rotation, to the frame in which the massive `frame` is at rest."""
    return _boost(momenta, frame, -1.0)


def from_rest_frame(momenta: Floats, frame: Floats) -> Floats:
    """Boost momenta given in the rest frame of `frame` to where it has that four-momentum."""
    return _boost(momenta, frame, 1.0)


def _boost(momenta: Floats, frame: Floats, sign: float) -> Floats:
    # Written without beta and gamma, so that a frame at rest is no special case.
    rest_mass = mass(frame)
    along = sign * dot3(momenta[..., 1:], frame[..., 1:])
    energy = (momenta[..., 0] * frame[..., 0] + along) / rest_mass
    shift = sign * (momenta[..., 0] + energy) / (frame[..., 0] + rest_mass)
    spatial = [momenta[..., i] + shift * frame[..., i] for i in (1, 2, 3)]
    return np.stack([energy, *spatial], axis=-1)
