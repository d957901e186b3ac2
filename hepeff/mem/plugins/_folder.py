"""What a MadGraph standalone folder says about its process, its particles and its parameters."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from hepeff.errors import InputError
from hepeff.mem.amplitudes.model import PARTICLES

Names = tuple[str, ...]


@dataclass(frozen=True)
class Folder:
    path: Path
    string: str
    particles: dict[str, tuple[int, ...]]
    card: dict[tuple[str, ...], float]  # by block and indices
    parameters: dict[str, tuple[str, ...]]  # our name: the block, the indices, the Fortran name
    subprocesses: dict[Path, list[tuple[Names, Names]]]  # by matrix.f


@functools.cache
def read_folder(path: Path) -> Folder:
    matrices = sorted(path.glob("SubProcesses/P*/matrix.f"))
    if not matrices:
        msg = f"{path} has no SubProcesses/P*/matrix.f: it is not MadGraph's 'output standalone'"
        raise InputError(msg)
    try:
        script, card, identifiers = (
            _read(path / f"Cards/{name}.dat")
            for name in ("proc_card_mg5", "param_card", "ident_card")
        )
        script = script.replace("\\\n", "")
        parameters = {
            {"as": "alpha_s"}.get(row[-1], row[-1].removeprefix("mdl_")): tuple(row)
            for row in map(str.split, identifiers.splitlines())
            if len(row) > 2 and row[1].isdecimal()
        }
        return Folder(
            path,
            re.findall(r"^\s*generate\s+([^@#\n]*)", script, re.MULTILINE)[-1].strip(),
            _particles(card, script),
            _values(card),
            parameters,
            {matrix: _subprocesses(_read(matrix)) for matrix in matrices},
        )
    except (OSError, ValueError, IndexError) as error:
        msg = f"cannot read the MadGraph folder {path}: {error}"
        raise InputError(msg) from error


def _read(path: Path) -> str:
    return path.read_text(errors="replace").lower()


def _particles(card: str, script: str) -> dict[str, tuple[int, ...]]:
    known = dict(PARTICLES)
    for code, name in re.findall(r"^block\s+qnumbers\s+(\d+)\s*#\s*(\S+)", card, re.MULTILINE):
        conjugate = name.translate(str.maketrans("+-", "-+"))
        known |= {name + "~" if conjugate == name else conjugate: (-int(code),), name: (int(code),)}
    for name, members in re.findall(r"^\s*define\s+([^\s=]+)\s*=?([^/#\n]*)", script, re.MULTILINE):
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


def _subprocesses(source: str) -> list[tuple[Names, Names]]:
    """From the comments that open SMATRIX: each "Process:", and its indented "Decay:" lines."""
    header = source[source.index("process:") :].partition("implicit none")[0]
    unwrapped = re.sub(r"\nc(?! +(process:|\*))", "", header)
    found = []
    for text in unwrapped.split("process:")[1:]:
        first, *rest = re.split(r"\nc +\*( *)decay:", text)
        indents, decays = map(len, rest[::2]), map(_sides, rest[1::2])
        steps = [(indent, *sides) for indent, sides in zip(indents, decays, strict=True)]
        initial, final = _sides(first)
        found.append((initial, _decayed(final, steps)))
    return found


def _sides(line: str) -> tuple[Names, Names]:
    line = re.sub(r"[\w^]+(<=|==|=|>)-?\d+", "", line.partition("\n")[0])
    sides = re.split(r"[/$@]", line)[0].split(">")
    return tuple(sides[0].split()), tuple(sides[-1].split())


def _decayed(final: Names, steps: list[tuple[int, Names, Names]]) -> Names:
    """Replace each particle, in order, by the products of the first unused decay of its kind."""
    starts = [i for i, step in enumerate(steps) if step[0] == steps[0][0]]
    chains = [steps[a:b] for a, b in zip(starts, [*starts[1:], len(steps)], strict=False)]
    leaves: list[str] = []
    for name in final:
        chain = next((chain for chain in chains if chain[0][1] == (name,)), None)
        if chain:
            chains.remove(chain)
        leaves += _decayed(chain[0][2], chain[1:]) if chain else [name]
    return tuple(leaves)
