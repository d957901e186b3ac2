"""Configs: the options of a command in a YAML file.

Each value stays text until its option converts it, exactly as on the command line. YAML's own
types would turn `entries: 10:20` into 620 and a branch called `no` into False.
"""

import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from hepeff.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 10
MAX_VALUES = 50_000

# What to tell the writer of a line that YAML cannot read.
_CURES = {
    ":\u00a0": "; a colon is followed by a no-break space, not a plain one",
    r"^ *\t": "; indent with spaces, not tabs",
    r"""(: |- |\[|, ) *[!*&%@`"']|: .*: """: "; put the whole value in quotes",
}


class Entry(NamedTuple):
    """One `key: value` at the top of a config, and where it stands."""

    key: str
    value: Any
    place: str


class _TextLoader(yaml.SafeLoader):
    """Knows no types but text and null, and refuses what YAML would silently drop."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [each for each in resolvers if each[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if tag := getattr(event, "tag", None):  # such as the ! of `cut: ! veto`
            raise _refusal(event, f"YAML takes {tag!r} for a tag")
        return super().compose_node(parent, index)


def read_config(path: Path) -> list[Entry]:
    """The entries of a config, whose values are texts, lists and dicts."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        msg = f"{path} is larger than a config may be, {MAX_BYTES:,} bytes; use a file list"
        raise InputError(msg)
    try:
        loader = _TextLoader(content)
        top = loader.get_single_node()
        if top is None or top.value == "":
            return []
        if not isinstance(top, yaml.MappingNode):
            raise _refusal(top, "a config is one set of lines of the form 'option: value'")
        _check(top)
        values = loader.construct_document(top)
        lines = {key.value: key.start_mark.line + 1 for key, _ in top.value}
    except RecursionError:
        msg = f"{path}: a config may have {MAX_DEPTH} levels at most"
        raise InputError(msg) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # YAML may notice a slip only in the line after it.
        near = content.decode(errors="replace").splitlines()[max(line - 1, 0) : line + 1]
        slips = ((slip, text[:1000]) for slip in _CURES for text in near)
        cure = next((_CURES[slip] for slip, text in slips if re.search(slip, text)), "")
        problem = ", ".join(filter(None, [error.context, error.problem]))
        msg = f"{path}, line {line + 1}: {problem}{cure}"
        raise InputError(msg) from None
    except yaml.reader.ReaderError as error:
        msg = f"{path} is not text in UTF-8 ({error.reason} at byte {error.position})"
        raise InputError(msg) from None
    return [Entry(key, value, f"{path}, line {lines[key]}") for key, value in values.items()]


def _check(top: yaml.Node) -> None:
    """Refuse a repeated key, and a size past the limits, to which an alias counts each time."""
    waiting, size = [(top, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        size += 1 + len(node.value) // 100
        if depth > MAX_DEPTH or size > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels and {MAX_VALUES:,} values at most"
            raise _refusal(node, f"a config may have {limits}")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, item in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.tag.endswith(":null"):
                    raise _refusal(key, "a key must be text; put it in quotes")
                if key.value in seen:
                    raise _refusal(key, f"{key.value!r} is given twice")
                seen.add(key.value)
                waiting.append((item, depth + 1))


def _refusal(where: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)
