"""`--variations-for`: the few variations that matter to results that were written before."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hepeff import eff
from hepeff.commands.results import conclude
from hepeff.errors import InputError

_RESULTS = ("yield", "average", "ratio", "integrals", "legendre")


def leading_for(paths: Sequence[str], model: eff.Model) -> eff.LeadingVariations | None:
    """From the summary.json of results of this model; None if there are no paths."""
    shifts = []
    for path in paths:
        try:
            summary = json.loads(Path(path).expanduser().read_bytes())
            (name,) = summary.keys() & set(_RESULTS)
            shifts.append(np.array(summary[name]["shifts"], float))
            models = summary["models"]
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            reason = f" ({error.strerror})" if isinstance(error, OSError) else ""
            msg = f"{path} is not the summary.json of `hepeff eff {'/'.join(_RESULTS)}`{reason}"
            raise InputError(msg) from None
        if models != [model.identity]:
            msg = f"{path} was made with another model, so its variations are not those of this one"
            raise InputError(msg)
    if not shifts:
        return None
    leading = eff.leading_variations(*shifts)
    conclude(
        f"{len(leading)} combinations of the {model.n_variations} variations carry at least "
        f"{leading.shares.min():.1%} of the efficiency's error in each of those results."
    )
    return leading
