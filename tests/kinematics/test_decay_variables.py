import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from hepeff import kinematics as kin
from hepeff.errors import InputError

DECAYS = kin.phase_space(5.28, [0.494, 0.14, 0.106, 0.106], 200)
frames = st.builds(
    kin.from_pt_eta_phi_mass, st.floats(0, 30), st.floats(-4, 4), st.floats(-3, 3), st.just(5.28)
)


@given(frames)
def test_boosts_equal_those_of_vector_and_undo_each_other(frame):
    boosted = kin.from_rest_frame(DECAYS[:, 0], frame)
    parent = vector.obj(E=frame[0], px=frame[1], py=frame[2], pz=frame[3])
    assert np.allclose(boosted, kin.as_array(kin.as_vectors(DECAYS[:, 0]).boost_p4(parent)))
    assert np.allclose(kin.to_rest_frame(boosted, frame), DECAYS[:, 0])


@given(frames)
def test_variables_do_not_depend_on_the_frame(frame):
    at_rest, moving = DECAYS.swapaxes(0, 1), kin.from_rest_frame(DECAYS, frame).swapaxes(0, 1)
    for variables in (kin.angular_variables, kin.four_body_masses):
        for name, values in variables(*moving).items():
            assert np.allclose(values, variables(*at_rest)[name], atol=1e-6), name


def test_angles_of_a_decay_built_by_hand():
    # The K* flies along +z with its kaon towards +x; the mu+ leaves the dimuon towards +y.
    k_star, dimuon = np.array([np.hypot(0.9, 2), 0, 0, 2]), np.array([np.hypot(2, 2), 0, 0, -2])
    kaon, pion = (
        kin.from_rest_frame(np.array([0.45, s * 0.24, 0, s * 0.18]), k_star) for s in (1, -1)
    )
    plus, minus = (kin.from_rest_frame(np.array([1, 0, s * 0.6, s * 0.8]), dimuon) for s in (1, -1))
    # The normals are mu+ x mu- = -x and K x pi = -y, whose cross product is +z.
    assert kin.angular_variables(kaon, pion, plus, minus) == pytest.approx(
        {"q2": 4, "cos_theta_l": -0.8, "cos_theta_k": 0.6, "phi": np.pi / 2}
    )


def test_a_decay_and_its_cp_image_have_the_same_angles():
    kaon, pion, plus, minus = DECAYS.swapaxes(0, 1)
    mirror = np.array([1, -1, -1, -1])
    image = kin.angular_variables(kaon * mirror, pion * mirror, minus * mirror, plus * mirror, True)
    for name, values in kin.angular_variables(kaon, pion, plus, minus).items():
        assert np.allclose(image[name], values), name


def test_vectors_in_any_coordinates_are_accepted():
    first, second = kin.as_vectors(DECAYS[:, 0]), kin.as_vectors(DECAYS[:, 1])
    expected = np.asarray((first + second).mass)
    assert np.allclose(kin.invariant_mass(first.to_rhophietatau(), second), expected)


def test_other_arrays_are_refused():
    with pytest.raises(InputError, match="four-momenta"):
        kin.invariant_mass(np.zeros((5, 3)))
