"""What all plug-ins share."""

from operator import contains

from hepeff.mem.amplitudes.peaks import Peaks
from hepeff.mem.models.standard import STANDARD
from hepeff.mem.process import Channel, Process


class Plugin(Process):
    """A process whose diagrams are unknown."""

    def __init__(self, string: str, **parameters: float) -> None:
        self._origin, self._model = {}, STANDARD
        self._set_up(string, parameters)

    def peaks(self) -> set[Peaks]:
        return {frozenset()}

    def _checked(self, channels: list[Channel]) -> tuple[Channel, ...]:
        """The channels, once they are known to fit the string."""
        if not channels:
            self._core.place.refuse("the plug-in has no subprocess of its own for this")
        slots = [*(beam.pdgs for beam in self._core.initial), *(leg.pdgs for leg in self.legs)]
        for initial, final in (pair for channel in channels for pair in channel.flavours):
            if len(initial + final) != len(slots) or not all(map(contains, slots, initial + final)):
                self._core.place.refuse(f"the plug-in has {initial} > {final}, which does not fit")
        return tuple(channels)
