"""The efficiency of a selection as a function of many variables, with its uncertainty.

`fit` compares a sample before the selection with one after it, and returns a `Model` that is
called on events. `closure` tests a model, and `load` reads one that was saved. Leave the method
at ``auto`` unless you want a cross-check (``legendre``) or the recipe of arXiv:1602.03758
(``paper``).
"""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
