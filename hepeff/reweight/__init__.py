"""Weights that make a simulation look like the data, in many variables at once.

`fit` compares the simulation with data, which may be sWeighted, and returns a `Reweighter` that is
called on simulated events. `validate` compares both before and after, and `load` reads a
reweighter that was saved. The learner is that of `hepeff.eff`.
"""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
