"""The matrix-element method: weights of events under hypotheses given as process strings.

Build events with `generator_events`, or `reconstructed_events` and `select_objects`, and pass them
to `weigh`. `Process` gives bare matrix elements.
"""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
