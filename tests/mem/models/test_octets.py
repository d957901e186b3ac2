"""A Majorana octet with the symmetric colour tensor d, against explicit matrices.

MadGraph 3.5.7 is no reference here: it gives some currents of such a fermion the sign that belongs
to f, so that its result changes when the two beams are swapped.
"""

import shutil
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from hepeff.mem import Process
from hepeff.mem.probing import generic_points

ADDED = {
    "particles": "s8 = Particle(pdg_code=46, name='s8', antiname='s8', spin=1, color=8, "
    "mass=Param.MS0, width=Param.ZERO, texname='s8', antitexname='s8', charge=0, GhostNumber=0)",
    "vertices": "V_a = Vertex(name='V_a', particles=[P.go, P.go, P.s8], color=['d(1,2,3)'], "
    "lorentz=[L.FFSL, L.FFSR], couplings={(0, 0): C.GC_z, (0, 1): C.GC_z})\n"
    "V_b = Vertex(name='V_b', particles=[P.g, P.s8, P.s8], color=['f(1,2,3)'], "
    "lorentz=[L.VSS], couplings={(0, 0): C.GC_g})",
}
METRIC = np.array([1, -1, -1, -1])
PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
GAMMA = np.array([np.kron(PAULI[0], np.eye(2)), *(np.kron(1j * PAULI[1], s) for s in PAULI)])


def with_octet_scalar(folder):
    shutil.copytree(Path(__file__).parents[3] / "data/models/toy", folder)
    for name, text in ADDED.items():
        with (folder / f"{name}.py").open("a") as file:
            file.write(f"\n{text}\n")
    return folder


def structure_constants():
    """f and d of SU(3), from Gell-Mann's matrices."""
    matrices = [np.diag([1, -1, 0]), np.diag([1, 1, -2]) / np.sqrt(3)]
    for i, j in (0, 1), (0, 2), (1, 2):
        unit = np.outer(np.eye(3)[i], np.eye(3)[j])
        matrices += [unit + unit.T, 1j * (unit.T - unit)]
    traces = np.einsum("aij,bjk,cki->abc", *[np.array(matrices) / 2] * 3)
    return 4 * traces.imag, 4 * traces.real


def by_hand(k, q, p1, p2, polarisation, m):
    """Σ|M|² of g(k) s8(q) → go(p1) go(p2) for one polarisation, with unit couplings."""

    def slash(p, mass=0.0):
        return np.tensordot(p * METRIC, GAMMA, 1) + mass * np.eye(4)

    def dot(a, b):
        return a * b @ METRIC

    f, d = structure_constants()
    adjoint, e = -1j * f, slash(polarisation)
    diagrams = [
        ("ace,bed", adjoint, d, e @ slash(p1 - k, m) / (-2 * dot(p1, k))),
        ("aed,bce", adjoint, d, slash(k - p2, m) @ e / (-2 * dot(p2, k))),
        ("aeb,ecd", adjoint, d, np.eye(4) * dot(q, polarisation) / dot(q, k)),
    ]
    total = sum(np.einsum(f"{indices},ij->abcdij", *parts) for indices, *parts in diagrams)
    barred = GAMMA[0] @ total.conj().swapaxes(-1, -2) @ GAMMA[0]
    return np.einsum("abcdii->", slash(p1, m) @ total @ slash(p2, -m) @ barred).real


def test_against_explicit_dirac_and_colour_matrices(tmp_path):
    process = Process("g s8 > go go", model=with_octet_scalar(tmp_path / "octets"), wgo=0)
    points, p = generic_points(process, 3).transpose(2, 0, 1), process.parameters
    transverse = [sum(by_hand(*x, e, p["MGo"]) for e in np.eye(4)[1:3]) for x in points]
    # The Ward identity confirms the relative signs of the calculation by hand.
    assert (
        abs(by_hand(*points[0], points[0, 0] / points[0, 0, 0], p["MGo"])) < 1e-10 * transverse[0]
    )
    # Two helicities and 64 colours are averaged over, and the two fermions are identical.
    expected = np.array(transverse) * 4 * np.pi * p["alpha_s"] * p["gZ"] ** 2 / (2 * 64 * 2)
    assert_allclose(process.matrix_element(points), expected, rtol=1e-10)
    swapped = Process("s8 g > go go", model=tmp_path / "octets", wgo=0)
    assert_allclose(swapped.matrix_element(points[:, [1, 0, 2, 3]]), expected, rtol=1e-10)
