"""A description and an action make a command, which is a Python function."""

import inspect
import logging
import os
import pkgutil
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, get_origin

from hepeff.commands.description import OptionError, Options
from hepeff.commands.values import assignments
from hepeff.errors import InputError, suggest

CONFIG_HELP = "A YAML file of options, by their long names. Those given directly override it."


class Command(NamedTuple):
    description: type[Options]
    function: Callable[..., Any]


# By the words that follow `hepeff`, such as "eff fit".
COMMANDS: dict[str, Command] = {}


def command(name: str, description: type[Options], action: str) -> Callable[..., Any]:
    """Register a command, and return its function.

    `action` is "module:function" within `hepeff.commands`, a function of the checked options. It
    is imported on use, so that help is shown without loading the numerical libraries.
    """
    options = description.options()
    keywords = [each for each in options if each not in description.arguments]
    parameters = [
        inspect.Parameter(each, kind, default=None)
        for names, kind in (
            (description.arguments, inspect.Parameter.POSITIONAL_OR_KEYWORD),
            ([*keywords, "config"], inspect.Parameter.KEYWORD_ONLY),
        )
        for each in names
    ]
    signature = inspect.Signature(parameters)

    def function(*arguments: Any, config: Any = None, **values: Any) -> Any:
        by_position = signature.bind(*arguments).arguments
        checked = _checked(name, description, dict(**by_position, **values), config)
        notes = logging.getLogger("hepeff")
        level = notes.level
        notes.setLevel(logging.WARNING if getattr(checked, "quiet", False) else level)
        try:
            return pkgutil.resolve_name(f"hepeff.commands.{action}")(checked)
        finally:
            notes.setLevel(level)

    helps = {each.name: each.help for each in options.values()} | {"config": CONFIG_HELP}
    listed = (
        f"{key}\n{textwrap.indent(textwrap.fill(text), '    ')}" for key, text in helps.items()
    )
    function.__doc__ = "\n".join(
        [f"{inspect.getdoc(description)}\n\nParameters", "-" * 10, *listed]
    )
    function.__name__ = function.__qualname__ = name.replace(" ", "_").replace("-", "_")
    function.__module__ = "hepeff.commands"
    function.__signature__ = signature  # type: ignore[attr-defined]
    COMMANDS[name] = Command(description, function)
    return function


def _checked(name: str, description: type[Options], values: dict[str, Any], config: Any) -> Options:
    """The options of a config, overridden by `values`: those that are mappings, key by key."""
    if config is None:
        return description.parse(values)
    from hepeff.commands.config import read_config

    path, options = Path(os.fspath(config)).expanduser(), description.options()
    places: dict[str, str] = {}
    merged = {key: value for key, value in values.items() if value is not None}
    for key, value, place in read_config(path):
        own = key.lstrip("-").replace("-", "_").lower()
        if own not in options:
            keys = [option.key for option in options.values()]
            hint = suggest(own.replace("_", "-"), keys) or f"; it takes {', '.join(keys)}"
            msg = f"{place}: `hepeff {name}` has no option {key!r}{hint}"
            raise InputError(msg)
        if own in places:
            msg = f"{place}: {key!r} is given twice"
            raise InputError(msg)
        places[own] = f"{place}: {key}"
        if value in (None, "", [], {}):
            continue
        if own not in merged:
            merged[own] = value.strip() if isinstance(value, str) else value
        elif get_origin(options[own].field.annotation) is dict:
            try:
                merged[own] = assignments(value) | assignments(merged[own])
            except ValueError as error:
                raise OptionError(str(error), own) from None
    try:
        checked = description.parse(merged)
    except OptionError as error:
        if error.option not in places or values.get(error.option) is not None:
            raise
        msg = f"{places[error.option]}: {error.problem}"
        raise InputError(msg) from None
    if (output := getattr(checked, "output", None)) and output.exists() and output.samefile(path):
        msg = f"{output} is the config, and inputs are never overwritten"
        raise OptionError(msg, "output")
    return checked
