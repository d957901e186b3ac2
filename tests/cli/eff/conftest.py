import json
import shlex
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from click.testing import CliRunner

from hepeff.cli.main import main


class Workbench:
    """An empty working folder, with the commands as a user types them."""

    def __init__(self):
        self.rng = np.random.default_rng(7)

    def write(self, name, columns):
        with uproot.recreate(f"{name}.root") as file:
            file.mktree(
                "events",
                {k: v if isinstance(v, ak.Array) else np.asarray(v) for k, v in columns.items()},
            )

    def run(self, line):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def refusal(self, line):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code != 0, result.output
        return result.output

    def fit(self, options, output="fit"):
        self.run(f"eff fit {options} -o {output} --no-report --quiet")
        return json.loads(Path(output, "summary.json").read_text())

    def apply(self, source, options="", model="fit"):
        """`source` is the stem of a file, or columns to write to one."""
        if not isinstance(source, str):
            self.write("points", source)
            source = "points"
        self.run(f"eff apply {model}/model.json {source}.root -o applied.root --force -q {options}")
        with uproot.open("applied.root") as file:
            return file["eff"].arrays(library="np")

    def box(self, size):
        return dict(zip("xy", self.rng.uniform(0, 1, (2, size)), strict=True))

    def select(self, events):
        kept = self.rng.random(len(events["x"])) < self.truth(events)
        return {name: values[kept] for name, values in events.items()}

    @staticmethod
    def truth(events):
        """An efficiency with mean 0.5 that does not factorise."""
        return 0.2 + 0.4 * events["x"] + 0.4 * events["x"] * events["y"]

    def write_pair(self, original=4000, selected=4000):
        samples = self.box(original), self.select(self.box(2 * selected))
        self.write("original", samples[0])
        self.write("selected", samples[1])
        return samples

    def pulls(self, mean=0.5, model="fit"):
        """Of the fitted efficiency against the truth over `mean`, away from the edges."""
        points = {name: 0.05 + 0.9 * values for name, values in self.box(300).items()}
        found = self.apply(points, model=model)
        assert not found["status"].any()
        return (found["eff"] - self.truth(points) / mean) / found["eff_err"]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workbench()
