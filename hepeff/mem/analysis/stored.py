"""Reading back what `hepeff mem run` wrote, and summarising what is made of it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.separation import Discriminant
from hepeff.ntuple import Source, read_provenance

# Two runs may differ in these and still give weights that compare.
_HARMLESS = {"seed", "definition", "set", "precision", "budget", "tolerance", "fit"}


def choose_hypotheses(source: Source, wanted: Sequence[str], count: int) -> list[str]:
    """The `count` hypotheses that were asked for, or else the first in an output of `mem run`."""
    stored = [name.removesuffix("_status") for name in source.names if name.endswith("_status")]
    stored = [name for name in stored if f"{name}_logp" in source]
    if not stored:
        msg = f"{source} holds no matrix-element weights; give the output of `hepeff mem run`"
        raise InputError(msg)
    chosen = list(wanted or stored[:count])
    if len(set(chosen)) != count:
        msg = f"this needs {count} different hypotheses; {source} has {', '.join(stored)}"
        raise InputError(msg)
    for name in chosen:
        if name not in stored:
            hint = suggest(name, stored) or f"; it has {', '.join(stored)}"
            msg = f"{source} has no weights under the hypothesis {name!r}{hint}"
            raise InputError(msg)
    return chosen


def common_record(
    sources: Sequence[Source], also: Sequence[str] = (), ignoring: Sequence[str] = ()
) -> dict[str, Any]:
    """The provenance of the first of the runs that made these files; empty if none has kept it.

    Files are refused if their versions, hypotheses, settings or the parts of their config that are
    named in `also` differ, in other keys than those that it is `ignoring`.
    """
    records = {}
    for path in (path for source in sources for path in source.paths):
        with suppress(InputError):
            if (record := read_provenance(path))["command"] == "mem run":
                records[path] = record

    def compared(record: dict[str, Any]) -> dict[str, Any]:
        keys = "hypotheses", "settings", "transfer", *also
        parts = {key: record["config"].get(key) for key in keys}
        return {"the version of hepeff": record["versions"]["hepeff"], **parts}

    first = next(iter(records), "")
    for path, record in records.items():
        harmless = {*_HARMLESS, *ignoring}
        if difference := _difference(compared(records[first]), compared(record), "", harmless):
            msg = (
                f"{first} and {path} differ in {difference[1:]}, so their weights do not compare; "
                "weigh both in the same way"
            )
            raise InputError(msg)
    return records.get(first, {"config": {}})


def _difference(ours: Any, theirs: Any, key: str, harmless: set[str]) -> str | None:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return None if ours == theirs else f"{key} ({ours!s:.80} and {theirs!s:.80})"
    shared = [name for name in ours if name in theirs and name not in harmless]
    found = (_difference(ours[name], theirs[name], f"{key}.{name}", harmless) for name in shared)
    return next(filter(None, found), None)


def figures(discriminant: Discriminant) -> dict[str, Any]:
    """A discriminant's figures of merit, for summary.json."""
    roc, scan, cut = discriminant.roc, discriminant.significance, discriminant.best_cut
    found = {"auc": roc.auc, "auc_error": roc.auc_error, "direction": discriminant.direction}
    if scan and cut is not None:
        found |= {"significance": scan.best_z, "significance_error": scan.best_z_error}
        return found | {"best_cut": cut if np.isfinite(cut) else None}
    return found
