"""The typed description of a command, and what is derived from it.

A description is a subclass of `Options`. Each of its fields is an option: the annotation gives its
kind and limits, the value its default, and the docstring below it its help. From these come the
command line, the keys of a config, the arguments of the Python function, the validation, the
provenance and the reference page. A field that is itself an `Options` is a group whose members
take its name as a prefix, so `original.cut` is typed `--original-cut`.
"""

import functools
import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

import pydantic
from pydantic.fields import FieldInfo

from hepeff.commands.values import UNRECORDED, Spelling
from hepeff.errors import InputError, suggest

# The member of a group that goes by the group's own name: `original.source` is `--original`.
_HEAD = "source"


class OptionError(InputError):
    """Options that cannot be used. `option` names the one at fault, if it is a single one."""

    def __init__(self, problem: str, option: str | None = None) -> None:
        super().__init__(f"--{option.replace('_', '-')}: {problem}" if option else problem)
        self.problem, self.option = problem, option


@dataclass(frozen=True)
class Option:
    """One option: its name in Python, its place in the description, and its pydantic field."""

    name: str
    path: tuple[str, ...]
    field: FieldInfo
    help: str
    is_required: bool

    @property
    def key(self) -> str:
        """Its name in a config and, after two dashes, on the command line."""
        return self.name.replace("_", "-")

    @property
    def spelling(self) -> Spelling:
        """A later `Spelling` in the annotation refines an earlier one."""
        found = [vars(each) for each in self.field.metadata if isinstance(each, Spelling)]
        return Spelling(**{key: value for each in found for key, value in each.items() if value})

    @property
    def choices(self) -> tuple[str, ...]:
        return _choices(self.field.annotation)


def _choices(annotation: Any) -> tuple[str, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in _choices(part))


class Options(pydantic.BaseModel):
    """Base of every description, and of the groups of options that commands share."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        populate_by_name=True,
        defer_build=True,
    )
    # The options that are given by position, in this order.
    arguments: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @functools.cache
    def options(cls) -> dict[str, Option]:
        """By name: the description's own, then those of its bases in order."""
        return {option.name: option for option in cls._options()}

    @classmethod
    def _options(cls) -> Iterator[Option]:
        declared = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
        for name in sorted(cls.model_fields, key=declared.index):
            field = cls.model_fields[name]
            text = " ".join((field.description or "").split())
            if not (isinstance(field.annotation, type) and issubclass(field.annotation, Options)):
                yield Option(field.alias or name, (name,), field, text, field.is_required())
                continue
            members = field.annotation.options()
            for member in {_HEAD: members[_HEAD], **members}.values():
                path = (name, *member.path)
                if member.name == _HEAD:
                    yield Option(name, path, member.field, text, field.is_required())
                else:
                    own = member.help.replace("the input", f"--{name}")
                    yield Option(f"{name}_{member.name}", path, member.field, own, False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check and convert values by option name. None stands for one that is not given."""
        options, nested = cls.options(), dict[str, Any]()
        for name, value in values.items():
            if name not in options:
                msg = f"there is no option {name!r}{suggest(name, options)}"
                raise OptionError(msg)
            if value is not None:
                *groups, last = options[name].path
                place = nested.setdefault(groups[0], {}) if groups else nested
                place[last] = _spelt_as(options[name].choices, value)
        for name, option in options.items():
            if option.is_required and values.get(name) in (None, (), []):
                spelt = name.upper() if name in cls.arguments else f"--{option.key}"
                msg = f"{spelt} is missing: {option.help}"
                raise OptionError(msg)
        try:
            return cls.model_validate(nested)
        except pydantic.ValidationError as error:
            raise _explained(error.errors()[0], options) from None

    def given(self, *groups: type["Options"]) -> dict[str, Any]:
        """Those options of these groups that the user has set, for a library's own defaults."""
        names = [name for group in groups for name in group.model_fields]
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}

    def config(self) -> dict[str, Any]:
        """Every option that decides the result, given or not, for the provenance."""
        config = {}
        for name, option in self.options().items():
            if UNRECORDED not in option.field.metadata:
                value: Any = functools.reduce(getattr, option.path, self)
                config[name] = "inf" if value == math.inf else value  # JSON has no infinity.
        return config


def _spelt_as(choices: tuple[str, ...], value: Any) -> Any:
    """A choice may be typed in any case."""
    if choices and isinstance(value, list | tuple):
        return type(value)(_spelt_as(choices, item) for item in value)
    if choices and isinstance(value, str):
        return {choice.lower(): choice for choice in choices}.get(value.lower(), value)
    return value


def _explained(error: Any, options: Mapping[str, Option]) -> OptionError:
    option = next((o for o in options.values() if error["loc"][: len(o.path)] == o.path), None)
    value = error["input"]
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif option and error["type"] == "literal_error":
        problem = f"{value!r} is not one of {', '.join(option.choices)}"
        problem += suggest(str(value), option.choices)
    elif isinstance(value, list | dict):
        problem = "expected one value; put text with ': ' or brackets in quotes"
    else:
        problem = error["msg"].replace("Input", f"{value!r:.80}", 1).partition(", unable")[0]
        problem = problem.replace("should be a valid number", "is not a number")
    return OptionError(problem, option.name if option else None)
