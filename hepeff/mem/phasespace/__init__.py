"""Changes of variables that flatten the peaks of a decay tree, and their Jacobians.

Points come in packs of eight lanes, the last axis of every array: momenta `p` have shape (packs,
legs, 4, 8), variables `x` (packs, variables, 8) and `jacobian` (packs, 8). A lane without a
solution has a Jacobian of 0, and its momenta mean nothing.
"""
