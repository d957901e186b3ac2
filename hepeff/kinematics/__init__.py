"""Four-momenta, the variables that describe a decay, and flat n-body phase space.

The decay variables take `vector` four-momenta or plain arrays. Everything else works on plain
arrays whose last axis is (E, px, py, pz), in any one unit.
"""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
