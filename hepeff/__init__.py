"""Multidimensional efficiencies and a fast matrix-element method for ROOT ntuples.

`hepeff.eff` and `hepeff.mem` work on arrays, `hepeff.ntuple` reads and writes files, and
`hepeff.plot` draws the results. Import the ones you need: this module loads none of them.
"""

__version__ = "0.3.0"
