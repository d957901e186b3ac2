"""Tree-level helicity amplitudes from a process string and a model, for `hepeff.mem.Process`.

The method is Berends-Giele recursion (Nucl. Phys. B 306 (1988) 759) with Weyl spinors and colour
flows. The recursion runs once, on symbols, and leaves a table of multiply-and-add terms, which one
compiled kernel then evaluates at any number of points.

The steps, in order:

1. `theory` keeps the particles and vertices of a model that do not vanish for its parameters.
2. `syntax` parses the string, and `subprocesses` lists its combinations of flavours.
3. `diagrams` finds which sets of legs can form which particles, at the allowed coupling `orders`.
4. `recursion` builds the currents as a `graph` in which equal parts exist once. A vertex's spin
   goes through `structures`, `templates` and `algebra`, and its colour through `wiring` and
   `colour`. `states` has the external wave functions, and `lorentz` the propagators.
5. `channels` groups the subprocesses that have equal amplitudes.
6. `plan` spells out the helicities as a `program`, which `interpreter` runs with `nodes`.

Words that are used throughout:

step
    The hard scattering, or one decay of the string.
line
    One particle, on or off its mass shell, that a set of legs forms; the sum of all subdiagrams.
source
    A line without its own propagator.
closing
    The product of a line with the source of all the other legs, which is a term of the amplitude.
current
    One scalar, Weyl spinor or vector of the calculation, for all helicities of its legs.
block
    One of the currents that make up a field: a Dirac spinor has two, and a tensor four.
"""
