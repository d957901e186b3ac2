"""Models as data: particles, parameters and vertices, which `hepeff.mem.amplitudes` works from.

`model` has the types and `expressions` evaluates their formulas. `standard` and `higgs` are the
built-in models, which `built_in` restricts and chooses among. `ufo` reads a folder, through
`declarations` and `cards`.
"""
