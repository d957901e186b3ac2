"""Reading back what `hepeff mem run` wrote, and summarising what is made of it."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.separation import Discriminant
from hepeff.ntuple import Provenance, Source, read_provenance, write_text

SUMMARY = "summary.json"

# Two runs may differ in these and still give weights that compare.
_HARMLESS = {"seed", "definition", "set"}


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


def common_config(
    sources: Sequence[Source], also: Sequence[str] = (), ignoring: Sequence[str] = ()
) -> dict[str, Any]:
    """The config of the runs that made these files; empty if none has kept it.

    Files are refused if their hypotheses, settings or the parts named in `also` differ, in other
    keys than those that it is `ignoring`.
    """
    configs: dict[str, dict[str, Any]] = {}
    versions = set()
    for path in (path for source in sources for path in source.paths):
        with suppress(InputError):
            if (record := read_provenance(path))["command"] == "mem run":
                configs[path] = record["config"]
                versions.add(record["versions"]["hepeff"])
    if len(versions) > 1:
        logging.getLogger(__name__).warning(
            "Warning: hepeff %s made these files; its changelog says whether their weights compare",
            " and ".join(sorted(versions)),
        )
    first = next(iter(configs), "")
    reference = configs.get(first, {})
    for path, config in configs.items():
        for part in ("hypotheses", "settings", "transfer", *also):
            if difference := _difference(
                reference[part], config[part], part, {*_HARMLESS, *ignoring}
            ):
                msg = (
                    f"{first} and {path} differ in {difference}, so their weights do not compare; "
                    "run both with the same options"
                )
                raise InputError(msg)
    return reference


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


def write_summary(folder: Path, results: Mapping[str, Any], provenance: Provenance) -> None:
    """Write the results, with what made them, as JSON."""
    summary = {**results, "provenance": provenance.record()}
    write_text(folder / SUMMARY, json.dumps(summary, indent=1, allow_nan=False) + "\n")
