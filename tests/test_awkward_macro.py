import re
import runpy
from pathlib import Path

import pytest


def test_the_example_on_arrays_in_memory(capsys):
    runpy.run_path(Path(__file__).parents[1] / "macros/awkward_in_memory.py", run_name="__main__")
    shown = capsys.readouterr().out.replace(",", "")
    assert float(re.search(r"from the truth (\S+)", shown)[1]) < 0.02
    assert float(re.search(r"they are (\d+)", shown)[1]) == pytest.approx(20_000, rel=0.03)
    weighed, events = re.search(r"(\d+) of (\d+) events", shown).groups()
    assert int(weighed) == int(events) > 10
