"""The samples that `hepeff mem train` and `hepeff mem templates` are given."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hepeff import mem
from hepeff._arrays import Floats
from hepeff.commands.description import OptionError
from hepeff.commands.mem.result_options import Samples
from hepeff.commands.values import split
from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.stored import StoredBranches, choose_hypotheses, common_record, skim_of
from hepeff.ntuple import Source

DATA = "data"


class OpenSamples:
    """The sources by name, once they are known to have been weighed in the same way.

    Attributes
    ----------
    record
        The provenance of the run.
    """

    def __init__(self, options: Samples, data: Sequence[str] = ()) -> None:
        self._options = options
        names = [*options.signal, *options.background, DATA]
        for name in (name for name in names if names.count(name) > 1):
            msg = f"the name {name!r} is taken: give each sample one of its own"
            raise InputError(msg)
        files = {name: split(text) for name, text in (options.signal | options.background).items()}
        self.simulated = list(files)
        files |= {DATA: list(data)} if data else {}
        check_known(options.friend, files, "friend")
        for option in "cross_section", "sum_of_weights", "sample_weight":
            check_known(getattr(options, option), self.simulated, option)
        self.sources = {
            name: Source(specs, friends=split(options.friend.get(name, "")))
            for name, specs in files.items()
        }
        for source in self.sources.values():
            choose_hypotheses(source, (), 1)
        # Samples may need different cuts, such as one on what was generated.
        self.record = common_record(list(self.sources.values()), ["events"], ignoring=["cut"])
        self._refuse_shared_files()

    def _refuse_shared_files(self) -> None:
        owners: dict[str, str] = {}
        for name in self.simulated:
            for file in self.sources[name].record()["files"]:
                other = owners.setdefault(file["identity"], name)
                if other != name and not {name, other} <= self._options.sample_weight.keys():
                    msg = (
                        f"{file['path']} is given both as {other} and as {name}; to split it, give "
                        "each part a --sample-weight"
                    )
                    raise InputError(msg)

    def branches(self, name: str) -> StoredBranches:
        return StoredBranches(self.sources[name].chunk())

    def column(self, name: str, expression: str) -> Floats:
        try:
            self.sources[name].branches_of([expression])
        except InputError as error:
            msg = f"{error}; input branches get there by `mem run --keep`, or --friend {name}=SRC"
            if expression == "genWeight":
                msg += "; for unweighted events give --generator-weight 1"
            raise InputError(msg) from None
        return self.sources[name].read({"x": expression}).columns["x"]

    def weights(self, name: str, luminosity: float | None) -> Floats:
        """The expected events of each row; in an arbitrary unit if `luminosity` is None."""
        options, source = self._options, self.sources[name]
        weights = self.column(name, options.generator_weight)
        if luminosity is not None:
            if name not in options.cross_section:
                msg = f"give that of {name} in fb, as {name}=12.5"
                raise OptionError(msg, "cross_section")
            total = options.sum_of_weights.get(name) or _sum_of(weights, source, name)
            weights = mem.expected_events(weights, options.cross_section[name], luminosity, total)
        for factor in filter(None, (options.weight, options.sample_weight.get(name))):
            weights = weights * self.column(name, factor)
        return weights


def _sum_of(weights: Floats, source: Source, name: str) -> float:
    """Over all rows, which must be all events that were generated."""
    if skim := skim_of(source):
        msg = (
            f"{name} was weighed from a skim: {skim}. Give the sum of the weights before the skim, "
            f"over all its files, as --sum-of-weights {name}=X"
        )
        raise InputError(msg)
    for entry in np.flatnonzero(~np.isfinite(weights))[:1]:
        msg = (
            f"the generator's weight is {weights[entry]} in {source.locate(entry)}, so {name} has "
            f"no sum of weights: give it as --sum-of-weights {name}=X"
        )
        raise InputError(msg)
    if not weights.sum() > 0:
        msg = f"the generator's weights of the {len(weights):,} rows of {name} have no positive sum"
        raise InputError(msg)
    return float(weights.sum())


def check_known(
    given: Mapping[str, object] | Iterable[str], known: Iterable[str], option: str
) -> None:
    names = list(known)
    for name in (name for name in given if name not in names):
        msg = f"{name!r} is none of {', '.join(names)}{suggest(name, names)}"
        raise OptionError(msg, option)
