"""Figures in mplhep styles, and the HTML report.

Functions named `plot_*` draw on the axes given as `ax=` and leave styling and saving to the
caller; `Style.context` gives them the look of the report.
"""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
