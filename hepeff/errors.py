"""The errors that hepeff raises on purpose. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class HepeffError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(HepeffError, ValueError):
    """A file, array, expression or option cannot be used; the message says why and what to do."""


class OutputError(HepeffError):
    """A result could not be written; nothing that existed before was harmed."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return "; did you mean 'x'?" for the known name nearest to a misspelt one, or ""."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
