from .decay_variables import angular_variables, four_body_masses, invariant_mass
from .four_vectors import (
    as_array,
    as_vectors,
    from_pt_eta_phi_mass,
    from_rest_frame,
    mass,
    mass_squared,
    to_rest_frame,
)
from .phase_space import breakup_momentum, phase_space

__all__ = [
    "angular_variables",
    "as_array",
    "as_vectors",
    "breakup_momentum",
    "four_body_masses",
    "from_pt_eta_phi_mass",
    "from_rest_frame",
    "invariant_mass",
    "mass",
    "mass_squared",
    "phase_space",
    "to_rest_frame",
]
