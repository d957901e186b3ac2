"""Tree-level amplitudes from a process string and a model. `hepeff.mem.Process` is their face.

The steps, one module each: `theory` keeps what does not vanish in a model, `syntax` parses the
string, `subprocesses` lists its flavours, and `diagrams` finds which lines can meet at the allowed
`orders`. `currents` turns them into a graph of `waves`: the spin of a vertex goes through
`structures`, `templates` and `algebra`, its colour through `wiring` and `colour`, and `states` has
the external states and `lorentz` the propagators. `channels` groups equal results, `plan` spells
out the helicities as a `program`, and `machine` runs that with the arithmetic of `nodes`.
"""
