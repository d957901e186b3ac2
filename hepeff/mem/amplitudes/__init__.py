"""Tree-level Standard Model amplitudes from a process string. `hepeff.mem.Process` is their face.

The steps, one module each: `syntax` parses the string, `subprocesses` lists its flavours,
`diagrams` finds which lines can meet, `currents` turns them into a graph of `waves` by the rules of
`lorentz` and `colour`, `channels` groups equal results, `plan` spells out the helicities as integer
tables, and `machine` runs those.
"""
