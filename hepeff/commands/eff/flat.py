"""The original sample that --flat or --flat-phase-space declares."""

from collections.abc import Sequence

from hepeff import eff
from hepeff.commands.eff.options import Samples
from hepeff.eff.columns import column
from hepeff.errors import InputError


def flat_original(
    options: Samples, daughters: Sequence[str]
) -> eff.FlatBox | eff.FlatPhaseSpace | None:
    """`daughters` are those of the model, if it has any."""
    if options.flat:
        return eff.FlatBox({name: _limits(name, text) for name, text in options.flat.items()})
    if not options.flat_phase_space:
        return None
    parent, *masses = options.flat_phase_space
    names = daughters or [f"daughter {number}" for number in range(1, len(masses) + 1)]
    if len(names) != len(masses):
        msg = f"--flat-phase-space needs the parent's mass and then those of {', '.join(names)}"
        raise InputError(msg)
    return eff.FlatPhaseSpace(
        parent, dict(zip(names, masses, strict=True)), options.original.branch
    )


def _limits(name: str, text: str) -> tuple[float, float]:
    try:
        low, high = (float(column({}, part, "a limit")) for part in text.split(":"))
    except ValueError:
        msg = f"--flat {name}={text}: give LOW:HIGH, as in phi=-pi:pi"
        raise InputError(msg) from None
    return low, high
