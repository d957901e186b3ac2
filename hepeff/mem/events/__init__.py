"""From the objects that users hold to the events that `hepeff.mem.weigh` takes."""
