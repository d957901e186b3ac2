"""Variables, cuts and weights in ROOT's or NumPy's spelling, evaluated without `eval`.

`syntax` turns text into a postfix program, `functions` lists all that a program may call, and
`values` holds the numbers that it works on.
"""

from hepeff.expressions.program import Expression
from hepeff.expressions.syntax import parse
from hepeff.expressions.values import Value

__all__ = ["Expression", "Value", "parse"]
