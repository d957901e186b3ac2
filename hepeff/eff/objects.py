"""List columns, such as ``Jet_pt``: one row for each object, and lists again in the result."""

from collections.abc import Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.eff.columns import column, input_rows
from hepeff.errors import InputError


def is_list(values: Any) -> bool:
    """Whether this is an awkward array with a list for each event."""
    return isinstance(values, ak.Array) and values.ndim == 2


def list_lengths(columns: dict[str, Any], what: str) -> Ints | None:
    """The number of objects in each event, on which all lists must agree; None without lists."""
    lists = {name: values for name, values in columns.items() if is_list(values)}
    if not lists:
        return None
    lengths = {name: ak.to_numpy(ak.fill_none(ak.num(x), 0)) for name, x in lists.items()}
    first = next(iter(lengths))
    for name, counts in lengths.items():
        if not np.array_equal(counts, lengths[first]):
            msg = (
                f"the lists {first} and {name} of {what} differ in length, so they describe "
                "different objects; give the lists of one collection, and numbers for the event"
            )
            raise InputError(msg)
    return lengths[first].astype(np.int64)


def for_each_object(values: Any, counts: Ints, what: str) -> Any:
    """Join the lists, or repeat what an event has once for each of its objects."""
    if values is None:
        return None
    if len(values) != len(counts):
        msg = f"{what}: got {len(values)} values for {len(counts)} events"
        raise InputError(msg)
    if is_list(values):
        return ak.flatten(values)
    rows = np.repeat(np.arange(len(counts)), counts)
    return (values if isinstance(values, ak.Array) else np.asanyarray(values))[rows]


def only_objects(columns: dict[Any, Any], chosen: Any) -> dict[Any, Any]:
    """The columns with only the chosen objects in their lists; `chosen` may be for whole events."""
    lists = {str(name): values for name, values in columns.items() if is_list(values)}
    counts = list_lengths(lists | {"the cut": chosen}, "the sample")
    if counts is None or not lists:
        msg = "a cut on objects needs variables that are lists; for events, write as in Sum$(x>1)>0"
        raise InputError(msg)
    flags = ak.unflatten(np.asarray(for_each_object(chosen, counts, "the cut"), bool), counts)
    return {name: values[flags] if is_list(values) else values for name, values in columns.items()}


def flat_rows(
    events: Any,
    variables: Sequence[str],
    decay: Sequence[str],
    what: str,
    daughters: Sequence[str] = (),
) -> tuple[Floats, Ints | None]:
    """`input_rows` with one row for each object, and `list_lengths`."""
    columns = {
        name: column(events, name, what, daughters or decay) for name in (*variables, *decay)
    }
    counts = list_lengths({name: columns[name] for name in variables}, what)
    if counts is not None:
        columns = {name: for_each_object(x, counts, name) for name, x in columns.items()}
    return input_rows(columns, variables, decay, what), counts
