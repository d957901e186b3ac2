"""Which channel of a process holds the flavours that a user names."""

from collections.abc import Sequence

from hepeff.errors import InputError
from hepeff.mem.amplitudes.channels import Channel
from hepeff.mem.decay_tree import Leg


def select_channel(
    string: str,
    legs: Sequence[Leg],
    channels: Sequence[Channel],
    initial: Sequence[int] | None,
    final: Sequence[int] | None,
) -> tuple[int, list[int]]:
    """The channel of these flavours, and the order in which it takes their momenta."""
    known = [(i, *pair) for i, channel in enumerate(channels) for pair in channel.flavours]
    if initial is None and any(row[1] == (21, 21) for row in known):
        initial = (21, 21)
    beams = [0, 1]
    matches = [row for row in known if initial is None or row[1] == tuple(initial)]
    if initial is not None and not matches:  # "u u~ > ..." also answers for u~ u.
        beams, matches = [1, 0], [row for row in known if row[1][::-1] == tuple(initial)]
    order = list(range(len(legs)))
    if final is not None:
        wanted = _tagged(legs, final) if len(final) == len(order) else []
        matches = [row for row in matches if sorted(_tagged(legs, row[2])) == sorted(wanted)]
    if len({index for index, _, _ in matches}) != 1:
        problem = "several subprocesses match" if matches else "no subprocess matches"
        options = [f"initial={a}, final={b}" for _, a, b in matches or known]
        listing = "; ".join(options[:8] + ["..."] * (len(options) > 8))
        msg = f"{problem} initial={initial}, final={final} in {string!r}; choose {listing}"
        raise InputError(msg)
    if final is not None:
        # Each final state is listed in one order only; the others permute its momenta.
        free = order
        order = [
            free.pop(next(k for k, leg in enumerate(free) if wanted[leg] == tag))
            for tag in _tagged(legs, matches[0][2])
        ]
    return matches[0][0], beams + [2 + leg for leg in order]


def _tagged(legs: Sequence[Leg], final: Sequence[int]) -> list[tuple[int, int]]:
    return [(leg.mother, pdg) for leg, pdg in zip(legs, final, strict=True)]
