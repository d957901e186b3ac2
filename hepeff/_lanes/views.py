"""Access to arrays without numba's bookkeeping, which can cost a tight loop a fifth of its time."""

from typing import Any

import numpy as np

from hepeff._jit import inlined
from hepeff._lanes.core import intrinsic


@intrinsic
def borrowed(_context: Any, array: Any) -> Any:
    """A view that is not reference-counted, so that passing it to helpers costs nothing.

    The array must outlive the view, as an argument of the kernel does.
    """

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        view = context.make_array(signature.args[0])(context, builder, operands[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate


@inlined
def entry(array: Any, index: Any) -> Any:
    """array[index], without numba's test for a negative index."""
    return array[np.uint64(index)]
