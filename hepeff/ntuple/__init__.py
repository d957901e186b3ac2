"""ROOT and LHE files in, ROOT files out.

A `Source` names the files and hands out `Chunk`s, which evaluate expressions. `Daughters` and
`Objects` turn a chunk into four-momenta. `check_outputs` guards a path before the work, and
`write_root`, `write_text` and `atomic` write to it afterwards.
"""

from hepeff._atomic import atomic, write_text
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.daughters import Daughters
from hepeff.ntuple.objects import Objects
from hepeff.ntuple.outputs import OutputFolder, check_outputs
from hepeff.ntuple.provenance import Provenance, read_provenance
from hepeff.ntuple.root_writer import write_root
from hepeff.ntuple.source import Source, Table

__all__ = [
    "Chunk",
    "Daughters",
    "Objects",
    "OutputFolder",
    "Provenance",
    "Source",
    "Table",
    "atomic",
    "check_outputs",
    "read_provenance",
    "write_root",
    "write_text",
]
