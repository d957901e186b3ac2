"""A kinematic fit: the likeliest assignments of each event, with fitted momenta named by role."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from hepeff.errors import InputError, suggest
from hepeff.mem.engine.branches import fill
from hepeff.mem.engine.cases import in_batches
from hepeff.mem.engine.free_masses import FreeModel, Loosened, kind_of
from hepeff.mem.engine.ranking import Ranking
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.settings import Settings
from hepeff.mem.status import Status
from hepeff.mem.variations import Variation
from hepeff.mem.weights import Columns, Hypotheses, Weighing, Weights, check_names, parsed

# Each takes a search for its maximum, and the probabilities of later ones are mostly noise.
MOST_ASSIGNMENTS = 100


def fit_kinematics(
    events: ak.Array,
    hypotheses: Hypotheses,
    settings: Settings | None = None,
    *,
    best: int = 1,
    free: str | Sequence[str] = (),
    variations: Mapping[str, Variation] | None = None,
    selected: ArrayLike | None = None,
) -> Columns:
    """The branches ``H_kin_…``, of shape (events, best), the likeliest assignment first.

    Parameters
    ----------
    best
        How many assignments of each event to fit.
    free
        Resonances whose mass is fitted in each event, as "t" or "h". All of one kind share their
        mass. A hypothesis that has such a resonance is fitted without its amplitude.
    variations
        Each is fitted afresh, and gives the branches ``NAME_H_kin_…``.

    Notes
    -----
    The other arguments are those of `weigh`. ``H_kin_status`` has one value for each event. Where
    there is no fit, or no such assignment, the branches hold -999; a lost jet has the index -1.
    """
    listed, variations = parsed(hypotheses), dict(variations or {})
    check_names([each.name for each in listed], list(variations))
    plain = replace(settings or Settings(), fit=False, optimizer=None, budget=None, tolerance=None)
    nominal = Weighing.of(events, listed, plain, selected)
    weighings = {"": nominal} | {f"{k}_": nominal.varied(k, x) for k, x in variations.items()}
    columns = Weights()
    for prefix, weighing in weighings.items():
        for name, fitter in fitters(weighing.hypotheses, weighing.weighers, best, free).items():
            columns |= {f"{prefix}{name}_kin_{k}": x for k, x in _fitted(fitter, weighing).items()}
    return columns


def fitters(
    hypotheses: Sequence[Hypothesis],
    weighers: Mapping[str, Weigher],
    best: int,
    free: str | Sequence[str],
) -> dict[str, Ranking]:
    """One for each hypothesis that has something to fit. What cannot be done is refused here."""
    if not (isinstance(best, int | np.integer) and 1 <= best <= MOST_ASSIGNMENTS):
        msg = f"a kinematic fit takes the best 1 to {MOST_ASSIGNMENTS} assignments, not {best!r}"
        raise InputError(msg)
    kinds, found = _free_kinds(hypotheses, [free] if isinstance(free, str) else free), {}
    for hypothesis in hypotheses:
        name, weigher = hypothesis.name, weighers[hypothesis.name]
        if kinds[name]:
            weigher = _free_weigher(hypothesis, kinds[name], weigher.settings)
        if not weigher.is_direct:
            found[name] = Ranking(weigher, int(best), kinds[name])
    if not found:
        msg = f"a kinematic fit needs a jet, a tau or a neutrino, and {', '.join(kinds)} has none"
        raise InputError(msg)
    return found


def _free_kinds(
    hypotheses: Sequence[Hypothesis], free: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """For each hypothesis, those of the free resonances that it has."""
    wanted, known, found = list(dict.fromkeys(free)), set[str](), {}
    for hypothesis in hypotheses:
        each = [set(map(kind_of, process.resonances)) for process in hypothesis.processes]
        known = known.union(*each)
        found[hypothesis.name] = own = tuple(x for x in wanted if any(x in kinds for kinds in each))
        if lacking := [x for x in own if not all(x in kinds for kinds in each)]:
            msg = (
                f"only some processes of {hypothesis.name} have a {lacking[0]}, so its mass cannot "
                "be free: make two hypotheses of them"
            )
            raise InputError(msg)
    if unknown := [x for x in wanted if x not in known]:
        msg = (
            f"no process string gives a decay to {unknown[0]!r}{suggest(str(unknown[0]), known)}; "
            f"the masses that can be free are: {', '.join(sorted(known)) or 'none'}"
        )
        raise InputError(msg)
    return found


def _fitted(ranking: Ranking, weighing: Weighing) -> Columns:
    """One hypothesis's branches, without its name."""
    status = np.where(weighing.selected, Status.BAD_INPUT, Status.NOT_SELECTED).astype(np.int32)
    columns = {"status": status} | ranking.blank(len(status))
    with np.errstate(all="ignore"):
        for rows, batch, (event,) in in_batches([weighing.version], [ranking.weigher]):
            outcome = ranking.weigher(batch, event)
            found = ranking(outcome) | {"status": outcome.columns["status"]}
            fill(columns, rows, {name: values[event] for name, values in found.items()})
    return columns


@lru_cache(maxsize=64)
def _free_weigher(hypothesis: Hypothesis, kinds: tuple[str, ...], settings: Settings) -> Weigher:
    loosened = [Loosened(process, kinds) for process in hypothesis.processes]
    return Weigher(Hypothesis(hypothesis.name, loosened), settings, FreeModel)
