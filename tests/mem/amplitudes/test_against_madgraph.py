import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff.mem.process import Process

DATA = Path(__file__).parents[3] / "data"


def references(name):
    records = json.loads((DATA / "amplitudes" / name).read_text())
    return pytest.mark.parametrize("record", records, ids=[each["process"] for each in records])


@references("events.json")
def test_on_the_resonances(record):
    process = Process(record["process"])
    for beams in record["beams"]:
        ours = process.matrix_element(record["momenta"], initial=beams["initial"])
        assert_allclose(ours, beams["m2"], rtol=1e-9)


def compare(process, record, rtol=1e-10):
    for channel in record["channels"]:
        for initial, final in channel["flavours"]:
            values = process.matrix_element(np.array(record["momenta"]), initial, final)
            assert_allclose(values, channel["m2"], rtol=rtol)


@references("madgraph.json")
def test_every_subprocess(record):
    process = Process(record["process"], **record["parameters"])
    theirs = [pair for channel in record["channels"] for pair in channel["flavours"]]
    ours = [pair for channel in process.channels for pair in channel.flavours]
    assert sorted((*a, *sorted(b)) for a, b in ours) == sorted((*a, *sorted(b)) for a, b in theirs)
    compare(process, record)


@references("toy.json")
def test_every_kind_of_vertex(record):
    compare(Process(record["process"], model=DATA / "models/toy"), record)


@references("built_in.json")
def test_the_built_in_models_against_public_ones(record):
    origin = {key: record[key] for key in ("model", "restriction")}
    # Some points lie on the Higgs peak, which magnifies rounding by its mass over its width.
    compare(Process(record["process"], **origin, **record["parameters"]), record, rtol=1e-9)
