import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hepeff.errors import InputError
from hepeff.kinematics import mass, mass_squared, phase_space


@pytest.mark.parametrize("index", [0, 1, 2])
def test_mass_spectra_equal_those_of_tgenphasespace(data_dir, index):
    decay = json.loads((data_dir / "phase_space/tgenphasespace.json").read_text())[index]
    size = 200_000
    momenta = phase_space(decay["parent"], decay["masses"], size, seed=index)
    for spectrum in decay["spectra"]:
        expected = np.array(spectrum["fractions"])
        masses = mass(momenta[:, spectrum["daughters"]].sum(axis=1))
        found = np.histogram(masses, len(expected), spectrum["range"])[0] / size
        chi2 = np.sum((found - expected) ** 2 / (expected / size + np.square(spectrum["errors"])))
        assert stats.chi2.sf(chi2, len(expected) - 1) > 1e-3, spectrum["daughters"]


@given(st.lists(st.floats(0, 2), min_size=2, max_size=7), st.floats(0.01, 50))
def test_decays_are_on_shell_and_conserve_momentum(masses, free_energy):
    parent = sum(masses) + free_energy
    momenta = phase_space(parent, masses, 20)
    assert np.allclose(momenta.sum(axis=1), [parent, 0, 0, 0], atol=1e-9 * parent)
    assert np.allclose(mass_squared(momenta), np.square(masses), atol=1e-9 * parent**2)


def test_every_daughter_is_isotropic():
    spatial = phase_space(3.0, [0.5, 0.1, 0.3, 0.0], 20_000)[..., 1:]
    cosines = spatial / np.linalg.norm(spatial, axis=-1, keepdims=True)
    for cosine in cosines.reshape(len(cosines), -1).T:
        assert stats.kstest(cosine, stats.uniform(-1, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("masses", [[0.6, 0.6], [0.1], [0.01] * 11, [-0.1, 0.2], [np.nan, 0.1]])
def test_impossible_decays_are_refused(masses):
    with pytest.raises(InputError):
        phase_space(1.0, masses, 10)
