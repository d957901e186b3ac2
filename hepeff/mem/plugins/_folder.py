"""What a MadGraph standalone folder says about its process, its particles and its parameters."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hepeff.errors import InputError
from hepeff.mem.amplitudes.syntax import Step, parse
from hepeff.mem.amplitudes.vocabulary import Vocabulary
from hepeff.mem.models.model import HIGGS, PARTICLES

Names = tuple[str, ...]


# Each particle's name with the tree of its daughters, which is empty if it does not decay.
Tree = tuple[tuple[str, "Tree"], ...]
_CARDS = ("proc_card_mg5", "param_card", "ident_card")
# A model for loops reads its scale MU_R with this default. At tree level the card lacks it.
_ONLY_FOR_LOOPS: dict[tuple[str, ...], float] = {("loop", "1"): 91.188}


class Subprocess(NamedTuple):
    """`number` is the one after MadGraph's @, and `matrix` the index of its matrix.f."""

    initial: Tree
    final: Tree
    number: int | None
    matrix: int


@dataclass(frozen=True, eq=False)
class Folder:
    path: Path
    lines: list[tuple[str, int]]  # each generated process, with its number
    particles: dict[str, tuple[int, ...]]
    card: dict[tuple[str, ...], float]  # by block and indices
    parameters: dict[str, tuple[str, ...]]  # our name: the block, the indices, the Fortran name
    matrices: tuple[Path, ...]
    subprocesses: list[Subprocess]

    def parse(self, string: str) -> Step:
        return parse(string, Vocabulary.of_plugin(self.particles))

    def code(self, name: str) -> int:
        """The PDG code of a particle."""
        if name not in self.particles:
            msg = (
                f"{self.path}: no QNUMBERS block of its card names {name!r}; write the folder "
                "without MadGraph's option -modelname"
            )
            raise InputError(msg)
        return self.particles[name][0]

    def leaves(self, tree: Tree) -> tuple[int, ...]:
        """The PDG codes after all decays."""
        parts = (self.leaves(decay) if decay else (self.code(name),) for name, decay in tree)
        return tuple(pdg for part in parts for pdg in part)


def read_folder(path: str | Path) -> Folder:
    """It is read again only if a card or a matrix element has changed since the last time."""
    path = Path(path).expanduser().resolve()
    matrices = tuple(sorted(path.glob("SubProcesses/P*/matrix.f")))
    if not matrices:
        msg = f"{path} has no SubProcesses/P*/matrix.f: it is not MadGraph's 'output standalone'"
        raise InputError(msg)
    try:
        cards = tuple(_read(path / f"Cards/{name}.dat") for name in _CARDS)
        return _parsed(path, cards, matrices, tuple(each.stat().st_mtime_ns for each in matrices))
    except (OSError, ValueError, IndexError) as error:
        msg = f"cannot read the MadGraph folder {path}: {error}"
        raise InputError(msg) from error


@functools.cache
def _parsed(
    path: Path, cards: tuple[str, ...], matrices: tuple[Path, ...], _times: tuple[int, ...]
) -> Folder:
    script, card, identifiers = cards
    script = script.replace("\\\n", "")
    parameters = {
        {"as": "alpha_s"}.get(row[-1], row[-1].removeprefix("mdl_")): tuple(row)
        for row in map(str.split, identifiers.splitlines())
        if len(row) > 2 and row[1].isdecimal()
    }
    lines = _lines(script)
    found = [each for i, matrix in enumerate(matrices) for each in _subprocesses(_read(matrix), i)]
    particles = _particles(card, script, lines)
    values = _ONLY_FOR_LOOPS | _values(card)
    return Folder(path, lines, particles, values, parameters, matrices, found)


def _read(path: Path) -> str:
    return path.read_text(errors="replace").lower()


def _lines(script: str) -> list[tuple[str, int]]:
    """The last ``generate`` and the ``add process`` after it; without an @ they count from 1."""
    lines: list[tuple[str, int]] = []
    for command, text in re.findall(r"^\s*(generate|add\s+process)\s+([^#\n]*)", script, re.M):
        lines = [] if command == "generate" else lines
        number = re.search(r"@\s*(\d+)", text)
        process = " ".join(re.sub(r"@\s*\d+|\s--\S+", "", text).split())
        lines.append((process, int(number[1]) if number else len(lines) + 1))
    if not lines:
        msg = "Cards/proc_card_mg5.dat generates no process"
        raise ValueError(msg)
    return lines


def _particles(card: str, script: str, lines: list[tuple[str, int]]) -> dict[str, tuple[int, ...]]:
    known = dict(PARTICLES)
    for code, name in re.findall(r"^block\s+qnumbers\s+(\d+)\s*#\s*(\S+)", card, re.MULTILINE):
        conjugate = name.translate(str.maketrans("+-", "-+"))
        known |= {name + "~" if conjugate == name else conjugate: (-int(code),), name: (int(code),)}
    defined = re.findall(r"^\s*define\s+([^\s=]+)\s*=?([^/#\n]*)", script, re.MULTILINE)
    # MadGraph renames all of the Standard Model's particles but the Higgs boson, and its card names
    # all that are new. A single name that is left over is therefore the model's own for code 25.
    used = re.findall(r"\b[a-z][\w+~-]*", _without_options(" ".join(text for text, _ in lines)))
    unknown = set(used) - known.keys() - {name for name, _ in defined}
    if len(unknown) == 1 and "-modelname" not in script:
        known[unknown.pop()] = (HIGGS,)
    for name, members in defined:
        groups = (
            known.get(member, ()) if member.strip("-0123456789") else (int(member),)
            for member in members.split()
        )
        known[name] = tuple(dict.fromkeys(pdg for group in groups for pdg in group))
    return {name: pdgs for name, pdgs in known.items() if pdgs}


def _values(card: str) -> dict[tuple[str, ...], float]:
    values, block = {}, ""
    for words in (line.partition("#")[0].split() for line in card.splitlines()):
        if words and words[0] in ("block", "decay"):
            block = words[1] if words[0] == "block" else ""
            words = words if words[0] == "decay" else []
        elif words:
            words = [block, *words] if block else []  # Branching ratios follow a width.
        if len(words) > 2 and re.fullmatch(r"[-+]?[0-9.]+([ed][-+]?[0-9]+)?", words[-1]):
            values[tuple(words[:-1])] = float(words[-1].replace("d", "e"))
    return values


def _subprocesses(source: str, matrix: int) -> list[Subprocess]:
    """From the comments that open SMATRIX: each "Process:", and its indented "Decay:" lines."""
    header = source[source.index("process:") :].partition("implicit none")[0]
    unwrapped = re.sub(r"\nc(?! +(process:|\*))", "", header)
    found = []
    for text in unwrapped.split("process:")[1:]:
        first, *rest = re.split(r"\nc +\*( *)decay:", text)
        indents, decays = map(len, rest[::2]), map(_sides, rest[1::2])
        steps = [(indent, *sides) for indent, sides in zip(indents, decays, strict=True)]
        initial, final = _sides(first)
        number = re.search(r"@(\d+)", first)
        trees = _decayed(initial, []), _decayed(final, steps)
        found.append(Subprocess(*trees, int(number[1]) if number else None, matrix))
    return found


def _without_options(text: str) -> str:
    """Without coupling orders and polarisations."""
    return re.sub(r"\{[^}]*\}|\b[a-z][\w^]*\s*(<=|==|=|>)\s*-?\d+\b", "", text)


def _sides(line: str) -> tuple[Names, Names]:
    sides = re.split(r"[/$@]", _without_options(line.partition("\n")[0]))[0].split(">")
    return tuple(sides[0].split()), tuple(sides[-1].split())


def _decayed(final: Names, steps: list[tuple[int, Names, Names]]) -> Tree:
    """Give each particle, in order, the products of the first unused decay of its kind."""
    starts = [i for i, step in enumerate(steps) if step[0] == steps[0][0]]
    chains = [steps[a:b] for a, b in zip(starts, [*starts[1:], len(steps)], strict=False)]
    tree = []
    for name in final:
        chain = next((chain for chain in chains if chain[0][1] == (name,)), None)
        if chain:
            chains.remove(chain)
        tree.append((name, _decayed(chain[0][2], chain[1:]) if chain else ()))
    return tuple(tree)
