"""What is chosen for a hypothesis, in words: subprocesses, parameters and variables."""

from collections.abc import Iterator

from hepeff.mem.engine.deals import count_assignments, losable
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.roles import Roles
from hepeff.mem.models.model import NAME
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.probing import parameter_notes
from hepeff.mem.settings import Settings
from hepeff.mem.weights import Hypotheses, prepare


def describe(hypotheses: Hypotheses, settings: Settings | None = None) -> str:
    """A few lines for each process of each hypothesis."""
    weighers = prepare(hypotheses, settings or Settings())
    return "\n\n".join(
        "\n  ".join([f"{name}: {model.process.string}", *_lines(model)])
        for name, weigher in weighers.items()
        for model in weigher.models
    )


def _lines(model: Model) -> Iterator[str]:
    topology, channels = model.topology, model.process.channels
    initials = dict.fromkeys(initial for each in channels for initial, _ in each.flavours)
    listed = ", ".join(" ".join(NAME.get(pdg, str(pdg)) for pdg in initial) for initial in initials)
    yield f"subprocesses  {listed} ({len(channels)} distinct amplitudes)"
    legs = zip(topology.leg_names, topology.legs, strict=True)
    yield "legs          " + ", ".join(f"{name} = {leg.name}" for name, leg in legs)
    for name, resonance in zip(topology.resonance_names, topology.resonances, strict=True):
        products = " ".join(topology.leg_names[leg] for leg in resonance.legs)
        shape = f"mass {resonance.mass:g}, width {resonance.width:g} GeV"
        yield f"resonance     {name} = {resonance.name} > {products} ({shape})"
    yield f"roles         {', '.join(Roles(topology).names)}"
    for note in parameter_notes(model.process):
        yield f"parameter     {note}"
    jets = len(topology.jets)
    yield (
        f"permutations  {topology.permutations} of {jets} jets that keep b jets on b legs; without "
        f"tags, {count_assignments(topology, jets)} different sets of resonance masses"
    )
    resolution = model.settings.recoil_resolution
    measured = f"the missing momentum measures it to {resolution:g} GeV, and it is boosted away"
    yield f"recoil        {'none' if model.balanced else measured}"
    mapping = model.mapping(())
    yield f"variables     {_variables(mapping)}"
    if mapping.unmapped:
        names = ", ".join(topology.resonance_names[index] for index in mapping.unmapped)
        yield f"not mapped    {names}: the mass follows from the other variables"
    for channel, tree in list(enumerate(topology.channels))[1:]:
        peaks = (
            f"{tree.resonances[index].name} > "
            + " ".join(tree.leg_names[leg] for leg in tree.resonances[index].legs)
            for index in tree.extra
        )
        yield f"hidden peak   {', '.join(peaks)}: {_variables(model.mapping((), channel))}"
    for leg in losable(topology):
        yield f"{topology.leg_names[leg] + ' lost':14}{_variables(model.mapping((leg,)))}"


def _variables(mapping: Mapping) -> str:
    names = ", ".join(variable.name for variable in mapping.variables if variable.name) or "none"
    return f"{names} (block {mapping.block.letter})" if mapping.block else names
